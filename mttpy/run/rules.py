"""A section's `pass` and `skipped`."""

from __future__ import annotations

import re

from mttpy.api import Exit, Scope, Section
from mttpy.config.conditions import means_yes
from mttpy.plan.values import check_condition

_CALL = re.compile(r"&\s*([\w:]+)")
_OF_THE_EXIT_ALONE = re.compile(r"and|or|eq|ne|test_exit_status|(test|cmd)_w(ifexited|exitstatus|ifsignaled|termsig)")


class Rule:
    """Most ask only how the test ended. Their answers are kept, which saves 4% of a trivial test's time."""

    def __init__(self, section: Section, key: str) -> None:
        check_condition(section, key)
        self.key = key
        text = section[key]
        self._is_of_the_exit = not re.search("[@$]", text) and all(
            map(_OF_THE_EXIT_ALONE.fullmatch, _CALL.findall(text))
        )
        self._answers: dict[tuple[int | None, int | None], bool] = {}

    def holds(self, scope: Scope, ended: Exit) -> bool:
        if not self._is_of_the_exit:
            return self._evaluate(scope, ended)
        ending = (ended.code, ended.signal)
        if ending not in self._answers:
            self._answers[ending] = self._evaluate(scope, ended)
        return self._answers[ending]

    def _evaluate(self, scope: Scope, ended: Exit) -> bool:
        scope = scope.replace(deciding=True)
        if not means_yes(scope.get(self.key)):
            return False
        if ended.signal is None:
            return True
        # A signal leaves the exit status at 0, which would make `&eq(&test_wexitstatus(), 0)` pass a crash. So the rule
        # must also hold for the status that a shell gives that signal.
        return means_yes(scope.replace(exit=ended._replace(code=128 + ended.signal)).get(self.key))
