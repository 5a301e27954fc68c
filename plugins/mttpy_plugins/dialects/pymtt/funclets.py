"""Funclets that translated pymtt files use."""

from __future__ import annotations

import math
import os
from pathlib import Path

from mttpy.api import (
    Built,
    ConfigError,
    Evaluation,
    Install,
    MttError,
    Outcome,
    Scope,
    Source,
    file_name,
    funclet,
    parse_lines,
)

from ...funclets.pipeline import needed_outcome
from ...funclets.programs import run
from ...specify.find import parse_list

_CANNOT_START = (126, 127)


@funclet(outside=True)
def verbatim(text: str) -> str:
    r"""The text, in which no variable, call or escape is then read. Write `@` as `\x40` between double quotes."""
    return text


@funclet(needs="exit")
def exits_as_listed(scope: Scope, listing: str) -> bool:
    """For `pass`: a test listed as `NAME` must fail, one listed as `NAME:N` must exit with N, and any other with 0."""
    test = scope.context.test
    ended = scope.context.exit
    if test is None or ended is None:
        raise ConfigError("no test has ended yet")
    statuses = {}
    for entry in parse_list(listing):
        name, _, status = entry.partition(":")
        statuses[name] = status
    by_name = statuses.get(os.path.basename(test.executable), "0")
    wanted = statuses.get(os.path.normpath(test.executable), by_name)
    if not wanted:
        return ended.code != 0
    return ended.code == int(wanted)


@funclet(volatile=True)
def succeeds(scope: Scope, command: str, folder: str) -> bool:
    """Does the shell command exit with 0 in the folder, with the section's `setenv`? One that cannot start is an error.

    `mttpy plan` does not run it.
    """
    context = scope.context
    if context.dry:
        return True
    env = dict(context.env)
    for line in parse_lines(scope.get("setenv")):
        name, _, value = line.partition(" ")
        env[name] = value
    ended = run(scope, context.runner.command(command, Path(folder), env, script=True), command)
    if ended.code in _CANNOT_START:
        raise ConfigError(f"`{command[:200]}` cannot be started in {folder} (exit status {ended.code})")
    return ended.ok


@funclet(needs="build", outside=True)
def logged(scope: Scope, section: str, field: str) -> str:
    """What pymtt's `${LOG:...}` gives for a section that this one needs.

    The field is `status`, `result`, `hash`, `stdout`, `stdout.N`, `stdout.length`, or `location`: the folder of a get's
    source, an install's prefix or a build's tests. `tree` is the copy of the source in which it was built.
    """
    outcome = needed_outcome(scope, section)
    if outcome is None or (scope.context.dry and field != "location"):
        return f"<{field} of {section}>"
    if field == "status":
        return str(int(outcome.status != "pass"))
    if field == "result":
        return str(int(outcome.status == "pass"))
    if field.startswith("stdout") and "stdout" in outcome.variables:
        return _of_output(outcome.variables["stdout"].splitlines(), field.partition(".")[2])
    if outcome.status != "pass":
        raise MttError(f"[{section}] has no {field}: its status is {outcome.status}")
    if field == "hash" and outcome.product:
        return outcome.product.info.get("commit", "")[:7]
    if field == "location":
        return str(_location(outcome, section))
    if field == "tree":
        return str(_tree(scope, outcome, section))
    raise ConfigError(f"[{section}] has no field '{field}'")


def _of_output(lines: list[str], part: str) -> str:
    if not part:
        import json

        return json.dumps(lines)
    if not part.isdecimal():
        return str(len(lines))
    if int(part) >= len(lines):
        raise MttError(f"there is no line {part} in {len(lines)} line(s) of output, which count from 0")
    return lines[int(part)]


def _location(outcome: Outcome, section: str) -> Path:
    product = outcome.product
    folder = None
    if isinstance(product, Source):
        folder = product.path or product.prefix
    elif isinstance(product, Install):
        folder = product.prefix
    elif isinstance(product, Built):
        folder = product.root
    if folder is None:
        raise MttError(f"[{section}] has no folder")
    return folder


def _tree(scope: Scope, outcome: Outcome, section: str) -> Path:
    """A build's folder holds one copy, named after its source; an install has it under `src`."""
    assert outcome.workdir
    sources = [each.product.path for each in scope.context.needed.values() if isinstance(each.product, Source)]
    names = [*(file_name(path.name) for path in sources if path), "tree"]
    parent = outcome.workdir / "src" if isinstance(outcome.product, Install) else outcome.workdir
    for name in names:
        if (parent / name).is_dir():
            return parent / name
    raise MttError(f"the folder in which [{section}] was built is gone; with --fast-scratch it is not kept")


@funclet(outside=True)
def within_single_quotes(text: str) -> str:
    """The text as a shell must find it between single quotes."""
    return text.replace("'", "'\\''")


@funclet(outside=True, volatile=True)
def idle_nodes_first(
    evaluation: Evaluation, nodes: str, share: str, command: str, name_column: int, state_column: int, idle: str
) -> str:
    """A share, such as `1/2`, of the nodes, between commas. The command lists each node's state; idle ones come first.

    Without `nodes`, all that the command lists count.
    """
    from fractions import Fraction

    from ...funclets.commands import shell_output
    from ...schedulers.host_sources import expand_hostlist

    if evaluation.scope.context.dry:
        return f"<nodes of `{command}`>"
    rows = [line.split() for line in shell_output(evaluation, command).splitlines()]
    states = {row[name_column]: row[state_column] for row in rows if len(row) > max(name_column, state_column)}
    names = expand_hostlist(nodes) or list(states)
    try:
        count = math.ceil(len(names) * Fraction(share))
    except (ValueError, ZeroDivisionError):
        raise ConfigError(f"expected a share such as 0.5 or 1/2, not {share!r}") from None
    if not states or count <= 0:
        raise MttError(f"`{command}` lists no nodes, or the share {share} leaves none")
    if count < len(names):
        names.sort(key=lambda name: states.get(name) != idle)
    return ",".join(names[:count])
