"""What an INI asks a get, install or build to make. It can be told without running anything."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

from mttpy.api import Keys, MttError, Scheduler, Scope, digest
from mttpy.config.binding import describe
from mttpy.config.language.scope import IniScope
from mttpy.extensions.registry import Registry
from mttpy.extensions.specs import module_hook
from mttpy.store.products import Recipe

from .keys import EnvironmentKeys, InstallScriptKeys, ModuleKeys
from .mentions import job_prefixes, lasting

if TYPE_CHECKING:
    from .graph import Node

# Other funclets stay as written: `make -j &get_processor_count()` asks for the same on any host.
_LOOKUP = re.compile(r"@[\w:.-]+@|&(?:get_ini_val|getenv)\s*\([^()]*\)")


def recipe_of(scope: Scope, node: "Node", registry: Registry, schedulers: Sequence[Scheduler]) -> Recipe:
    classes: list[type[Keys]] = [ModuleKeys, EnvironmentKeys, InstallScriptKeys]
    for each in (*node.inputs.values(), node):
        with contextlib.suppress(MttError):  # its result says so
            name = scope.at(each.section).replace(variables=dict(each.cell)).get("module").strip()
            classes.append(registry.module(name, module_hook(each.phase) or "", scope.origin()).keys or Keys)
    public = [info for each in classes for info in describe(each) if not info.secret]
    keys = sorted({key for info in public for key in (info.name, *info.aliases)})
    recipe = Recipe(keys=keys, digest="", job_prefixes=job_prefixes(schedulers))
    return recipe._replace(digest=recipe_digest(scope, node, recipe))


def recipe_digest(scope: Scope, node: "Node", recipe: Recipe) -> str:
    """Of the recipe's keys in the node's section and in those of its inputs. It is the same in any login or job."""
    host_env = scope.context.host_env
    env = {name: host_env[name] for name in lasting(host_env, recipe.job_prefixes)}
    scope = scope.replace(dry=True, env=env, host_env=env, variables=dict(node.cell))
    sections = [cast(IniScope, scope.at(each.section)) for each in (*node.inputs.values(), node)]
    return digest([[(key, *_value(each, key)) for key in recipe.keys if each.has(key)] for each in sections])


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
