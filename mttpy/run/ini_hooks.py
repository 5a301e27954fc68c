"""The INI's own hooks, such as `before_any_exec`."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from mttpy.api import Cancelled, Exit, Step, parse_duration
from mttpy.config.ini.document import Document
from mttpy.plan.values import convert, means_yes


class HookEnd(NamedTuple):
    problem: str = ""
    exit: Exit | None = None  # None if nothing was executed


def has_hook(document: Document, section: str | None, key: str) -> bool:
    return section is not None and bool(document[section].get(key, "").strip())


def run_hook(
    step: Step, document: Document, key: str, daemons: contextlib.ExitStack | None = None, timeout: float | None = None
) -> HookEnd:
    """Run a hook of the step's section. What it leaves running lives until `daemons` is closed, or ends with it."""
    scope = step.scope
    if not has_hook(document, scope.section, key):
        return HookEnd()
    text = scope.get(key).strip()
    if document[scope.section][key].lstrip().startswith("&"):
        return HookEnd("" if means_yes(text) else f"{key} is false")
    if not text:
        return HookEnd()
    # `[MTT]` gives defaults for these two.
    timing, passing = (scope if scope.has(name) else scope.at("MTT") for name in (f"{key}_timeout", f"{key}_pass"))
    if limit := timing.get(f"{key}_timeout").strip():
        timeout = convert(timing, f"{key}_timeout", limit, parse_duration)
    ended = _execute(step, key, text, daemons, timeout if timeout and timeout > 0 else None)
    passed = ended.ok
    if passing.has(f"{key}_pass") and not (ended.timed_out or ended.problem):
        passed = means_yes(passing.replace(exit=ended, log=step.log).get(f"{key}_pass"))
    return HookEnd("" if passed else f"{key}: {ended.describe()}", ended)


def _execute(step: Step, key: str, text: str, daemons: contextlib.ExitStack | None, timeout: float | None) -> Exit:
    runner = step.context.runner
    step.write(f"$ # {key}")
    with contextlib.ExitStack() as own:
        process = runner.start(runner.command(text, step.workdir, step.env)._replace(log=step.log))
        (daemons or own).callback(process.stop)
        try:
            return process.wait(timeout) or process.stop()._replace(timed_out=True)
        except Cancelled:
            process.stop()
            raise
