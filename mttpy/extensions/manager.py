"""A run's one pluggy manager.

pluggy validates, orders and wraps. Two things are mttpy's own, so each function is registered inside a thin adapter: a
module answers only where the INI names it, and each function gets its own `keys`. pluggy's `subset_hook_caller` cannot
choose here, because it lets in any module that another thread loads meanwhile.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Generator, Sequence
from contextvars import ContextVar
from types import FunctionType, MethodType
from typing import Any

import pluggy

from mttpy.api import MttError, Scope, did_you_mean, hooks

from .plugin import Implementation, Misdeclared, Plugin, PluginError
from .specs import SPECS

OnError = Callable[[Implementation, MttError], None]


class Call:
    """One call of a hook: who takes part, and what has happened in it so far.

    The `named` plugins take part, and so do the always-loaded ones; with `named_only`, just their wrappers. Keys that
    the caller does not pass are bound in `scope`. With `on_error`, a plugin that fails stops no other.
    """

    __slots__ = ("culprits", "last_answer", "named", "named_only", "on_error", "scope")

    def __init__(
        self,
        named: Collection[Plugin] = (),
        scope: Scope | None = None,
        named_only: bool = False,
        on_error: OnError | None = None,
    ) -> None:
        self.named = named
        self.scope = scope
        self.named_only = named_only
        self.on_error = on_error
        self.last_answer: Any = None
        self.culprits: dict[int, Implementation] = {}  # by the id of the exception that each raised

    def includes(self, implementation: Implementation) -> bool:
        if implementation.switched_off:
            return False
        if implementation.plugin in self.named:
            return True
        return (implementation.is_wrapper or not self.named_only) and implementation.is_always_on

    def arguments_for(self, implementation: Implementation, arguments: Sequence[Any]) -> Sequence[Any]:
        passes_on = implementation.spec.facts.passes_on
        if not passes_on and implementation.has_its_keys(arguments):
            return arguments
        values = dict(zip(implementation.parameters, arguments, strict=False))
        if self.scope and not implementation.has_its_keys(arguments):
            values["keys"] = implementation.bind(self._scope_for(implementation, self.scope))
        if passes_on in values and self.last_answer is not None:
            values[passes_on] = self.last_answer
        return list(values.values())

    def _scope_for(self, implementation: Implementation, scope: Scope) -> Scope:
        if implementation.plugin in self.named:
            return scope
        return scope.at("MTT").replace(cwd=scope.context.scratch)


class _Adapters:
    """What pluggy is given in place of a plugin."""


class Manager(pluggy.PluginManager):
    def __init__(self) -> None:
        super().__init__("mttpy")
        self.add_hookspecs(hooks)
        self._current: ContextVar[Call] = ContextVar("the call under way in this thread")

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        """Only a function can be marked. pluggy's own look at every name adds 3 ms to a run."""
        if name.startswith("__") or not isinstance(getattr(plugin, name, None), FunctionType | MethodType):
            return None
        return super().parse_hookimpl_opts(plugin, name)

    def add(self, plugin: Plugin) -> list[Implementation]:
        """Register all of a plugin's hooks, or none."""
        implementations = []
        adapters = _Adapters()
        for name in dir(plugin.module):
            if implementation := self._implementation(plugin, name):
                implementations.append(implementation)
                setattr(adapters, name, self._adapter(implementation))
        if not implementations:
            return []
        try:
            self.register(adapters, name=plugin.entry.target)
        except pluggy.PluginValidationError as error:
            if self.has_plugin(plugin.entry.target):
                self.unregister(name=plugin.entry.target)
            raise Misdeclared(f"plugin {plugin} declares a hook wrongly: {' '.join(str(error).split())}") from error
        return implementations

    def call(self, hook: str, call: Call, arguments: dict[str, Any]) -> Any:
        """Whatever a plugin raises comes out as an `MttError`, or goes to the call's `on_error`."""
        token = self._current.set(call)
        try:
            return getattr(self.hook, hook)(**arguments)
        except (Exception, SystemExit) as error:
            culprit = call.culprits.get(id(error))
            if culprit and call.on_error:
                call.on_error(culprit, _explained(error, culprit))
                return None
            if isinstance(error, MttError):
                raise
            if culprit is None:  # pluggy's own complaint, such as of a wrapper that does not yield
                raise PluginError(f"a wrapper of {hook} is wrong: {error}") from error
            raise _explained(error, culprit) from error
        finally:
            self._current.reset(token)

    def _implementation(self, plugin: Plugin, name: str) -> Implementation | None:
        options = self.parse_hookimpl_opts(plugin.module, name)
        if options is None:
            return None
        hook = options.get("specname") or name
        if hook not in SPECS:
            if options.get("optionalhook"):
                return None
            raise Misdeclared(f"plugin {plugin} implements '{hook}', which is not a hook{did_you_mean(hook, SPECS)}")
        function = getattr(plugin.module, name)
        try:
            implementation = Implementation(plugin, SPECS[hook], function, options)
        except (TypeError, KeyError, AttributeError) as error:
            raise Misdeclared(f"plugin {plugin} declares {hook} wrongly: {error}") from error
        if implementation.is_wrapper and not inspect.isgeneratorfunction(function):
            raise Misdeclared(f"plugin {plugin} declares {hook} wrongly: a wrapper must yield")
        return implementation

    def _adapter(self, implementation: Implementation) -> Callable[..., Any]:
        """`functools.wraps` lets pluggy see the function's own signature and options."""
        function = implementation.function

        def answer(*arguments: Any, **optional: Any) -> Any:
            call = self._current.get()
            if not call.includes(implementation):
                return None
            try:
                found = _checked(implementation, function(*call.arguments_for(implementation, arguments), **optional))
            except (Exception, SystemExit) as error:
                if call.on_error:
                    call.on_error(implementation, _explained(error, implementation))
                    return None
                call.culprits[id(error)] = implementation
                raise
            if found is not None:
                call.last_answer = found
            return found

        def surround(*arguments: Any, **optional: Any) -> Generator[None, Any, Any]:
            call = self._current.get()
            if not call.includes(implementation):
                return (yield)
            try:
                found = yield from function(*call.arguments_for(implementation, arguments), **optional)
                if implementation.is_old_style:  # it sets the answer on pluggy's result object
                    return None
                if implementation.spec.facts.firstresult:
                    return _checked(implementation, found)
                return [_checked(implementation, each) for each in _as_answers(implementation, found)]
            except (Exception, SystemExit) as error:
                call.culprits.setdefault(id(error), implementation)  # unless it only let another's pass
                raise

        if implementation.is_wrapper:
            return functools.wraps(function)(surround)
        return functools.wraps(function)(answer)


def _checked(implementation: Implementation, answer: Any) -> Any:
    answer = implementation.spec.settled(answer)
    if misfit := implementation.spec.misfit(answer):
        raise PluginError(f"plugin {implementation.plugin} returned {misfit}")
    return answer


def _as_answers(wrapper: Implementation, answers: Any) -> list[Any]:
    if answers is None:
        return []
    if not isinstance(answers, list):
        wrong = f"{type(answers).__name__} from its wrapper of {wrapper.spec.name}"
        raise PluginError(f"plugin {wrapper.plugin} returned {wrong}, not the list of every plugin's answers")
    return answers


def _explained(error: BaseException, culprit: Implementation) -> MttError:
    if isinstance(error, MttError):
        return error
    return PluginError(f"plugin {culprit.plugin} raised {type(error).__name__}: {error}")
