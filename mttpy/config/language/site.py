"""A site's own funclets: the Python in `[MTT] funclet_files` and `funclet_inline`."""

import ast
import re
import textwrap
from collections.abc import Iterator
from types import FunctionType
from typing import NamedTuple

from mttpy.api import ConfigError, Funclet, Origin, Scope, funclet, parse_names, read_ini_text
from mttpy.site_code import import_source

from ..ini.document import Document

_PERL = re.compile(r"^\s*(sub\s+\w+\s*[{\n]|package\s+[\w:]+;|use\s+strict|my\s+[$@%])", re.MULTILINE)
_HOW_TO_CONVERT = (
    "this is Perl, and funclets are now Python: write `sub twice { return 2 * $_[0]; }` as "
    "`def twice(n: int): return 2 * n`, return a list for an array reference, and call it as before "
    "(or keep the Perl in &perl('...'))"
)


class SiteCode(NamedTuple):
    """One file, or the inline text."""

    text: str
    file: str
    package: str  # Perl called a file's funclets by its name, as in &Site::twice()
    tree: ast.Module


def read_code(scope: Scope, document: Document) -> Iterator[SiteCode]:
    """The code that [MTT] names, parsed but not run."""
    for name in (name for variant in scope.variants("funclet_files") for name in parse_names(variant.text)):
        path = document.path.parent / name
        try:
            text = read_ini_text(path)
        except ConfigError as error:
            raise ConfigError(f"funclet_files: {error.message}", scope.origin("funclet_files")) from None
        yield _parse(text, str(path), path.stem)
    if entry := document["mtt"].entries.get("funclet_inline"):
        file, line = entry.origin_at(0)
        yield _parse("\n" * (line - 1) + textwrap.dedent(entry.text), file, "")  # errors then name the INI's own lines


def _parse(text: str, file: str, package: str) -> SiteCode:
    try:
        return SiteCode(text, file, package, ast.parse(text.encode(errors="replace"), file))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if perl := _PERL.search(text):
            raise ConfigError(_HOW_TO_CONVERT, Origin(file, text.count("\n", 0, perl.end(1) - 1) + 1)) from None
        message = f"bad Python in the site's funclets: {getattr(error, 'msg', error)}"
        raise ConfigError(message, Origin(file, getattr(error, "lineno", 0) or 0)) from None


def load_funclets(scope: Scope, document: Document) -> dict[str, Funclet]:
    """Run the code. Each `@funclet` in it counts, and so does each plain public function."""
    found: dict[str, Funclet] = {}
    for code in read_code(scope, document):
        for name, declared in _run(code).items():
            found[name] = found[f"{code.package}::{name}"] = declared
    return found


def _run(code: SiteCode) -> dict[str, Funclet]:
    try:
        module = import_source(code.text.encode(errors="replace"), code.file)
    except (Exception, SystemExit) as error:
        raise ConfigError(f"the site's funclets failed to load: {error!r}", Origin(code.file)) from None
    found: dict[str, Funclet] = {}
    for name, value in vars(module).items():
        if isinstance(value, Funclet):
            found |= dict.fromkeys((value.name, *value.aliases), value)
        elif isinstance(value, FunctionType) and value.__module__ == module.__name__ and not name.startswith("_"):
            found[name] = funclet(name, outside=True, volatile=True)(value)  # nothing is known of it, so be careful
    return found
