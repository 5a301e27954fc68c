"""Places that an INI file names."""

from __future__ import annotations

import os
from pathlib import Path

from .errors import ConfigError
from .scope import Scope


def local_path(scope: Scope, key: str, text: str) -> Path:
    """The place that a key names. A relative path starts beside the INI file, or here if it is an override."""
    if text.startswith("package:"):
        return _package_path(scope, key, text.removeprefix("package:").strip())
    if text == "~" or text.startswith("~/"):
        text = scope.context.env.get("HOME", "~") + text[1:]
    origin = scope.origin(key)
    start = Path(origin.file).parent if origin.line else Path()
    return Path(os.path.abspath(start / text))


def _package_path(scope: Scope, key: str, text: str) -> Path:
    from importlib.resources import files

    package, _, inside = text.partition("/")
    try:
        return Path(str(files(package)), inside)
    except (ImportError, TypeError, ValueError):
        raise ConfigError(f"{key}: no Python package is named '{package}'", scope.origin(key)) from None
