"""One run spread over several batch jobs.

`prepare` makes the products and deals out the tests, each `shard` runs its share, and `merge` finds what was lost,
runs whatever waits for the tests, and reports. They meet in `shards.json` in the run's folder. For a run that is not
split, every method leaves things as they are.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from mttpy.api import MttError, Outcome, Result, write_atomically
from mttpy.plan.arrange import balanced
from mttpy.plan.graph import Node
from mttpy.plan.jobs import Launch
from mttpy.plan.options import Sharding
from mttpy.store.products import ProductStore, outcome_from_json

SHARD_FILE = "shards.json"


class Shards:
    def __init__(self, sharding: Sharding, folder: Path) -> None:
        self._sharding = sharding
        self._path = folder / SHARD_FILE
        self._to_deal: list[str] = []
        self._dealt_as: dict[str, str] = {}
        self._dealt: dict[str, int] = {}
        self._prepared: dict[str, Outcome] = {}
        if not sharding.opens_run:
            record = json.loads(self._path.read_text())
            if sharding.role == "shard" and sharding.shards != record["count"]:
                raise MttError(f"the run was prepared for {record['count']} shards, not {sharding.shards}")
            self._dealt = record["tests"]
            self._prepared = {key: outcome_from_json(each) for key, each in record["outcomes"].items()}

    def nodes(self, nodes: Sequence[Node]) -> list[Node]:
        """Those that this part goes through. What comes after a run section is left for `merge`."""
        if not self._sharding.closes_run:
            nodes = [node for node in nodes if all(each.phase != "test_run" for each in node.ancestors())]
        return [node._replace(known=self._prepared.get(node.id, node.known)) for node in nodes]

    def share(self, node: Node, launches: list[Launch], ordered: Collection[str]) -> list[Launch]:
        """The launches that this part runs. The `ordered` ones are dealt out as one."""
        self._dealt_as.update(dict.fromkeys(ordered, node.id))
        if self._sharding.role == "prepare" and node.phase == "test_run":
            self._to_deal += [launch.job.id for launch in launches]
            return []
        if self._sharding.role == "shard":
            return [launch for launch in launches if self._shard_of(launch.job.id) == self._sharding.number]
        return launches

    def keeps(self, result: Result) -> bool:
        """Does a result that is in the journal already stand? Another part may start what one could not."""
        if result.status == "cancelled":
            return False
        return bool(result.started) or not self._sharding.is_split

    def why_lost(self, launch: Launch) -> str:
        """Why a test that a shard should have run has no result; empty if it is this part's to run."""
        if self._sharding.role == "merge" and (shard := self._dealt.get(self._key(launch.job.id))):
            return f"shard {shard} was lost before it ran this test"
        return ""

    def deal(
        self,
        nodes: Sequence[Node],
        outcomes: Mapping[str, Outcome],
        duration: Callable[[str], float],
        products: ProductStore,
    ) -> None:
        """End `prepare`. A run section is left for the shards, unless it could not even list its tests."""
        if self._sharding.role != "prepare":
            return
        done = [node for node in nodes if node.phase != "test_run" or not outcomes[node.id].fingerprint]
        durations: dict[str, float] = defaultdict(float)
        for test_id in self._to_deal:
            durations[self._key(test_id)] += duration(test_id)
        record = {
            "count": self._sharding.shards,
            "tests": balanced(durations, self._sharding.shards),
            "outcomes": {node.id: products.as_json(outcomes[node.id]) for node in done},
        }
        write_atomically(self._path, json.dumps(record, indent=1))

    def _shard_of(self, test_id: str) -> int:
        """One that was not dealt out, as when a shard has other hosts, falls to some shard."""
        key = self._key(test_id)
        return self._dealt.get(key, int(key, 16) % self._sharding.shards + 1)

    def _key(self, test_id: str) -> str:
        return self._dealt_as.get(test_id, test_id)
