"""Evaluating a value as far as that is possible without running or reading anything."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any, get_args

from mttpy.api import ConfigError, Entry, Funclet, Origin, Scope, Value, did_you_mean, flatten
from mttpy.api.keys import Needs
from mttpy.api.values import LIST, protect, reveal
from mttpy.config.language.evaluation import SectionScope, ValueEvaluation
from mttpy.config.language.expressions import Call, Node
from mttpy.config.language.invocation import Signature
from mttpy.config.language.library import Library
from mttpy.config.language.scope import Evaluator, IniScope
from mttpy.config.language.template import Segment

from .problem import Problem, typo_hint

UNKNOWN = "_unknown_until_run_"  # stands in a value for what only a run can tell

_MOMENTS: tuple[Needs, ...] = get_args(Needs)
_ONLY_AFTER = {
    "build": "there is no MPI install or test build",
    "job": "no test has been chosen",
    "exit": "no test or command has ended",
}


class _Unknowable(BaseException):
    """Passes through funclets, which may catch any `Exception`."""


class _TextOnlyEvaluation:
    """What a funclet gets in place of the evaluation: the document's own text, and nothing of the world."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal

    def __getattr__(self, name: str) -> Any:
        if name not in ("lookup", "expand", "loops", "looping", "warn_once"):
            raise _Unknowable
        return getattr(self._rehearsal, name)


