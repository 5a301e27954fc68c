"""Reading a `baseline` file of known failures."""

from __future__ import annotations

from pathlib import Path

from mttpy.api import ConfigError, Origin, Scope, did_you_mean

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
