"""Running Python that belongs to a site and is not installed: `plugin_files`, `funclet_files` and `funclet_inline`."""

from __future__ import annotations

import importlib.abc
import importlib.util
import sys
from types import ModuleType


class _Loader(importlib.abc.SourceLoader):
    def __init__(self, source: bytes, file: str) -> None:
        self._source = source
        self._file = file

    def get_filename(self, fullname: str | None = None) -> str:
        return self._file

    def get_data(self, path: str) -> bytes:
        return self._source


def import_source(source: bytes, file: str) -> ModuleType:
    """A new module with this code. Tracebacks name `file`."""
    loader = _Loader(source, file)
    spec = importlib.util.spec_from_loader(f"mttpy_site:{file}", loader, is_package=False)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module  # annotations are resolved from there
    loader.exec_module(module)
    return module
