"""What a run would do, worked out without doing any of it."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import (
    EMPTY,
    TEST_PHASES,
    Built,
    ConfigError,
    Install,
    Job,
    Keys,
    Outcome,
    Scope,
    Source,
    Step,
    Test,
    file_name,
)
from mttpy.api.step import Core
from mttpy.config.binding import describe
from mttpy.extensions.specs import module_hook

from .ancestry import Ancestry
from .choice import Choice
from .graph import Node
from .jobs import JobPlan
from .keys import MttKeys
from .launchers import command_text
from .project import Project
from .recipe import recipe_digest
from .scopes import node_scope, with_environment

_SEARCHED_AT_ONCE = 1000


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
            values["name"][job.params.get("name", job.name)] = None
            values["np"][job.params.get("np") or str(job.np)] = None
            for axis, value in job.params.items():
                values[axis][value] = None
        return {axis: list(seen) for axis, seen in values.items() if len(seen) > 1}


class Previewer:
    """`scope` is dry, and has the allocation."""

    def __init__(self, project: Project, settings: MttKeys, scope: Scope, choice: Choice, core: Core) -> None:
        self._project = project
        self._settings = settings
        self._scope = scope
        self._choice = choice
        self._core = core
        self._secrets = project.supervisor.secrets
        self._outcomes: dict[str, Outcome] = {}
        self._made_up: set[str] = set()
        self._ancestry = Ancestry()

    def stage(self, node: Node) -> PlannedStage:
        """Call it for each node in the graph's order."""
        after = tuple(parent.id for parent in node.parents)
        stage = PlannedStage(
            id=node.id,
            phase=node.phase,
            section=node.section,
            params=self._secrets.mask(node.params),
            mpi=node.mpi,
            after=after,
        )
        self._outcomes[node.id] = self._outcome(node)
        self._ancestry.add(node, self._outcomes)
        if node.known:
            return stage._replace(note="from an earlier run")
        if node.skip or node.error:
            return stage._replace(note=node.skip or str(node.error))
        scope = node_scope(self._scope, node, self._outcomes, self._ancestry)
        scope = with_environment(scope, node, self._outcomes, self._project.registry)
        if node.phase not in TEST_PHASES:
            return self._with_module(stage, scope)
        deferred = any(parent.id in self._made_up for parent in node.inputs.values())
        try:
            jobs = self._jobs(node, scope)
        except Exception as error:
            if not deferred or (isinstance(error, ConfigError) and not scope.has("test_build")):
                raise
            jobs = []  # its keys look into a build that is not there
        return stage._replace(jobs=jobs, deferred=deferred)

    def _jobs(self, node: Node, scope: Scope) -> list[PlannedJob]:
        plan = JobPlan(self._project, self._settings, node, scope)
        launches = self._choice(node, plan, plan.launches(plan.cases()), self._settings.seed or 0)
        section_step = step = Step(
            scope=plan.scope.at(plan.launcher.section), log=Path(os.devnull), core=self._core, notes=[]
        )
        jobs = []
        for launch in launches:
            job = launch.job
            case = launch.case
            if case.arguments:
                job = job._replace(argv=case.all_arguments(job.argv))
            test = Test(job.executable, case.key_prefix, np=job.np, argv=job.argv, launcher_args=case.launcher_args)
            if test != step.context.test:
                step = section_step.replace(test=test)
            command = ""
            if job.executable or not job.direct:  # else it is only there to be a skip or an error
                command = command_text(plan.command(step, job, launch.variant, ()))
            jobs.append(PlannedJob(launch.job, command))
        return list(self._masked(jobs))

    def _masked(self, jobs: Sequence[PlannedJob]) -> Iterator[PlannedJob]:
        """Few hold a secret, so they are searched many at a time."""
        for start in range(0, len(jobs), _SEARCHED_AT_ONCE):
            batch = jobs[start : start + _SEARCHED_AT_ONCE]
            texts = [text for planned in batch for text in _texts(planned)]
            if not self._secrets.occur_in(*texts):
                yield from batch
                continue
            for job, command in batch:
                yield PlannedJob(
                    self._secrets.mask_fields(job, ("argv", "params", "env", "run_under")), self._secrets.mask(command)
                )

    def _with_module(self, stage: PlannedStage, scope: Scope) -> PlannedStage:
        name = scope.get("module").strip()
        keys = self._project.registry.module(name, module_hook(stage.phase) or "", scope.origin("module")).keys
        public = [info for info in describe(keys or Keys) if not info.secret]
        values = {}
        for key in (key for info in public for key in (info.name, *info.aliases)):
            if text := " ".join(variant.text.strip() for variant in scope.variants(key)):
                values[key] = text
        return stage._replace(module=name, settings=self._secrets.mask(values))

    def _outcome(self, node: Node) -> Outcome:
        """What the node made last time, or else a product with a made-up path."""
        earlier = node.known or self._project.products.get(
            node.id, lambda recipe: recipe.digest == recipe_digest(self._project.scope, node, recipe)
        )
        if earlier and earlier.product:
            return earlier
        self._made_up.add(node.id)
        path = Path(f"/{{{node.phase}:{file_name(node.name)}}}")
        products: dict[str, Source | Install | Built] = {
            "mpi_get": Source(path, ""),
            "mpi_install": Install(path),
            "test_get": Source(path, ""),
            "test_build": Built(path),
        }
        return Outcome("pass", products.get(node.phase), workdir=path)


def _texts(planned: PlannedJob) -> tuple[str, ...]:
    job = planned.job
    return (planned.command, job.argv, *job.params.values(), *job.env.values(), *job.run_under)
