"""Which keys are read from a section, by whom, and when."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mttpy.api import TEST_PHASES, ConfigError, Duration, Heading, Keys, MttError, Names, Scope, hooks, key
from mttpy.api.funclets import Needs
from mttpy.config.binding import KeyInfo, describe
from mttpy.extensions.entry_points import FEATURES, EntryPoint
from mttpy.extensions.implementation import Implementation, hook_options
from mttpy.extensions.registry import Registry
from mttpy.plan import keys as core
from mttpy.plan.sections import MODULE_HOOKS

from . import retired
from .problem import Problem
from .rehearsal import UNKNOWN

HOOKS = [name for name in vars(hooks) if name.startswith("mtt_")]
INI_HOOKS = {
    "mpi_details": ("before_any_exec", "before_each_exec", "after_each_exec", "after_all_exec"),
    "mpi_install": ("before_install", "after_install"),
}
INI_HOOKS["mtt"] = (*INI_HOOKS["mpi_details"], *core.RunHookKeys.declared())

_HOOKS_OF_PLUGINS = ("mtt_allocation", "mtt_confine", "mtt_killed", "mtt_timeout", "mtt_report")
# The keys that are read earlier or later than the rest of their section.
_OWN_MOMENTS: dict[tuple[str, str], Needs] = {
    **{(kind, name): "exit" for kind in TEST_PHASES for name in ("pass", "skipped")},
    **{("mpi_details", name): "build" for name in ("before_any_exec", "after_all_exec")},
}
_DEFAULT_MODULES = {"service": "Process"}
_BEFORE_ANY_TEST = (core.StageKeys, core.ConductKeys, core.EnvironmentKeys, core.JobSectionKeys, core.LinkKeys)


class LanguageKeys(Keys):
    """`[MTT]`. Any section may also have `include_section`."""

    funclet_files: Names = key("Python files, beside the INI, whose functions become funclets.", default=())
    funclet_inline: str = key("The same, as Python text.", default="")


class _HookSettings(Keys):
    timeout: Duration = key("The hook's time limit.", default=0.0)
    pass_: str = key("True if the hook succeeded.", default="")


class _GroupKeys(Keys):
    tests: str = key("The group's executables.", default="")
    exclusive: bool = key("Takes them out of groups with a lower number.", default=False)
    do_not_run: bool = key("Leaves the group out.", default=False)


class _ReporterKeys(Keys):
    skip_section: str = key("Leave the reporter out.", default="")
    skip_mpi_get: Names = key("MPI gets whose results it leaves out.", default=())
    skip_mpi_install: Names = key("Installs whose results it leaves out.", default=())


class Declared(NamedTuple):
    info: KeyInfo
    moment: Needs  # what is known when it is read


class Declarations:
    """The keys that mttpy and the section's modules read."""

    def __init__(self, found: Heading, scope: Scope, registry: Registry) -> None:
        self.problems: list[Problem] = []
        self.complete = True  # False if a module is not known, so that its keys are not either
        self.required: list[KeyInfo] = []
        self._kind, self._scope, self._registry = found.kind, scope, registry
        self._known: dict[str, Declared] = {}
        self._moment = self._section_moment()
        for keys in core.CORE_KEYS.get(found.kind, ()):
            self._add(keys, "build" if keys in _BEFORE_ANY_TEST and found.kind != "mtt" else self._moment)
        self._add_modules()
        self._add_features()
        self._add_hook_settings()
        self._add_for_kind()

    @property
    def names(self) -> Sequence[str]:
        return list(self._known)

    def of(self, key: str) -> Declared | None:
        """Also for `simple_group:np` and `exec:variant`."""
        if key in self._known or ":" not in key:
            return self._known.get(key)
        if self._kind == "mpi_details":
            return self._known.get(key.partition(":")[0])
        if self._kind == "test_run" and (match := re.fullmatch(r"(?:[^:]+:)??(?:mpi_details:.*|([^:]+))", key)):
            return self._known.get(match[1] or "mpirun_args") or self._known.get(f":{match[1]}")
        return None

    def _section_moment(self) -> Needs:
        if self._kind in ("service", "wrapper"):
            return "exit"  # they serve any kind of section
        if self._kind in (*TEST_PHASES, "mpi_details"):
            return "job"
        return "build" if self._kind in ("mpi_install", "test_build") or self._scope.has("needs") else "config"

    def _add(self, keys: type[Keys] | None, moment: Needs) -> None:
        for info in describe(keys) if keys else ():
            self.required += [info] if info.required else []
            for name in (info.name, *info.aliases):
                self._known.setdefault(name, Declared(info, _OWN_MOMENTS.get((self._kind, name), moment)))

    def _add_modules(self) -> None:
        scope = self._scope
        if self._kind == "test_run":
            name = "specify_module" if scope.has("specify_module") or not scope.has("module") else "module"
            self._add_module(name, "mtt_test_specify", "build", "Simple")
        elif self._kind in MODULE_HOOKS:
            self._add_module("module", MODULE_HOOKS[self._kind], self._moment, _DEFAULT_MODULES.get(self._kind, ""))
        if self._kind in (*TEST_PHASES, "service"):
            for name in [name for name in scope.keys() if name.rpartition(":")[2] == "analyze_module"]:  # noqa: SIM118
                self._add_module(name, "mtt_test_analyze", "exit")

    def _add_module(self, key: str, hook: str, moment: Needs, default: str = "") -> None:
        try:
            names = {variant.text.strip() or default for variant in self._scope.variants(key)} - {""}
        except ConfigError:  # the key's own check reports it
            names = {UNKNOWN}
        for name in sorted(names):
            try:
                module = None if UNKNOWN in name else self._module(name, hook)
            except MttError as error:
                self.problems.append(Problem(self._scope.origin(key), f"{key}: {error.message}"))
                module = None
            self.complete &= module is not None
            self._add(module.keys if module else None, moment)

    def _module(self, name: str, hook: str) -> Implementation:
        if name.lower() in retired.MODULES and not self._registry.optional_module(name, hook):
            raise ConfigError(f"{name} is retired; {retired.MODULES[name.lower()]}")
        return self._registry.module(name, hook)

    def _add_features(self) -> None:
        keys = {name.rpartition(":")[2] for name in self._scope.keys()}  # noqa: SIM118
        for entry in self._registry.group(FEATURES):
            if entry.word in keys:
                try:
                    for feature in implementations(self._registry, entry):
                        self._add(feature.keys, "build" if feature.hook == "mtt_environment" else "exit")
                except MttError as error:
                    self.problems.append(Problem(self._scope.origin(entry.word), error.message))

    def _add_hook_settings(self) -> None:
        timeout, passing = describe(_HookSettings)
        for hook in INI_HOOKS.get(self._kind, ()):
            self._known.setdefault(f"{hook}_timeout", Declared(timeout, self._moment))
            self._known[f"{hook}_pass"] = Declared(passing, "exit")

    def _add_for_kind(self) -> None:
        """The keys that are read one by one, or by plugins, so that `CORE_KEYS` lacks them."""
        if self._kind == "test_run":
            self._known |= {f":{info.name}": Declared(info, "build") for info in describe(_GroupKeys)}
        elif self._kind == "service":
            for info in describe(core.StageKeys) + describe(core.JobKeys) + describe(core.DetailsKeys):
                if info.name in ("module", "wrappers", "analyze_module"):
                    self._known.setdefault(info.name, Declared(info, "exit"))
        elif self._kind == "reporter":
            self._add(_ReporterKeys, "config")
        elif self._kind == "mtt":
            for keys in mtt_key_classes(self._registry):
                self._add(keys, "config" if keys is LanguageKeys else "exit")
            del self._known["funclet_inline"]  # Python, not a value


