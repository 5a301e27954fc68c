"""From a test to its command, through the launcher module that its `[MPI Details]` names."""

import os
import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from mttpy.api import Command, ConfigError, Job, Keys, Placement, Scope, Step
from mttpy.config.binding import KeyTexts, from_texts, text_variants
from mttpy.extensions.registry import Registry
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
        module = registry.module(_WITHOUT_DETAILS, _HOOK)
        return SectionLauncher(section=scope.section, keys=module.keys, suffix="", launch=module)
    check_launcher(scope, details, suffix)
    scope = scope.at(details)
    name = scope.get("module").strip()
    if suffix or not name:
        name = SPECS[_HOOK].facts.default
    module = registry.module(name, _HOOK, scope.origin("module"))
    return SectionLauncher(section=details, keys=module.keys, suffix=suffix, launch=module)


def check_launcher(scope: Scope, details: str, suffix: str) -> None:
    launcher = scope.at(details)
    if suffix and not launcher.has(f"exec{suffix}"):
        raise ConfigError(f"mpi_details_exec: [{details}] has no 'exec{suffix}'", scope.origin("mpi_details_exec"))
    if not suffix and not launcher.has("exec") and not launcher.has("module"):
        raise ConfigError(f"[{details}] has no 'exec' and no 'module'", launcher.origin())


def step_launcher(section: str) -> SectionLauncher:
    """A `[Step]` has no ranks to launch: its `command` is a script."""

    def launch(step: Step, keys: StepKeys, **_: Any) -> Command:
        return step.context.runner.command(keys.command.strip(), step.workdir, step.env, script=True, strict=True)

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
        return command.script[1].removesuffix("\n")
    text = " ".join(command.argv)
    if _PLAIN_WORDS.fullmatch(text) and text.count(" ") == len(command.argv) - 1:
        return text  # as `shlex.join` would give it, which is a tenth of the time of a large plan
    return shlex.join(command.argv)


def _slimmed(variant: KeyTexts) -> KeyTexts:
    if sum(map(len, variant.texts)) < _LONGEST_KEPT:
        return variant
    return KeyTexts((), variant.choices)
