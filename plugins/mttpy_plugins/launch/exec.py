"""Launch with a command of your own. This is the launcher of a section that has no `module`."""

from __future__ import annotations

import os

from mttpy.api import Command, ConfigError, Job, Keys, Script, Step, hookimpl, key

from ..schedulers.flux.plugin import FLUX_RUN
from .programs import LIKE_MPIRUN, SRUN

_LAUNCHERS = [name for each in (*LIKE_MPIRUN, SRUN, FLUX_RUN) for name in each.programs]


class ExecKeys(Keys):
    exec: Script = key(
        "The command that launches a test. Each `@key@` is pasted in as raw text.", default="", paste=True
    )


@hookimpl
def mtt_test_run(step: Step, keys: ExecKeys, job: Job) -> Command:
    text = keys.exec.strip()
    if not text:
        raise ConfigError("exec is empty", step.scope.origin("exec"))
    context = step.scope.context
    if job.executable == f"./{text.split()[0]}":  # as it was listed, it would be looked for on PATH
        text = f"./{text}"
    program = os.path.basename(job.executable) or job.name
    return context.runner.command(text, context.cwd, context.env, judged_by=(program, *_LAUNCHERS))