def implementations(registry: Registry, entry: EntryPoint) -> list[Implementation]:
    plugin = registry.load(entry)
    return [Implementation(entry, plugin, hook) for hook in HOOKS if hook_options(plugin, hook) is not None]


def loaded_key_classes(registry: Registry) -> Iterator[type[Keys]]:
    """The key classes of the plugins that have been imported so far."""
    packages = {entry.target.partition(".")[0] for entry in registry.entries if entry.distribution}
    pending = Keys.__subclasses__()
    while pending:
        keys = pending.pop(0)
        pending += keys.__subclasses__()
        if keys.__module__.partition(".")[0] in packages:
            yield keys


def mtt_key_classes(registry: Registry) -> list[type[Keys]]:
    """What plugins read from [MTT]: the keys of those that are always loaded, and classes that say so."""
    classes: list[type[Keys]] = [LanguageKeys]
    for hook in _HOOKS_OF_PLUGINS:
        with contextlib.suppress(MttError):  # a run warns of a broken plugin
            classes += [each.keys for each in registry.plugins(hook) if each.keys]
    classes += [keys for keys in loaded_key_classes(registry) if (keys.__doc__ or "").startswith("`[MTT]`")]
    return sorted(set(classes), key=lambda keys: (keys.__module__, keys.__name__))
