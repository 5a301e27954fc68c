"""What services, artifacts and publishing share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from mttpy.api import PASSES, Cancelled, Command, Exit, Failed, Keys, Metric, Result, Status, Step, TimedOut, key, tail

from ..analyze.logs import quoted

# What a service is stopped with when no test ran.
NO_TEST = Result(id="", phase="step", section="", name="", status="error")


class ServiceKeys(Keys):
    lifetime: Literal["test", "run"] = key(
        "`test`: started and stopped around each test. `run`: started by the first, and stopped when the run ends.",
        default="test",
    )


def failed(result: Result, reason: str, status: Status = "fail") -> Result:
    """The result with one more thing gone wrong. The first stays its reason."""
    if result.status in PASSES:
        charts = tuple(metric for metric in result.metrics if metric.time is not None)  # figures need a pass
        return result._replace(status=status, reason=reason, metrics=charts)
    return result._replace(notes=(*result.notes, reason))


def delayed(metric: Metric, seconds: float) -> Metric:
    """A point of a chart over time, moved later. Other figures stay as they are."""
    if metric.time is None:
        return metric
    return metric._replace(time=round(metric.time + seconds, 3))


def with_file(result: Result, label: str, path: Path) -> Result:
    if not path.exists():
        return result
    return result._replace(files={**result.files, label: str(path)})


def in_test_folder(step: Step, result: Result) -> Step:
    """The step in the test's `wdir`, unless that exists only inside a wrapper."""
    folder = Path(result.env.get("PWD", step.workdir))
    if not folder.is_dir():
        return step
    return step.replace(cwd=folder)


def draft_of(path: Path) -> Path:
    """A hidden name beside the path, from which one rename puts a file or tree in its place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}")


def script(step: Step, text: str) -> Command:
    """A script inside the section's wrappers, with its output in the step's log."""
    command = step.context.runner.command(text, step.workdir, step.env, script=True, strict=True)
    return step.core.wrap(step, command._replace(log=step.log, timeout=step.timeout, timestamps=step.timestamps))


def log_ending(log: Path) -> str:
    """The end of a log, to end a reason with."""
    lines = tail(log, 1000).strip().splitlines()
    if not lines:
        return ""
    return f": {quoted(lines[-1])}"


def check(ended: Exit, what: str, log: Path) -> None:
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if ended.ok:
        return
    reason = f"{what}: {ended.describe()}{log_ending(log)}"
    if ended.timed_out:
        raise TimedOut(reason, ended.code)
    raise Failed(reason, ended.code)


def run_here(step: Step, *argv: str | Path, stdin: str | None = None) -> None:
    """Run a tool on this host, whatever the section's wrappers, and keep it out of the log that analyzers read."""
    context = step.context
    ended = context.runner.run(Command(tuple(map(str, argv)), context.scratch, context.host_env, stdin=stdin))
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if not ended.ok:
        raise Failed(f"{argv[0]}: {ended.describe()}: {quoted(ended.output)}")
