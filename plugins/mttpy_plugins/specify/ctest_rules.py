"""What CTest's properties mean for a test's verdict and environment."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mttpy.api import Findings, Result, Step, one_line

from ..analyze.logs import CUT, was_cut

_TOKEN = re.compile(r"\[(\^?)(\]?[^]]*)\]|\\?.", re.DOTALL)
_OPERATORS = {"^": r"\A", "$": r"\Z", **{operator: operator for operator in ".*+?|()"}}
_TIMESTAMP = re.compile(r"^\S+Z ", re.MULTILINE)
_SEPARATORS = {"string": "", "path_list": ":", "cmake_list": ";"}


class Rules(NamedTuple):
    """Patterns are by their text in the project."""

    required: Mapping[str, re.Pattern[str]]  # one must match, and the exit status then does not count
    forbidden: Mapping[str, re.Pattern[str]]
    skipping: Mapping[str, re.Pattern[str]]
    skip_code: int | None
    will_fail: bool

    @classmethod
    def of(cls, properties: Mapping[str, Any]) -> Rules:
        def patterns(name: str) -> dict[str, re.Pattern[str]]:
            return {text: python_pattern(text) for text in properties.get(name, ())}

        return cls(
            required=patterns("PASS_REGULAR_EXPRESSION"),
            forbidden=patterns("FAIL_REGULAR_EXPRESSION"),
            skipping=patterns("SKIP_REGULAR_EXPRESSION"),
            skip_code=properties.get("SKIP_RETURN_CODE"),
            will_fail=properties.get("WILL_FAIL", False),
        )

    def judge(self, step: Step, result: Result) -> Findings:
        if result.exit_code is None:  # no property excuses a signal
            return Findings()
        if step.scope.has("pass"):  # the INI's own rule has decided
            return Findings()
        if result.exit_code == self.skip_code:
            return Findings("skip", f"exit status {self.skip_code} is its SKIP_RETURN_CODE")
        output = ""
        if self.required or self.forbidden or self.skipping:
            if was_cut(step):
                return CUT
            output = _output(step, result)
        if line := _matching_line(self.skipping, output):
            return Findings("skip", f"SKIP_REGULAR_EXPRESSION matches: {line}")
        failure = self._failure(result, output)
        if not self.will_fail:
            return failure or Findings("pass")
        if failure:
            return Findings("pass")
        return Findings("fail", "it passed, but has WILL_FAIL", cause="exit_status")

    def _failure(self, result: Result, output: str) -> Findings | None:
        if line := _matching_line(self.forbidden, output):
            return Findings("fail", f"FAIL_REGULAR_EXPRESSION matches: {line}")
        if self.required and not _matching_line(self.required, output):
            wanted = one_line("`, `".join(self.required), 200)
            return Findings("fail", f"no match for PASS_REGULAR_EXPRESSION `{wanted}`; exit status {result.exit_code}")
        if result.exit_code and not self.required:
            return Findings("fail", f"exit status {result.exit_code}", cause="exit_status")
        return None


def judge_ctest(step: Step, result: Result) -> Findings:
    """Of a launch of ctest itself, for one test."""
    said = re.findall(r"^1/1 Test +#\d+: .*\*\*\*(Skipped|Not Run)", _output(step, result), re.MULTILINE)
    if said == ["Skipped"]:
        return Findings("skip", "ctest skipped it")
    if said:
        return Findings("error", "ctest did not run it: it may not have been built")
    return Findings()


def python_pattern(text: str) -> re.Pattern[str]:
    """In CMake's expressions `\\d` is a `d`, braces are ordinary, and `^`, `$` and `.` know nothing of lines."""
    try:
        return re.compile(_TOKEN.sub(_python_token, text), re.DOTALL)
    except re.error as error:
        raise ValueError(f"its regular expression `{text}` is not valid: {error.msg}") from None


def _python_token(token: re.Match[str]) -> str:
    negation, members = token.groups()
    if members is not None:
        return f"[{negation}{'-'.join(map(re.escape, members.split('-')))}]"
    return _OPERATORS.get(token[0]) or re.escape(token[0][-1])


def _output(step: Step, result: Result) -> str:
    """As ctest sees it: both streams, with a plain end to each line."""
    output = ""
    for log in filter(None, (result.log, result.files.get("stderr"))):
        output += Path(log).read_bytes().decode(errors="replace").replace("\r\n", "\n")
        if output and not output.endswith("\n"):
            output += "\n"
    if step.timestamps:
        return _TIMESTAMP.sub("", output)
    return output


def _matching_line(patterns: Mapping[str, re.Pattern[str]], output: str) -> str:
    """Where the first match ends, in quotes; empty if there is none."""
    for pattern in patterns.values():
        if match := pattern.search(output):
            start = output.rfind("\n", 0, max(0, match.end() - 1)) + 1
            line = output[start:].partition("\n")[0]
            return f"`{one_line(line, 200)}`"
    return ""


def environment(properties: Mapping[str, Any], inherited: Mapping[str, str]) -> dict[str, str | None]:
    """The variables that the test changes. None unsets one."""
    plain: dict[str, str | None] = {}
    for setting in properties.get("ENVIRONMENT", ()):
        name, equals, value = setting.partition("=")
        if name:
            plain[name] = value if equals else None
    return plain | _modified(properties.get("ENVIRONMENT_MODIFICATION", ()), {**inherited, **plain})


def _modified(modifications: Sequence[str], before: Mapping[str, str | None]) -> dict[str, str | None]:
    changes: dict[str, str | None] = {}
    for modification in modifications:
        name, _, action = modification.partition("=")
        operation, colon, value = action.partition(":")
        kind, _, side = operation.rpartition("_")
        if colon and operation == "reset":
            changes.pop(name, None)
        elif colon and operation == "unset":
            changes[name] = None
        elif colon and operation == "set":
            changes[name] = value
        elif colon and kind in _SEPARATORS and side in ("append", "prepend"):
            parts = [value]
            if current := changes.get(name, before.get(name)):
                parts.insert(0 if side == "append" else 1, current)
            changes[name] = _SEPARATORS[kind].join(parts)
        else:
            raise ValueError(f"its ENVIRONMENT_MODIFICATION `{modification}` has no known operation")
    return changes
