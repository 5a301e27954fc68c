"""What every stage of a run is given."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mttpy.api import FAILURES, Built, Host, Outcome, Result, Scope, Step, file_name
from mttpy.plan.choice import Choice
from mttpy.plan.graph import Node
from mttpy.plan.keys import MttKeys, ProgressKeys
from mttpy.plan.project import Project
from mttpy.plan.recipe import recipe_of
from mttpy.store.contents import remove_new_files
from mttpy.store.products import Recipe

from .core import RunCore
from .limits import Limits
from .recorder import Recorder
from .resume import EarlierRuns
from .shards import Shards


class Run(NamedTuple):
    """Stages only read this. They hand results to `recorder`, and ask `limits` whether to go on."""

    project: Project
    settings: MttKeys
    scope: Scope  # at `[MTT]`, with its environment and the allocation
    workers: int  # how many tasks may run at once
    choice: Choice
    shards: Shards
    earlier: EarlierRuns
    core: RunCore
    recorder: Recorder
    limits: Limits

    @property
    def hosts(self) -> Sequence[Host]:
        return hosts_of(self.scope)

    def step(self, node: Node, scope: Scope) -> Step:
        """The node's section as a whole. Its `section_timeout` starts now."""
        keys = scope.bind(ProgressKeys)
        deadline = None
        if keys.section_timeout:
            deadline = scope.context.runner.clock() + keys.section_timeout
        log = self.log_path(node)
        return Step(scope=scope, log=log, core=self.core, notes=[], timestamps=keys.timestamp, deadline=deadline)

    def recipe(self, node: Node) -> Recipe:
        project = self.project
        make = partial(recipe_of, project.scope, node, project.registry, project.hooks.schedulers())
        return self.core.once(f"recipe of {node.id}", make)

    def remove_old_output(self, build: Outcome) -> None:
        """From a test build that is reused: a file that last night's test wrote must not speak for tonight's."""
        if self.earlier.resumed or not isinstance(build.product, Built) or build.workdir is None:
            return
        if build.product.root.is_relative_to(build.workdir):
            remove_new_files(build.workdir, build.product.root)

    def log_path(self, node: Node) -> Path:
        """A run section has a folder of this name, less the suffix, for its tests' logs."""
        return self.recorder.logs / f"{node.phase}-{file_name(node.name)}-{node.id[:6]}.log"


def hosts_of(scope: Scope) -> Sequence[Host]:
    """There are none if the run failed before it had an allocation."""
    if scope.context.allocation is None:
        return ()
    return scope.context.allocation.hosts


def outcome_of(result: Result) -> Outcome:
    """Of a node that made nothing."""
    outcome = Outcome("skip", reason=result.reason, cause=result.cause)
    if result.status in FAILURES:
        return outcome._replace(status="fail")
    if result.status == "cancelled":
        return outcome._replace(status="cancelled")
    return outcome


def unstarted(node: Node) -> Result:
    """The result that stands for a whole node, before anything is known of it."""
    return Result(
        id=node.id,
        phase=node.phase,
        section=node.section,
        name=node.name,
        status="cancelled",
        params=node.params,
        mpi=node.mpi,
        mpi_get=node.mpi_get,
        node=node.id,
    )
