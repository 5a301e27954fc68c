"""What a run would do, worked out without doing any of it."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import (
    EMPTY,
    TEST_PHASES,
    Built,
    ConfigError,
    Install,
    Job,
    Outcome,
    Scope,
    Source,
    Step,
    Test,
    file_name,
)
from mttpy.api.step import Core

from .choice import Choice
from .graph import Node
from .jobs import JobPlan, Launch
from .keys import MttKeys
from .project import Project
from .scopes import node_scope, with_environment
from .sections import MODULE_HOOKS


class PlannedJob(NamedTuple):
    job: Job
    command: str


class PlannedStage(NamedTuple):
    """One section, for one MPI and matrix cell."""

    id: str
    phase: str
    section: str
    params: Mapping[str, str]
    mpi: str
    after: tuple[str, ...]  # the ids of the stages that it waits for
    module: str = ""
    settings: Mapping[str, str] = EMPTY  # a get's or build's module keys, evaluated
    jobs: Sequence[PlannedJob] = ()
    deferred: bool = False  # a build is not there yet: it may bring more tests, and its paths are made up
    note: str = ""  # why it will not run

    def axes(self) -> dict[str, list[str]]:
        """The values of each axis that has several."""
        values: dict[str, dict[str, None]] = defaultdict(dict)
        for job, _ in self.jobs:
            own = {"name": job.name, "np": str(job.np), **job.params}
            for axis, value in own.items():
                values[axis][value] = None
        return {axis: list(seen) for axis, seen in values.items() if len(seen) > 1}


class Previewer:
    """`scope` is dry, and has the allocation."""

    def __init__(self, project: Project, settings: MttKeys, scope: Scope, choice: Choice, services: Core) -> None:
        self._project = project
        self._settings = settings
        self._scope = scope
        self._choice = choice
        self._services = services
        self._outcomes: dict[str, Outcome] = {}
        self._made_up: set[str] = set()

    def stage(self, node: Node) -> PlannedStage:
        """Call it for each node in the graph's order."""
        after = tuple(parent.id for parent in node.parents)
        stage = PlannedStage(node.id, node.phase, node.section, node.params, node.mpi, after)
        self._outcomes[node.id] = self._outcome(node)
        if node.known or node.skip or node.error:
            return stage._replace(note="from an earlier run" if node.known else node.skip or str(node.error))
        scope = node_scope(self._scope, node, self._outcomes)
        scope = with_environment(scope, node, self._outcomes, self._project.registry)
        if node.phase not in TEST_PHASES:
            return self._with_module(stage, scope)
        deferred = any(parent.id in self._made_up for parent in node.inputs.values())
        try:
            plan = JobPlan(scope, node, self._project.document, self._project.registry, self._settings)
            launches = self._choice(node, plan, plan.launches(plan.cases()), self._settings.seed or 0)
            step = Step(plan.scope, Path(os.devnull), self._services, [])
            jobs = [self._job(plan, step, launch) for launch in launches]
        except Exception as error:
            if not deferred or (isinstance(error, ConfigError) and not scope.has("test_build")):
                raise
            jobs = []  # its keys look into a build that is not there
        return stage._replace(jobs=jobs, deferred=deferred)

    def _job(self, plan: JobPlan, step: Step, launch: Launch) -> PlannedJob:
        job, redact = launch.job, step.context.runner.redact
        step = step.replace(test=Test(job.executable, launch.case.key_prefix, job.np, job.argv))
        command = plan.launcher.command(step, job, launch.variant, (), False)[1]
        if redact(shown := f"{command} {job.argv} {job.params}") != shown:
            params = {axis: redact(value) for axis, value in job.params.items()}
            return PlannedJob(job._replace(argv=redact(job.argv), params=params), redact(command))
        return PlannedJob(job, command)

    def _with_module(self, stage: PlannedStage, scope: Scope) -> PlannedStage:
        name = scope.get("module").strip()
        keys = self._project.registry.module(name, MODULE_HOOKS[stage.phase], scope.origin("module")).keys
        declared = keys.declared() if keys else {}
        names = [each for own, spec in declared.items() for each in (own, *spec.aliases) if not spec.secret]
        values = {each: " ".join(v.text.strip() for v in scope.variants(each)) for each in names if scope.has(each)}
        redact = scope.context.runner.redact
        return stage._replace(module=name, settings={each: redact(text) for each, text in values.items() if text})

    def _outcome(self, node: Node) -> Outcome:
        shelved = node.known or self._project.shelf.get(node.id)
        if shelved and shelved.product:
            return shelved
        self._made_up.add(node.id)
        path = Path(f"/{{{node.phase}:{file_name(node.name)}}}")
        products: dict[str, Source | Install | Built] = {"mpi_install": Install(path), "test_build": Built(path)}
        return Outcome("pass", None if node.phase in TEST_PHASES else products.get(node.phase, Source(path, "")), path)
