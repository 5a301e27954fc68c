"""The keys that the command line and `MTT_OPT_*` set, for telling set-ups apart in the history."""

import contextlib
from collections.abc import Iterable

from mttpy.api import ConfigError, Keys, heading
from mttpy.config.binding import describe
from mttpy.config.ini.overrides import parse_overrides
from mttpy.extensions.registry import Module

from .keys import INI_SCRIPTS, EnvironmentKeys, JobValueKeys, StepKeys
from .project import Project

# The core's other keys choose, schedule, judge or label the work.
_STEERING_CLASSES = (EnvironmentKeys, JobValueKeys, StepKeys, *INI_SCRIPTS)
_STEERING_KEYS = (
    "module mpi_details mpi_details_exec include_section wrappers shell wdir nodes ranks_per_node gpus run_under"
)


def overridden(project: Project) -> dict[str, bool]:
    """Each with whether mttpy or a module reads it to build or launch something."""
    overrides = parse_overrides(project.options.overrides, project.scope.context.host_env)
    if not overrides:
        return {}
    keys = {each.key for each in overrides}
    origins = {each.origin for each in overrides}
    for section in project.document.values():  # a dialect may have translated them
        keys.update(key for key, entry in section.entries.items() if entry.origin in origins)
    of_plugins = _names(project.registry.key_classes()) - _names(_reporter_keys(project))
    steering = {*_STEERING_KEYS.split(), *_names(_STEERING_CLASSES), *of_plugins}
    return {key: not steering.isdisjoint(key.split(":")) for key in sorted(keys)}


def _reporter_keys(project: Project) -> list[type[Keys]]:
    registry = project.registry
    modules: list[Module | None] = [*registry.plugin_reporters()]
    for section in project.document.values():
        if heading(section.name).kind == "reporter":
            with contextlib.suppress(ConfigError):  # it has been reported, or the section is left out
                modules.append(registry.optional_module(section.get("module", ""), "mtt_report"))
    return [each.keys for each in modules if each and each.keys]


def _names(classes: Iterable[type[Keys]]) -> set[str]:
    return {name for keys in classes for info in describe(keys) for name in (info.name, *info.aliases)}
