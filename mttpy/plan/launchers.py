"""The three ways from a test to its command: a template, a launcher module, or the program itself."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from typing import Protocol

from mttpy.api import Command, ConfigError, Job, Placement, Scope, Step, Variant, parse_words
from mttpy.extensions.implementation import Implementation
from mttpy.extensions.registry import Registry

from .values import convert

_LONGEST_KEPT = 300  # a longer command is evaluated again at launch, not held for every variant of the plan


class Launcher(Protocol):
    def variants(self, scope: Scope) -> Sequence[Variant]:
        """The launches of the test in the scope's context."""

    def command(self, step: Step, job: Job, variant: Variant, placement: Placement, stale: bool) -> tuple[Command, str]:
        """The command, and its text for the journal. If `stale`, the context has changed since `variants`."""


class Template:
    """`exec`, or a step's `command`."""

    def __init__(self, section: str, key: str, is_step: bool) -> None:
        self._section = section
        self._key = key
        self._is_step = is_step

    def variants(self, scope: Scope) -> Sequence[Variant]:
        found = scope.at(self._section).variants(self._key, paste=not self._is_step)
        return [each if len(each.text) < _LONGEST_KEPT else Variant("", each.choices, True) for each in found]

    def command(self, step: Step, job: Job, variant: Variant, placement: Placement, stale: bool) -> tuple[Command, str]:
        context = step.context
        text = variant.text
        if stale or variant.volatile or placement:
            text = refreshed(step.scope.at(self._section), self._key, variant, paste=not self._is_step)
        text = text.strip()
        if not text and not self._is_step:
            raise ConfigError(f"{self._key} is empty", step.scope.at(self._section).origin(self._key))
        command = context.runner.command(text, context.cwd, context.env, script=self._is_step)
        return command, text if command.script else shlex.join(command.argv)


class Module:
    def __init__(self, section: str, implementation: Implementation) -> None:
        self._section = section
        self._implementation = implementation

    def variants(self, scope: Scope) -> Sequence[Variant]:
        keys = self._implementation.keys
        if keys is None:
            return [Variant("")]
        return [Variant("", choices) for _, choices in scope.at(self._section).bind_variants(keys)]

    def command(self, step: Step, job: Job, variant: Variant, placement: Placement, stale: bool) -> tuple[Command, str]:
        scope = step.scope.at(self._section)
        key_class = self._implementation.keys
        keys = key_class and scope.bind_variants(key_class, variant.choices)[0][0]
        command: Command = self._implementation(
            step=step._replace(scope=scope), keys=keys, job=job, placement=placement
        )
        return command, command.script[1] if command.script else shlex.join(command.argv)


class Direct:
    def variants(self, scope: Scope) -> Sequence[Variant]:
        return (Variant(""),)

    def command(self, step: Step, job: Job, variant: Variant, placement: Placement, stale: bool) -> tuple[Command, str]:
        program, built = job.executable, step.context.built
        if not program:
            raise ConfigError("a test without a program needs an [MPI Details] section", step.scope.origin())
        if built and (built.root / program).is_file():
            program = os.path.join("." if built.root == step.workdir else built.root, program.removeprefix("./"))
        argv = (program, *convert(step.scope, "argv", job.argv, parse_words))
        return Command(argv, step.workdir, step.env), shlex.join(argv)


def refreshed(scope: Scope, key: str, variant: Variant, *, paste: bool = False) -> str:
    """The variant's text as of now."""
    found = scope.variants(key, paste=paste, pinned=variant.choices)
    if len(found) != 1 and not variant.text:
        raise ConfigError(f"the lists in {key} have changed since the section's tests were listed", scope.origin(key))
    return found[0].text if len(found) == 1 else variant.text


def launcher_for(scope: Scope, details: str | None, suffix: str, registry: Registry) -> Launcher:
    if details is None:
        return Direct()
    scope = scope.at(details)
    if not suffix and (module := scope.get("module").strip()):
        return Module(details, registry.module(module, "mtt_test_run", scope.origin("module")))
    if not scope.has(f"exec{suffix}"):
        raise ConfigError(f"[{details}] has no 'exec{suffix}'" + ("" if suffix else " and no 'module'"), scope.origin())
    return Template(details, f"exec{suffix}", is_step=False)
