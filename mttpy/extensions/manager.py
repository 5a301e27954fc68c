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

_PROPERTIES = (property, functools.cached_property)
_FUNCTIONS = (FunctionType, MethodType)

OnError = Callable[[Implementation, MttError], None]


class Call:
    """One call of a hook: who takes part, and what has happened in it so far.

    The `named` plugins take part, and so do the always-loaded ones; with `named_only`, just their wrappers. Keys that
    the caller does not pass are bound in `scope`. With `on_error`, a plugin that fails stops no other.
    """

    __slots__ = ("culprits", "last_answer", "last_wrapper", "named", "named_only", "on_error", "scope")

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
        self.last_wrapper: Implementation | None = None  # the last to end
        self.culprits: dict[int, Implementation] = {}  # by the id of the exception that each raised

    def includes(self, implementation: Implementation) -> bool:
        if implementation.switched_off:
            return False
        if implementation.plugin in self.named:
            return True
        return (implementation.is_wrapper or not self.named_only) and implementation.is_always_on

    def run(self, implementation: Implementation, arguments: Sequence[Any], optional: dict[str, Any]) -> Any:
        """Call its function with what pluggy passed, but with keys of its own and the answer that is passed on."""
        passes_on = implementation.spec.facts.passes_on
        has_its_keys = implementation.keys is None or implementation.keys in map(type, arguments)
        if has_its_keys and not passes_on:
            return implementation.function(*arguments, **optional)
        values = dict(zip(implementation.required, arguments, strict=False), **optional)
        if self.scope and implementation.keys and not isinstance(values.get("keys"), implementation.keys):
            values["keys"] = implementation.bind(self._scope_for(implementation, self.scope))
        if passes_on in values and self.last_answer is not None:
            values[passes_on] = self.last_answer
        required = [values.pop(name) for name in implementation.required]
        return implementation.function(*required, **values)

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
        """Only a marked function is handed on. pluggy's own look at every name adds 3 ms to a run."""
        if name.startswith("__") or isinstance(getattr(type(plugin), name, None), _PROPERTIES):
            return None
        found = getattr(plugin, name, None)
        if not isinstance(found, _FUNCTIONS) or not hasattr(found, f"{self.project_name}_impl"):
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
            answer = getattr(self.hook, hook)(**arguments)
            if call.last_wrapper and call.last_wrapper.is_old_style:  # it set the answer on pluggy's result object
                return _checked_for_wrapper(call.last_wrapper, answer)
            return answer
        except (Exception, SystemExit) as error:
            # What no function raised is pluggy's own complaint, such as of a wrapper that does not yield.
            culprit = call.culprits.get(id(error), call.last_wrapper)
            if culprit and call.on_error:
                call.on_error(culprit, _explained(error, culprit))
                return None
            if culprit is None or isinstance(error, MttError):
                raise
            raise _explained(error, culprit) from error
        finally:
            self._current.reset(token)

    def _implementation(self, plugin: Plugin, name: str) -> Implementation | None:
        options = self.parse_hookimpl_opts(plugin.module, name)
        if options is None:
            return None
        hook = options.get("specname") or name
        function = getattr(plugin.module, name)
        if hook not in SPECS:
            is_borrowed = function.__name__ in SPECS and not hook.startswith("mtt_")  # another's, imported to be called
            if is_borrowed or options.get("optionalhook"):
                return None
            raise Misdeclared(f"plugin {plugin} implements '{hook}', which is not a hook{did_you_mean(hook, SPECS)}")
        if plugin.is_site_file and SPECS[hook].facts.before_ini:
            raise Misdeclared(f"plugin {plugin} implements {hook}, which only an installed package can")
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
                found = _checked(implementation, call.run(implementation, arguments, optional))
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
                found = yield from call.run(implementation, arguments, optional)
                if implementation.is_old_style:
                    return None
                return _checked_for_wrapper(implementation, found)
            except (Exception, SystemExit) as error:
                call.culprits.setdefault(id(error), implementation)  # unless it only let another's pass
                raise
            finally:
                call.last_wrapper = implementation

        if implementation.is_wrapper:
            return functools.wraps(function)(surround)
        return functools.wraps(function)(answer)


def _checked(implementation: Implementation, answer: Any) -> Any:
    answer = implementation.spec.settled(answer)
    if misfit := implementation.spec.misfit(answer):
        raise PluginError(f"plugin {implementation.plugin} returned {misfit}")
    return answer


def _checked_for_wrapper(wrapper: Implementation, answers: Any) -> Any:
    if wrapper.spec.facts.firstresult:
        return _checked(wrapper, answers)
    if answers is None:
        return []
    if not isinstance(answers, list):
        wrong = f"{type(answers).__name__} from its wrapper of {wrapper.spec.name}"
        raise PluginError(f"plugin {wrapper.plugin} returned {wrong}, not the list of every plugin's answers")
    return [_checked(wrapper, each) for each in answers]


def _explained(error: BaseException, culprit: Implementation) -> MttError:
    if isinstance(error, MttError):
        return error
    return PluginError(f"plugin {culprit.plugin} raised {type(error).__name__}: {error}")
