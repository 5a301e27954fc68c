"""What an INI asks a get, install or build to make. It can be told without running anything."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

from mttpy.api import Keys, MttError, Scope, digest
from mttpy.config.binding import describe
from mttpy.config.language.scope import IniScope
from mttpy.extensions.registry import Registry
from mttpy.extensions.specs import module_hook
from mttpy.store.products import Recipe

from .keys import EnvironmentKeys, InstallScriptKeys, ModuleKeys

if TYPE_CHECKING:
    from .graph import Node

# Other funclets stay as written: `make -j &get_processor_count()` asks for the same on any host.
_LOOKUP = re.compile(r"@[\w:.-]+@|&(?:get_ini_val|getenv)\s*\([^()]*\)")


def recipe_of(scope: Scope, node: "Node", registry: Registry) -> Recipe:
    classes: list[type[Keys]] = [ModuleKeys, EnvironmentKeys, InstallScriptKeys]
    for each in (*node.inputs.values(), node):
        with contextlib.suppress(MttError):  # its result says so
            name = scope.at(each.section).replace(variables=dict(each.cell)).get("module").strip()
            classes.append(registry.module(name, module_hook(each.phase) or "", scope.origin()).keys or Keys)
    public = [info for each in classes for info in describe(each) if not info.secret]
    keys = sorted({key for info in public for key in (info.name, *info.aliases)})
    return Recipe(keys, recipe_digest(scope, node, keys))


def recipe_digest(scope: Scope, node: "Node", keys: Sequence[str]) -> str:
    """Of these keys in the node's section and in those of its inputs."""
    scope = scope.replace(dry=True, env=scope.context.host_env, variables=dict(node.cell))
    sections = [cast(IniScope, scope.at(each.section)) for each in (*node.inputs.values(), node)]
    return digest([[(key, *_value(each, key)) for key in keys if each.has(key)] for each in sections])


def _value(scope: IniScope, key: str) -> Iterator[str]:
    texts = [scope.raw[key].strip()]
    for lookup in _LOOKUP.findall(texts[0]):
        with contextlib.suppress(MttError):  # it can only be known during a run
            texts += [variant.text for variant in scope.evaluate(lookup)]
    for text in texts:
        yield text
        beside_ini = os.path.join(os.path.dirname(scope.origin(key).file), text)
        if text and os.path.exists(beside_ini):  # the same words mean another folder in another INI
            yield os.path.realpath(beside_ini)
