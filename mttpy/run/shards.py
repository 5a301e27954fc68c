"""One run spread over several batch jobs.

`prepare` makes the products and deals out the tests, each `shard` runs its share, and `merge` finds what was lost,
runs whatever waits for the tests, and reports. They meet in `shards.json` in the run's folder.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mttpy.api import MttError, Outcome
from mttpy.plan.arrange import balanced
from mttpy.plan.graph import Node
from mttpy.plan.jobs import Launch
from mttpy.plan.options import Sharding
from mttpy.store.products import outcome_from_json, outcome_to_json, save_json

SHARD_FILE = "shards.json"


class Shards:
    def __init__(self, sharding: Sharding, folder: Path, estimate: Callable[[str], float]) -> None:
        self._sharding = sharding
        self._path = folder / SHARD_FILE
        self._estimate = estimate
        self._durations: dict[str, float] = {}
        self._dealt: dict[str, int] = {}
        self._prepared: dict[str, Outcome] = {}
        if sharding.role != "prepare":
            record = json.loads(self._path.read_text())
            if sharding.role == "shard" and sharding.shards != record["count"]:
                raise MttError(f"the run was prepared for {record['count']} shards, not {sharding.shards}")
            self._dealt = record["tests"]
            self._prepared = {key: outcome_from_json(each) for key, each in record["outcomes"].items()}

    def nodes(self, nodes: Sequence[Node]) -> list[Node]:
        """Those that this part goes through. Only `merge` sees what comes after a run section."""
        if self._sharding.role != "merge":
            nodes = [node for node in nodes if all(each.phase != "test_run" for each in node.ancestors())]
        return [node._replace(known=self._prepared.get(node.id, node.known)) for node in nodes]

    def share(self, node: Node, launches: list[Launch]) -> list[Launch]:
        role = self._sharding.role
        if role == "prepare" and node.phase == "test_run":
            self._durations.update((launch.job.id, self._estimate(launch.job.id)) for launch in launches)
            return []
        if role == "shard":  # one that was not dealt out, as when a shard has other hosts, falls to some shard
            count, index = self._sharding.shards, self._sharding.number
            return [
                each for each in launches if self._dealt.get(each.job.id, int(each.job.id, 16) % count + 1) == index
            ]
        return launches

    def lost(self, launch: Launch) -> str:
        if self._sharding.role == "merge" and (shard := self._dealt.get(launch.job.id)):
            return f"shard {shard} was lost before it ran this test"
        return ""

    def save(self, nodes: Sequence[Node], outcomes: Mapping[str, Outcome], redact: Callable[[str], str]) -> None:
        """A run section is left for the shards, unless it could not even list its tests."""
        done = [node for node in nodes if node.phase != "test_run" or not outcomes[node.id].fingerprint]
        record = {
            "count": self._sharding.shards,
            "tests": balanced(self._durations, self._sharding.shards),
            "outcomes": {node.id: outcome_to_json(outcomes[node.id]) for node in done},
        }
        save_json(self._path, record, redact)
