"""Known failures, from `xfail` or a baseline file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from mttpy.api import ConfigError, Origin, Result, Scope, did_you_mean
from mttpy.plan.values import means_yes

_STATES = ("PASS", "FAIL", "SKIP", "INTERMITTENT")


def read_baseline(scope: Scope, ini: Path) -> dict[str, str]:
    """The section's `baseline`, which is kept with the suite or with the INI."""
    name, built, origin = scope.get("baseline").strip(), scope.context.built, scope.origin("baseline")
    if not name:
        return {}
    path = built.root / name if built and (built.root / name).exists() else ini.parent / name
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise ConfigError(f"baseline: cannot read {path}: {error.strerror}", origin) from None
    states = {}
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.lstrip().startswith("#"):
            name, equals, state = (part.strip() for part in line.split(" #")[0].rpartition("="))
            if not equals or not name or state.upper() not in _STATES:
                message = f"expected NAME=STATE with one of {', '.join(_STATES)}"
                raise ConfigError(message + did_you_mean(state, _STATES), Origin(str(path), number))
            states[name] = state.upper()
    return states


def with_expectation(result: Result, xfail: str, baseline: Mapping[str, str]) -> Result:
    """A known failure becomes `xfail`, or `xpass` if it passes. Nothing excuses an `error`: the test did not run."""
    state = "FAIL" if means_yes(xfail) else "PASS"
    if baseline and state == "PASS":
        state = next((baseline[name] for name in (result.id, result.label, result.name) if name in baseline), state)
    why = xfail if means_yes(xfail) else f"{state} in the baseline"
    if state != "PASS" and result.status in ("fail", "timeout"):
        return result._replace(status="xfail", reason=f"{why} ({result.reason})" if result.reason else why)
    if state == "FAIL" and result.status == "pass":
        return result._replace(status="xpass", reason=f"expected to fail: {why}")
    return result
