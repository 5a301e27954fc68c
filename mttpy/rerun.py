"""Running one test or build of a recorded run again, through its INI, so that every rule judges it as it did then."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from mttpy import engine
from mttpy.api import TEST_PHASES, Result, RunInfo, RunView, heading
from mttpy.config.ini.overrides import parse_overrides
from mttpy.process.secrets import MASK
from mttpy.process.steering import steering_variables


def options_for(run: RunView, result: Result, *, with_builds: bool) -> engine.Options:
    """Without its builds, the test gets those that are on record in the scratch."""
    info = run.info
    stages = stages_behind(run, result.node)
    if not with_builds:
        stages = stages_behind(run, result.node, through=TEST_PHASES)
    sections = sorted({run.stages[stage].section for stage in (*stages, *_clean_ups(run, stages))})
    waiting_for_change = [each for each in sections if "changed" in info.config.get(each, {}).get("when", "").lower()]
    return engine.Options(
        overrides=[*_overrides(info), *(override(each, "when", "success") for each in waiting_for_change)],
        settings={"checkpoint_file": (), "logfile": None, "retries": 0, "force": False, "keep_builds": 0},
        sections=[_pattern(section) for section in sections],
        ids=frozenset([result.parent or result.id]),
        keep_going=True,
        reporters=False,
        resume=False,
        remember=False,
        cwd=Path(info.cwd),
        env=_environment(info),
    )


def stages_behind(run: RunView, stage_id: str, through: Collection[str] | None = None) -> list[str]:
    """The ids of a stage and of all that it depends on; with `through`, only by way of these phases."""
    within = {each.id for each in run.stages.values() if through is None or heading(each.section).kind in through}
    return [stage_id, *run.ancestors(stage_id, within)]


def override(section: str, key: str, value: str) -> str:
    return shlex.quote(f"{_pattern(section)}:{key}={value}")


def _clean_ups(run: RunView, stages: Collection[str]) -> Iterator[str]:
    """The steps that undo what the steps among these stages set up."""
    steps = {stage for stage in stages if heading(run.stages[stage].section).kind == "step"}
    for stage in run.stages.values():
        when = run.info.config.get(stage.section, {}).get("when", "")
        if when.strip().lower() == "always" and steps.intersection(stage.parents):
            yield stage.id


def _overrides(info: RunInfo) -> Iterator[str]:
    """The command line's, and then what `MTT_OPT_*` variables set. Secrets are not on record."""
    yield from (each for each in info.overrides if MASK not in each)
    from_variables = info.overridden.keys() - {each.key for each in parse_overrides(info.overrides, {})}
    for section, values in info.config.items():
        for key in sorted(from_variables & values.keys()):
            if MASK not in values[key]:
                yield override(section, key, values[key])


def _environment(info: RunInfo) -> Mapping[str, str]:
    """The caller's, with the run's steering variables in place of its own. Only the caller knows the secret ones."""
    env = dict(os.environ)
    if info.environment is None:
        return env
    recorded = {name: value for name, value in info.environment.items() if MASK not in value}
    for name in steering_variables(env).keys() - info.environment.keys():
        del env[name]
    return env | recorded


def _pattern(section: str) -> str:
    """Patterns on the command line cannot hold spaces, colons, commas or backslashes."""
    return f"^{re.sub(r'[^A-Za-z0-9_-]', '.', section)}$"
