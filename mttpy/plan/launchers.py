"""From a test to its command, through the launcher module that its `[MPI Details]` names."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mttpy.api import Command, ConfigError, Job, Keys, Launcher, Placement, Scope, Step
from mttpy.config.binding import KeyTexts, describe, from_texts, text_variants
from mttpy.extensions.registry import Module, Registry
from mttpy.extensions.specs import SPECS

from .keys import StepKeys

_HOOK = "mtt_test_run"
_WITHOUT_DETAILS = "Direct"
_PLAIN_WORDS = re.compile(r"[\w@%+=:,./-]+( [\w@%+=:,./-]+)*", re.ASCII)
_LONGEST_KEPT = 300  # longer values are evaluated again when needed, not held for every variant of the plan


class SectionLauncher(NamedTuple):
    """A launcher, and the section that holds its keys. Each combination of their lists is one variant of a test."""

    section: str
    keys: type[Keys] | None
    suffix: str  # `key:X` beats `key`
    launch: Callable[..., Command]  # takes the arguments of `mtt_test_run`

    def variants(self, scope: Scope) -> list[KeyTexts]:
        """For the test in the scope's context."""
        if self.keys is None:
            return [KeyTexts((), ())]
        return list(map(_slimmed, text_variants(scope.at(self.section), self.keys, (), self.suffix)))

    def refreshed(self, scope: Scope, planned: KeyTexts) -> KeyTexts:
        """The variant's values as of now: the test's placement and its services are known only at its launch."""
        if self.keys is None:
            return planned
        found = text_variants(scope, self.keys, planned.choices, self.suffix)
        if len(found) != 1 and planned.texts:  # its lists have changed, so it runs as it was planned
            return planned
        if not found:
            message = f"[{self.section}]: its lists have changed since the tests were listed"
            raise ConfigError(message, scope.origin())
        return found[0]

    def at_section(self, step: Step) -> Step:
        return step._replace(scope=step.scope.at(self.section))

    def command(self, step: Step, job: Job, variant: KeyTexts, placement: Placement) -> Command:
        """`step` is at the launcher's section."""
        scope = step.scope
        keys = None
        if self.keys:
            texts = variant.texts or self.refreshed(scope, variant).texts
            keys = from_texts(scope, self.keys, texts, self.suffix)
        return self.launch(step=step, keys=keys, job=job, placement=placement)


def launcher_for(scope: Scope, details: str | None, suffix: str, registry: Registry) -> SectionLauncher:
    """`scope` is the run section's."""
    if details is None:
        return direct_launcher(scope, registry)
    module = launcher_module(scope, details, suffix, registry)
    return SectionLauncher(section=details, keys=module.keys, suffix=suffix, launch=module)


def direct_launcher(scope: Scope, registry: Registry) -> SectionLauncher:
    module = registry.module(_WITHOUT_DETAILS, _HOOK)
    return SectionLauncher(section=scope.section, keys=module.keys, suffix="", launch=module)


def launcher_module(scope: Scope, details: str, suffix: str, registry: Registry) -> Module:
    """The section's `module`. The default one launches where none is named, or where the variant has a key of its."""
    launcher = scope.at(details)
    default = registry.module(SPECS[_HOOK].facts.default, _HOOK)
    default_keys = [info.name + suffix for info in describe(default.keys or Keys)]
    name = launcher.get("module").strip()
    if any(map(launcher.has, default_keys)) and (suffix or not name):
        return default
    if suffix and not (name and any(key.endswith(suffix) for key in launcher.keys())):  # noqa: SIM118 (not a dict)
        raise ConfigError(f"mpi_details_exec: [{details}] has no '{default_keys[0]}'", scope.origin("mpi_details_exec"))
    if not name:
        raise ConfigError(f"[{details}] has no '{default_keys[0]}' and no 'module'", launcher.origin())
    return registry.module(name, _HOOK, launcher.origin("module"))


def step_launcher(section: str, launchers: Sequence[Launcher]) -> SectionLauncher:
    """A `[Step]` has no ranks to launch: its `command` is a script."""

    def launch(step: Step, keys: StepKeys, **_: Any) -> Command:
        if not keys.command.strip() and step.scope.has("command"):
            raise ConfigError("command is empty", step.scope.origin("command"))
        judged_by = ["", *(name for each in launchers for name in each.programs)]
        runner = step.context.runner
        return runner.command(
            keys.command.strip(), step.workdir, step.env, script=True, strict=True, judged_by=judged_by
        )

    return SectionLauncher(section=section, keys=StepKeys, suffix="", launch=launch)


def startable(program: str, workdir: os.PathLike[str], root: os.PathLike[str]) -> str:
    """A path that starts a listed program from `workdir`. One that is neither there nor in `root` is left to PATH."""
    if program.startswith("/"):
        return program
    if os.path.isfile(os.path.join(workdir, program)):
        return os.path.join(".", program.removeprefix("./"))
    if os.path.isfile(os.path.join(root, program)):
        return os.path.normpath(os.path.join(root, program))
    return program


def command_text(command: Command) -> str:
    """The command line, or a script's whole text."""
    if command.script:
        return (command.as_written or command.script[1]).removesuffix("\n")
    text = " ".join(command.argv)
    if _PLAIN_WORDS.fullmatch(text) and text.count(" ") == len(command.argv) - 1:
        return text  # as `shlex.join` would give it, which is a tenth of the time of a large plan
    return shlex.join(command.argv)


def _slimmed(variant: KeyTexts) -> KeyTexts:
    if sum(map(len, variant.texts)) < _LONGEST_KEPT:
        return variant
    return KeyTexts((), variant.choices)
