"""Finding the secrets in an INI before anything can show them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping

from mttpy.api import MttError, Scope, excerpt, heading
from mttpy.config.ini.document import Document
from mttpy.extensions.specs import module_hook
from mttpy.process.secrets import Secrets, is_secret_name

from .mentions import paths_read
from .project import Project

# `NAME=value` in any text, and the `NAME value` lines of setenv.
_ASSIGNMENT = r"""\b(\w+)=(?:"([^"\n]*)"|'([^'\n]*)'|([^\s;&"']+))"""
_FOR_HTTP = r"""(?:Authorization: *\w+ +|TOKEN: *|curl\b.* (?:-u|--user) +["']?[^\s:]+:)([^\s"']+)"""
_READS_A_FILE = r"""(?:(?<![^\s;])(?:source|\.)|\b(\w+)="?(?:\$\(|`)(?:cat|<))[ \t]+([^\s;&|)`]+)"""
_LARGEST_FILE = 1 << 16
_SETENV_LINE = re.compile(r"^\s*(\w+)[ \t]+(.+)$", re.MULTILINE)
_COMPUTED = re.compile(r"&\s*[\w:]+\s*\(|@\w+@|^[$`]")


def learn_written_secrets(document: Document, secrets: Secrets, env: Mapping[str, str]) -> None:
    """Also those in the files that its scripts source, or read with `NAME=$(cat FILE)`."""
    for section in document.values():
        pairs = [*section.items(), *_SETENV_LINE.findall(section.get("setenv", ""))]
        for text in section.values():
            pairs += _assigned(text, secrets)
            if "/" in text:
                pairs += _in_files(text, secrets, env)
        for name, text in pairs:
            if not _COMPUTED.search(text):
                secrets.add_environment({name: text.strip()})


def _assigned(text: str, secrets: Secrets) -> list[tuple[str, str]]:
    secrets.add_urls(text)
    if ":" in text:
        for credential in re.findall(_FOR_HTTP, text):
            if not _COMPUTED.search(credential):
                secrets.add(credential)
    if "=" not in text:
        return []
    return [(name, "".join(values)) for name, *values in re.findall(_ASSIGNMENT, text)]


def _in_files(text: str, secrets: Secrets, env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, word in re.findall(_READS_A_FILE, text):
        for path in filter(os.path.isfile, paths_read(word, env)):
            content = excerpt(path, _LARGEST_FILE)
            if name:
                yield name, content
            else:
                yield from _assigned(content, secrets)


def learn_computed_secrets(project: Project) -> None:
    """Keys such as `api_token = &shell(...)`, and those that their module declares secret."""
    for found in map(heading, project.document):
        if not module_hook(found.kind) or not project.selection.leaves_out(found):
            scope = project.scope.at(found.section)
            with contextlib.suppress(MttError):  # it will be reported where the key is used
                for key in (*filter(is_secret_name, scope.keys()), *_declared_secret(project, scope, found.kind)):
                    for variant in scope.variants(key):
                        project.supervisor.secrets.add(variant.text)


def _declared_secret(project: Project, scope: Scope, kind: str) -> list[str]:
    name = project.document[scope.section].get("module", "")
    hook = module_hook(kind)
    if not (name and hook):
        return []
    module = project.registry.optional_module(name, hook)
    if module is None or module.keys is None:
        return []
    return [each for own, key in module.keys.declared().items() if key.secret for each in (own, *key.aliases)]
