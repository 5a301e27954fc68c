"""Start one copy of the test's program, with no launcher. This is what a file without `[MPI Details]` does."""

from __future__ import annotations

from mttpy.api import Command, ConfigError, Job, Step, hookimpl, parse_words


@hookimpl
def mtt_test_run(step: Step, job: Job) -> Command:
    scope = step.scope.at(job.section)
    if not job.executable:
        raise ConfigError("a test without a program needs an [MPI Details] section", scope.origin())
    try:
        arguments = parse_words(job.argv)
    except ValueError as error:
        raise ConfigError(f"[{job.section}] argv = {job.argv[:60]!r}: {error}", scope.origin("argv")) from None
    return Command((job.executable, *arguments), step.workdir, step.env)