class Rehearsal(ValueEvaluation):
    """A call that fails is noted in `problems`, and evaluation goes on, so that one pass finds them all.

    `moment` is what will be known when the value is really evaluated. If it is None, the value is not known to be
    used: then anything may be known, and a variable that its section lacks may come from elsewhere.
    """

    def __init__(self, library: Library, scope: SectionScope, moment: Needs | None, *, with_env: bool = False) -> None:
        super().__init__(library, scope)
        self.problems: list[Problem] = []
        self.read: set[tuple[str, str]] = set()
        self.undefined: list[tuple[str, Origin]] = []
        self._moment = moment
        self._with_env = with_env
        self._sources: list[str] = []
        self._doubtful = 0  # inside a quoted branch that may never be taken

    def run_call(self, segment: Segment) -> Value:
        self._sources.append(reveal(segment.source))
        try:
            call = self.library.calls[segment.source]
            if self._is_sound(call) and UNKNOWN not in segment.source:
                with contextlib.suppress(_Unknowable):
                    return self._evaluate(call)
            self._look_inside(call)
        except ConfigError as error:
            self.note(error)
        finally:
            self._sources.pop()
        self.mark_volatile()
        return protect(UNKNOWN)

    def _evaluate(self, call: Call) -> Value:
        """The outermost call may give text with unknown parts; no other call may, for its text is computed with."""
        return super().call(call.label, [value for child in call.children for value in child.spread(self)])

    def call(self, name: str, arguments: list[Value]) -> Value:
        result = super().call(name, arguments)
        if any(isinstance(item, str) and UNKNOWN in item for item in flatten([result])):
            raise _Unknowable
        return result

    def invoke(self, signature: Signature, arguments: list[Any]) -> Any:
        if signature.funclet.name == "getenv":
            return self.getenv(arguments[0])
        if signature.funclet.volatile or signature.receiver == "scope":
            raise _Unknowable
        if signature.receiver:
            return signature.funclet.function(_TextOnlyEvaluation(self), *arguments)
        return signature.funclet.function(*arguments)

    def getenv(self, name: str) -> str | None:
        """Sections change the environment, and a night's batch job has another one."""
        if not self._with_env or name not in self.scope.context.env:
            raise _Unknowable
        return self.scope.context.env[name]

    def _is_sound(self, tree: Node) -> bool:
        """Check each call's name, argument count and moment."""
        sound = True
        calls = [node for node in tree.walk() if isinstance(node, Call) and node.label[0] != LIST]
        for call in calls:
            try:
                signature = self.library.signatures.get(call.label) or self.library.signature(call.label, self.scope)
                if call.argument_count is not None:
                    signature.check_count(call.argument_count)
                self._check_moment(call.label, signature.funclet)
            except ConfigError as error:
                self.note(error, call)
                sound = False
        return sound

    def _check_moment(self, name: str, funclet: Funclet) -> None:
        if name == "executable":  # from here on there is a last command
            self._moment = None
        if self._moment and _MOMENTS.index(funclet.needs) > _MOMENTS.index(self._moment):
            section, key, _ = self.chain[0]
            place = f"[{section}] {key}" if len(self.chain) > 1 else "this key"
            raise ConfigError(f"&{name}() has no answer here: when {place} is read, {_ONLY_AFTER[funclet.needs]}")

    def _look_inside(self, tree: Node) -> None:
        """Follow whatever parts of a call can be known, and the calls that it holds in quotes."""
        for node in tree.children:
            try:
                if isinstance(node, Call) and UNKNOWN not in str([each.label for each in node.walk()]):
                    self._evaluate(node)
                    continue
            except _Unknowable:
                pass
            except ConfigError as error:
                if error.origin or not any(isinstance(each, Call) for each in list(node.walk())[1:]):
                    self.note(error, node)
            if tree.label in ("if", "mtt_switch") and isinstance(node.label, str) and "&" in node.label:
                with self._doubting():
                    self.expand(node.label)
            self._look_inside(node)

    @contextlib.contextmanager
    def _doubting(self) -> Iterator[None]:
        self._doubtful += 1
        try:
            yield
        except ConfigError as error:
            self.note(error)
        finally:
            self._doubtful -= 1

    def variable(self, name: str, raw: bool, pasting: tuple[str, ...]) -> str:
        self.read.add((self.scope.section, name.lower()))
        if name in self.scope.raw or name.lower() in self.scope.context.variables:
            return super().variable(name, raw, pasting)
        self.undefined.append((name, self._locate(f"{name}@")))
        return protect(UNKNOWN)  # a service or another section may give it at run time

    def lookup(self, section: str, key: str) -> Value:
        other = self.scope.at(section)
        self.read.add((other.section, key.lower()))
        if section not in self.library.document:
            hint = did_you_mean(section, self.library.document)
            self.note(ConfigError(f"there is no section [{section}] to read '{key}' from{hint}"), is_error=False)
        elif key not in other.raw and (hint := typo_hint(key, other.raw)):
            self.note(ConfigError(f"[{other.section}] has no key '{key}'{hint}"), is_error=False)
        return super().lookup(section, key)

    def warn_once(self, message: str) -> None:
        if message not in self.library.warned and not self._with_env:  # those rehearsals' problems are not read
            self.library.warned.add(message)
            self.problems.append(Problem(self._locate(self._sources[-1]), message, is_error=False))

    def note(self, error: ConfigError, call: Node | None = None, *, is_error: bool = True) -> None:
        if error.origin:  # it names its section and key already
            origin = error.origin
            message = error.message.removeprefix(f"[{self.scope.section}] ")
        else:
            origin = self._locate(self._sources[-1] if self._sources else "", call)
            message = f"{self.chain[-1][1]}: {error.message}"
        self.problems.append(Problem(origin, message, is_error=is_error and not self._doubtful))

    def _locate(self, source: str, call: Node | None = None) -> Origin:
        """The line of some text: in the key being read, or in one that was pasted into it."""
        _, key, origin = self.chain[-1]
        entries = self.scope.raw.entries
        own = entries.get(key, Entry("", origin))
        name = re.match(r"&\s*[\w:]+|", source)
        offset = 0
        if isinstance(call, Call):
            name = re.match(r"&\s*[\w:]+|", f"&{call.label}")
            offset = call.offset
        pasted = [entries[word] for word in re.findall(r"@!?([\w:.-]+)@", own.text.lower()) if word in entries]
        for entry in (own, *pasted):
            if (start := entry.text.find(source)) >= 0:
                return entry.origin_at(start + offset)
            if name and name[0] and (start := entry.text.find(name[0])) >= 0:
                return entry.origin_at(start)
        return origin


class StaticEvaluator(Evaluator):
    """Its scopes run nothing, not even the site's own funclets: what would need that shows as `UNKNOWN`."""

    def evaluation(self, scope: IniScope) -> ValueEvaluation:
        return Rehearsal(self, scope, None, with_env=True)

    def load_site_funclets(self, scope: Scope) -> dict[str, Funclet]:
        from .site_stubs import stubs

        return stubs(scope, self.document)
