"""Funclets that read the sources."""

import re

from mttpy.api import ConfigError, Scope, funclet


@funclet(needs="build", outside=True)
def macro(scope: Scope, file: str, name: str) -> str:
    """The text that a `#define` in a file of the test build gives a name."""
    built = scope.context.built
    if not built or not (built.root / file).is_file():
        raise ConfigError(f"this section's build has no file {file}")
    text = (built.root / file).read_text(errors="replace")
    if found := re.search(rf"^#define {re.escape(name)} +(.*)", text, re.MULTILINE):
        return found[1]
    raise ConfigError(f"{file} does not define {name}")
