"""Funclets that run what the INI says."""

from __future__ import annotations

import os
import re
from pathlib import Path

from mttpy.api import Command, ConfigError, Evaluation, Scope, Value, as_text, flatten, funclet, pieces

from .programs import find_program, query, run
from .queries import stable_program

_CANNOT_START = (126, 127)
# Reads the code and the outside texts from stdin. What the code itself prints is not its value, so it is dropped.
_PERL = r"""
open(my $answer, ">&", STDOUT); open(STDOUT, ">", "/dev/null");
our ($code, @outside) = split(/\0/, do { local $/; <STDIN> }, -1);
my $value = eval $code;
print $answer ref($value) eq "ARRAY" ? join("\0", "list", @$value) : defined($value) ? "text\0$value" : "";
"""
_PERL_LITERAL = r"""(?s)\$\W|#.*?(?=\n|\Z)|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""


@funclet(outside=True)
def shell(evaluation: Evaluation, *command: str) -> str:
    """A shell command's stdout, less one final newline. Its exit status and stderr are ignored.

    In `pass`, `skipped`, `when` and an analyzer's rule, one that cannot be started is an error.
    A command that is known to be a stable query runs once. Any other runs each time, and never in `mttpy plan`.
    """
    return shell_output(evaluation, "".join(command)).removesuffix("\n")


def shell_output(evaluation: Evaluation, command: str) -> str:
    context = evaluation.scope.context
    if program := stable_program(command, context.env):
        return query(context, program, "/bin/sh", "-c", command).output
    evaluation.mark_volatile()
    if context.dry:
        return f"$({command})"
    script = context.runner.command(command, context.cwd, context.env, script=True)
    ended = run(evaluation.scope, script._replace(stderr=Path(os.devnull)), command)
    if ended.code in _CANNOT_START and (context.deciding or context.strict):
        raise ConfigError(f"`{command[:200]}` cannot be started (exit status {ended.code}); `|| true` would allow that")
    return ended.output


@funclet(outside=True, volatile=True)
def executable(evaluation: Evaluation, section: str, key: str) -> str:
    """Run a key's value as a script, and give its stdout and stderr. The `cmd_` funclets then describe it."""
    context = evaluation.scope.context
    text = as_text(evaluation.lookup(section, key))
    if context.dry:
        return f"$([{section}] {key})"
    script = context.runner.command(text, context.cwd, context.env, script=True)
    evaluation.last_command = run(evaluation.scope, script, f"[{section}] {key}")
    return evaluation.last_command.output


@funclet(outside=True, volatile=True)
def perl(scope: Scope, *code: Value) -> str | list[str] | None:
    """The value of Perl code, run by `perl`: a list for an array reference, and undefined if it fails.

    Text from outside the INI reaches the code as data, never as code.
    """
    context = scope.context
    parts = [piece for value in flatten(code) for piece in pieces(value)]
    shown = " ".join("".join(text for text, _ in parts).split())
    if context.dry:
        return f"$(perl: {shown})"
    program = find_program(context, "perl")
    if program is None:
        raise ConfigError("there is no `perl` on PATH")
    command = Command(
        (program, "-e", _PERL), context.cwd, context.env, stderr=Path(os.devnull), stdin=_perl_input(parts)
    )
    kind, *values = run(scope, command, shown).output.split("\0")
    if kind == "list":
        return values
    if kind == "text":
        return "\0".join(values)
    return None


def _perl_input(parts: list[tuple[str, bool]]) -> str:
    """The code, in which each outside text is a variable, followed by those texts."""
    code = ""
    data: list[str] = []
    for text, outside in parts:
        if outside and not re.fullmatch(r"-?\d+(\.\d+)?", text):
            code += f"\0{len(data)}\0"
            data.append(text.replace("\0", ""))
        else:
            code += text.replace("\0", "")

    def open_single_quotes(literal: re.Match[str]) -> str:
        if literal[0][0] != "'" or "\0" not in literal[0]:
            return literal[0]
        return "${\\(" + re.sub("\0(\\d+)\0", r"'.$outside[\1].'", literal[0]) + ")}"

    code = re.sub(_PERL_LITERAL, open_single_quotes, code)
    return "\0".join([re.sub("\0(\\d+)\0", r"${outside[\1]}", code), *data])


@funclet("SVN::get_r_number", outside=True)
def svn_revision(evaluation: Evaluation, command: str = "svn info") -> str | None:
    """The number after `Revision:` in the command's output."""
    match = re.search(r"Revision:\s*(\d+)", shell_output(evaluation, command))
    return match[1] if match else None
