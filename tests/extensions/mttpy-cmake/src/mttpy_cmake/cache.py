"""Funclets for CMake builds."""

import re

from mttpy.api import ConfigError, Scope, funclet


@funclet(needs="build", outside=True)
def cmake_cache(scope: Scope, name: str) -> str:
    """The value of a variable in the test build's CMakeCache.txt."""
    built = scope.context.built
    if not built or not (built.root / "CMakeCache.txt").is_file():
        raise ConfigError("this section has no CMake build")
    text = (built.root / "CMakeCache.txt").read_text(errors="replace")
    if found := re.search(rf"^{re.escape(name)}:\w+=(.*)", text, re.MULTILINE):
        return found[1]
    raise ConfigError(f"CMakeCache.txt has no variable {name}")
