"""What the caller asks of a run, beside the INI."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from mttpy.api import EMPTY
from mttpy.extensions.registry import Registry

from .sections import PHASES


class Sharding(NamedTuple):
    """Which part of a run this process does, where the run is spread over several batch jobs."""

    role: Literal["whole", "prepare", "shard", "merge"] = "whole"
    shards: int = 0
    number: int | None = None  # a shard's, from 1

    @property
    def is_split(self) -> bool:
        return self.role != "whole"

    @property
    def opens_run(self) -> bool:
        """Otherwise it joins one that is open."""
        return self.role in ("whole", "prepare")

    @property
    def closes_run(self) -> bool:
        return self.role in ("whole", "merge")


class Options(NamedTuple):
    """The command line's flags. Relative paths start at `cwd`."""

    overrides: Sequence[str] = ()  # `key=value` or `pattern:key=value`
    scratch: Path | str | None = None
    settings: Mapping[str, object] = EMPTY  # `[MTT]` keys as text or values, such as {"jobs": 4}; they beat the INI
    sections: Sequence[str] = ()
    no_sections: Sequence[str] = ()
    phases: Sequence[str] = PHASES
    select: str = ""  # as `-k`
    ids: frozenset[str] | None = None  # only these tests
    stages: frozenset[str] | None = None  # only these, by id, and what they need
    against: Sequence[str] = ()  # makes the run a gate: laid over `overrides`, these give the base
    in_gate: bool = False  # it is one of a gate's own runs, inside the branch's
    only_new: bool = False
    only_failed: bool = False
    keep_going: bool = False
    clean_start: bool = False
    incremental: bool = False  # update each build's last tree
    reporters: bool = True
    resume: bool = True
    remember: bool = True  # add the run to the history
    aside: Path | None = None  # its `runs/` takes the journal and logs, so that this is not the scratch's latest run
    inherit_installs: bool = False  # an INI without installs tests those on record in the scratch
    sharding: Sharding = Sharding()
    began: float | None = None  # when the deadline's clock started; by default now
    arguments: Sequence[str] = ()  # recorded in the journal
    cwd: Path | None = None  # by default the process's
    env: Mapping[str, str] | None = None  # by default the process's
    registry: Registry | None = None  # the command line's, which has loaded the plugins already

    @property
    def is_partial(self) -> bool:
        chosen = self.sections or self.no_sections or self.select or self.only_failed or self.ids is not None
        return bool(chosen) or set(self.phases) != set(PHASES)
