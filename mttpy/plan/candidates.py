"""What `-k` can ask about a section's launches."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial

from mttpy.api import MttError, Scope, Test

from .graph import Node
from .jobs import JobPlan, Launch
from .keyword import Candidate, keyword_matcher
from .values import own_key


def launch_matcher(expression: str) -> Callable[[Node, JobPlan, Launch], bool]:
    matches = keyword_matcher(expression)
    return lambda node, plan, launch: matches(_candidate(node, plan, launch))


def _candidate(node: Node, plan: JobPlan, launch: Launch) -> Candidate:
    job = launch.job
    axes = {
        "name": job.name,
        "section": job.section,
        "mpi": " ".join(dict.fromkeys((node.mpi_get, node.mpi))).strip(),
        "np": str(job.np),
        "argv": job.argv,
        **job.params,
    }
    return Candidate(
        id=job.id,
        axes=axes,
        value_of=partial(_value_of, node, plan, launch),
        launcher_text=partial(_launcher_text, plan, launch),
    )


def _value_of(node: Node, plan: JobPlan, launch: Launch, name: str) -> str | None:
    """The name of an input, or the one value of a key of the run section or of its launcher."""
    if name in node.inputs:
        return node.inputs[name].name
    scope = _scope_of(plan, launch)
    for section, key in ((node.section, own_key(scope, launch.case.key_prefix, name)), (plan.launcher.section, name)):
        with contextlib.suppress(MttError):  # it has several values, or none before the test has run
            if scope.at(section).has(key):
                return scope.at(section).get(key).strip()
    return None


def _launcher_text(plan: JobPlan, launch: Launch) -> str:
    if plan.is_step or launch.job.direct:
        return ""
    if launch.variant.texts:
        return " ".join(launch.variant.texts)
    return " ".join(plan.launcher.refreshed(_scope_of(plan, launch).at(plan.launcher.section), launch.variant).texts)


def _scope_of(plan: JobPlan, launch: Launch) -> Scope:
    job = launch.job
    return plan.scope.replace(dry=True, test=Test(job.executable, launch.case.key_prefix, np=job.np, argv=job.argv))
