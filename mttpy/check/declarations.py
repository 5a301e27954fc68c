"""Which keys are read from a section, by whom, and when."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mttpy.api import TEST_PHASES, ConfigError, Heading, Keys, MttError, Scope
from mttpy.api.keys import Needs
from mttpy.config.binding import KeyInfo, describe
from mttpy.extensions.registry import Module, Registry
from mttpy.extensions.specs import SPECS, Spec
from mttpy.plan.keys import CORE_KEYS, INI_SCRIPTS, ScriptSettingKeys

from . import retired
from .problem import Problem
from .rehearsal import UNKNOWN


class Declared(NamedTuple):
    info: KeyInfo
    moment: Needs  # what is known when it is read


class Declarations:
    """The keys that mttpy and the section's modules read."""

    def __init__(self, found: Heading, scope: Scope, registry: Registry) -> None:
        self.problems: list[Problem] = []
        self.complete = True  # False if a module is not known, so that its keys are not either
        self.required: list[KeyInfo] = []
        self._kind = found.kind
        self._scope = scope
        self._registry = registry
        self._known: dict[str, Declared] = {}  # a key that is only for groups has a colon before its name
        self._moment = self._section_moment()
        self._add_core_keys()
        for spec in SPECS.values():
            if found.kind in spec.facts.sections:
                self._add_modules(spec)
        self._add_features()
        for keys in plugin_key_classes(registry, found.kind):
            self._add(keys, keys.__where__.needs or "exit")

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
            return self._known.get(match[1] or "argv") or self._known.get(f":{match[1]}")
        return None

    def is_a_rule(self, key: str) -> bool:
        """Is it read to judge a test that has ended?"""
        return self._known[key].moment == "exit" or key == SPECS["mtt_test_analyze"].facts.key

    def _section_moment(self) -> Needs:
        if self._kind in ("service", "wrapper"):
            return "exit"  # they serve any kind of section
        if self._kind in (*TEST_PHASES, "mpi_details"):
            return "job"
        if self._kind in ("mpi_install", "test_build") or self._scope.has("needs"):
            return "build"
        return "config"

    def _add(self, keys: type[Keys] | None, moment: Needs) -> None:
        if keys is None:
            return
        prefix = ":" if keys.__where__.grouped else ""
        for info in describe(keys):
            if info.required:
                self.required.append(info)
            for name in (info.name, *info.aliases):
                self._known.setdefault(prefix + name, Declared(info, info.needs or moment))

    def _add_core_keys(self) -> None:
        for keys in CORE_KEYS.get(self._kind, ()):
            if self._kind == "mtt":  # it is read before any build
                self._add(keys, self._moment)
            else:
                self._add(keys, keys.__where__.needs or self._moment)
        self._known.pop("funclet_inline", None)  # Python, not a value
        scripts = [keys for keys in INI_SCRIPTS if self._kind in ("mtt", *keys.__where__.sections)]
        for script in (name for keys in scripts for name in keys.declared()):
            for info in describe(ScriptSettingKeys):
                self._known.setdefault(f"{script}_{info.name}", Declared(info, info.needs or self._moment))

    def _add_modules(self, spec: Spec) -> None:
        """Those that the hook's key names, under any of its names and for any group."""
        naming = self._known[spec.facts.key].info
        keys = [key for key in self._scope.keys() if key.endswith(f":{naming.name}")]  # noqa: SIM118 (not a dict)
        for key in (naming.find(self._scope) or naming.name, *keys):
            self._add_named(spec, key)
        if self._kind == "mpi_details":  # the default module may launch a variant, whatever the `module`
            self._add(self._module(spec.facts.default, spec.name).keys, self._moment)

    def _add_named(self, spec: Spec, key: str) -> None:
        try:
            names = {variant.text.strip() or spec.facts.default for variant in self._scope.variants(key)} - {""}
        except ConfigError:  # the key's own check reports it
            names = {UNKNOWN}
        for name in sorted(names):
            if UNKNOWN in name:
                self.complete = False
                continue
            try:
                for each in self._registry.implementations(self._module(name, spec.name).plugin.entry):
                    if each.spec is spec and not each.is_wrapper:
                        self._add(each.keys, spec.facts.needs or self._moment)
            except MttError as error:
                self.problems.append(Problem(self._scope.origin(key), f"{key}: {error.message}"))
                self.complete = False

    def _module(self, name: str, hook: str) -> Module:
        if name.lower() in retired.MODULES and not self._registry.optional_module(name, hook):
            raise ConfigError(f"{name} is retired; {retired.MODULES[name.lower()]}")
        return self._registry.module(name, hook)

    def _add_features(self) -> None:
        for entry in self._registry.feature_entries(self._scope):
            try:
                for each in self._registry.implementations(entry):
                    self._add(each.keys, each.spec.facts.needs or "exit")
            except MttError as error:
                self.problems.append(Problem(self._scope.origin(entry.word), error.message))


def plugin_key_classes(registry: Registry, kind: str) -> list[type[Keys]]:
    """What plugins read from a kind of section without being named there."""
    classes = {keys for keys in registry.key_classes() if kind in keys.__where__.sections}
    if kind == "mtt":
        classes |= {each.keys for each in registry.always_on() if each.keys}
    return sorted(classes, key=lambda keys: (keys.__module__, keys.__name__))
