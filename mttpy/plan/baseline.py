"""Reading and writing a `baseline` file of known failures."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from mttpy.api import TEST_PHASES, ConfigError, Origin, Result, RunView, Scope, did_you_mean, one_line
from mttpy.process.secrets import MASK
from mttpy.store.history import full_label

_STATES = ("PASS", "FAIL", "SKIP", "INTERMITTENT")


def read_baseline(scope: Scope, ini: Path) -> dict[str, str]:
    """The section's `baseline`, which is kept with the suite or with the INI."""
    name = scope.get("baseline").strip()
    if not name:
        return {}
    path = ini.parent / name
    built = scope.context.built
    if built and (built.root / name).exists():
        path = built.root / name
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise ConfigError(f"baseline: cannot read {path}: {error.strerror}", scope.origin("baseline")) from None
    states = {}
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.lstrip().startswith("#"):
            name, equals, state = (part.strip() for part in line.split(" #")[0].rpartition("="))
            if not equals or not name or state.upper() not in _STATES:
                message = f"expected NAME=STATE with one of {', '.join(_STATES)}"
                raise ConfigError(message + did_you_mean(state, _STATES), Origin(str(path), number))
            states[name] = state.upper()
    return states


def baseline_text(run: RunView) -> str:
    """A test is named by its label, or by its id if the label would also excuse a test that did better."""
    tests = [result for result in run.results if result.phase in TEST_PHASES and result.status != "skip"]
    states = _states(tests)
    by_name: dict[str, set[str]] = defaultdict(set)
    for test in tests:
        by_name[test.label].add(states[test.id])
        by_name[test.name].add(states[test.id])
    lines = set()
    for test in tests:
        state = states[test.id]
        if state == "PASS":
            continue
        if by_name[test.label] == {state} and _reads_back(test.label, run):
            lines.add(f"{test.label}={state}\n")
        else:
            lines.add(f"{test.id}={state}  # {one_line(full_label(test))}\n")
    return f"# The failures of run {run.info.id}\n" + "".join(sorted(lines))


def can_be_known(result: Result) -> bool:
    """Is it a failure that a baseline can turn into `xfail`?"""
    is_test = result.phase in TEST_PHASES and result.section != "MTT"
    return is_test and result.status in ("fail", "timeout", "xfail") and result.cause != "launch_refused"


def _states(tests: list[Result]) -> dict[str, str]:
    """By id. The repeats of a test share their state, since another night other ones may fail."""
    repeats: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for test in tests:
        state = "PASS"
        if test.status == "flaky":
            state = "INTERMITTENT"
        elif can_be_known(test) and test.cause != "subtests":  # such a command passes once its sub-results are known
            state = "FAIL"
        repeats[test.repeat_group][test.id] = state
    states: dict[str, str] = {}
    for group_states in repeats.values():
        if len(set(group_states.values())) > 1:
            states |= dict.fromkeys(group_states, "INTERMITTENT")
        else:
            states |= group_states
    return states


def _reads_back(label: str, run: RunView) -> bool:
    """Will the next run find it under this label?"""
    is_lasting = MASK not in label and run.info.scratch not in label
    return is_lasting and label.isprintable() and label == label.strip() and " #" not in f" {label}"
