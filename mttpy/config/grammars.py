"""Building the lark parsers. Their tables are cached, because computing them takes longer than a short run."""

from __future__ import annotations

import contextlib
import functools
import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lark import Lark


@functools.cache
def parser(name: str) -> Lark:
    """The LALR parser of the package `ini` or `language`."""
    import lark

    grammar = (Path(__file__).parent / name / "grammar.lark").read_text(encoding="utf-8")
    if folder := _private_cache():
        checksum = zlib.crc32((grammar + lark.__version__).encode())
        with contextlib.suppress(OSError):  # a full disk or quota
            return lark.Lark(grammar, parser="lalr", lexer="basic", cache=str(folder / f"{name}-{checksum:08x}.lark"))
    return lark.Lark(grammar, parser="lalr", lexer="basic")


def _private_cache() -> Path | None:
    """The cache holds pickles, so only a folder that nobody else can write will do."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mttpy" / "grammars"
        if not folder.is_absolute():
            return None
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        return None
    return folder
