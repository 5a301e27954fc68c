"""Finding the secrets in an INI before anything can show them."""

from __future__ import annotations

import contextlib
import re

from mttpy.api import MttError, Scope, heading
from mttpy.config.ini.document import Document
from mttpy.extensions.specs import module_hook
from mttpy.process.secrets import Secrets, is_secret_name

from .project import Project

# `NAME=value` in any text, and the `NAME value` lines of setenv.
_ASSIGNMENT = re.compile(r"""\b(\w+)=(?:"([^"\n]*)"|'([^'\n]*)'|([^\s;&"']+))""")
_SETENV_LINE = re.compile(r"^\s*(\w+)[ \t]+(.+)$", re.MULTILINE)
_COMPUTED = re.compile(r"&\s*[\w:]+\s*\(|@\w+@|^[$`]")


def learn_written_secrets(document: Document, secrets: Secrets) -> None:
    for section in document.values():
        pairs = [*section.items(), *_SETENV_LINE.findall(section.get("setenv", ""))]
        for text in section.values():
            secrets.add_urls(text)
            if "=" in text:
                pairs += [(name, "".join(values)) for name, *values in _ASSIGNMENT.findall(text)]
        for name, text in pairs:
            if not _COMPUTED.search(text):
                secrets.add_environment({name: text.strip()})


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
