"""Every status, and its cause, is decided here.

A test that was launched goes through `Judge.by_exit`, `Judge.by_output`, `by_sanitizer`, `Judge.by_launcher`,
`by_fixture`, `Judge.by_expectation` and `by_earlier_tries`, in that order. Whatever raises instead, in a test or in any
other work, goes through `by_error`.
"""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from mttpy.api import (
    EMPTY,
    FAILURES,
    PASSES,
    Cancelled,
    ConfigError,
    Exit,
    Failed,
    Findings,
    MttError,
    Result,
    ResultCause,
    Scope,
    Skip,
    Status,
    Step,
    Subtest,
    TimedOut,
    digest,
    human_duration,
    one_line,
)
from mttpy.config.conditions import means_yes
from mttpy.extensions.plugin import PluginError
from mttpy.extensions.registry import Module, Registry
from mttpy.plan.baseline import read_baseline
from mttpy.plan.jobs import JobPlan, Launch
from mttpy.plan.keys import MttKeys
from mttpy.plan.project import Project
from mttpy.plan.values import own_key

from .launchers import Launchers
from .limits import Limits
from .rules import Rule

SKIP_EXIT_CODE = 77
RESTARTS_INFO = "time_limit_restarts"  # of a test that timed out: how often its output had started the limit again

# How the test's launch ends if it cannot start a stand-in either.
Trial = Callable[[], Exit | None]
# An analyzer, or a `Case`'s judge.
Reader = Callable[[Step, Result], Findings | None]


class NotWanted(Skip):
    """The INI itself says that it should not run this time."""


class Blocked(Skip):
    """Something that it needs did not pass, or is not there."""


class AlreadyRun(Skip):
    """With --only-new: it has run with the same inputs."""


class NothingRan(MttError):
    """The run tested nothing."""


class WrongMpi(MttError):
    """Its program is linked to another MPI than the one under test."""


# The first that fits counts. Any other exception means `error` and `cannot_run`.
_BY_EXCEPTION: Sequence[tuple[type[MttError], Status, ResultCause]] = (
    (TimedOut, "timeout", "time_limit"),
    (Failed, "fail", "plugin"),
    (NotWanted, "skip", "not_wanted"),
    (Blocked, "skip", "dependency"),
    (AlreadyRun, "skip", "already_run"),
    (Skip, "skip", "not_applicable"),
    (NothingRan, "error", "no_tests"),
    (WrongMpi, "error", "wrong_mpi"),
    (ConfigError, "error", "config"),
)
# For a status that a plugin gave; any other failure has the cause that the caller names.
_BY_STATUS: Mapping[Status, ResultCause] = {"skip": "not_applicable", "cancelled": "stopped", "timeout": "time_limit"}


class Judged(NamedTuple):
    result: Result
    subresults: Sequence[Result] = ()


class Judge:
    """The rules of one section."""

    def __init__(self, project: Project, settings: MttKeys, plan: JobPlan, limits: Limits) -> None:
        self.launchers = Launchers(project.hooks.launchers())
        self._project = project
        self._settings = settings
        self._plan = plan
        self._limits = limits
        self._section = project.document[plan.scope.section]
        self._features = project.registry.features(plan.scope, "mtt_test_analyze")
        self._baseline = read_baseline(plan.scope, project.document.path)
        self._rules: dict[tuple[str, str], Rule | None] = {}

    def by_exit(self, step: Step, launch: Launch, result: Result, limit: float | None) -> Result:
        """`skipped` comes first, then the time limit, then `pass`. `limit` is the time that the command was given."""
        ended = step.context.exit
        assert ended is not None
        if ended.cancelled:
            return _cancelled(result, self._limits, "")
        if ended.problem:
            return _decided(result, "error", "cannot_run", ended.describe())
        if self._is_skipped(step.scope, launch, ended):
            return _decided(result, "skip", "not_applicable", ended.describe())
        if launch.job.must_time_out:
            if not ended.timed_out:
                return _decided(result, "fail", "exit_status", f"it must time out, but ended: {ended.describe()}")
            if limit == launch.job.timeout:  # else `section_timeout` ended it early
                return _decided(result, "pass", "", "")
        if ended.timed_out:
            reason = self._timeout_reason(step.scope, launch, limit)
            restart = launch.case.restart
            if restart and restart.seconds and RESTARTS_INFO in result.info:
                reason = f"timed out {restart.seconds:g} s after a line of its output, as its suite says"
            if launch.keys.treat_timeouts_as_fail:
                return _decided(result, "fail", "time_limit", reason)
            return _decided(result, "timeout", "time_limit", reason)
        if self._has_passed(step.scope, launch, ended):
            return _decided(result, "pass", "", "")
        if ended.signal is not None:
            return _decided(result, "fail", "signal", ended.describe())
        reason = ended.describe()
        if ended.code == 0 and not launch.case.must_fail and (rule := self._rule(launch, "pass")):
            reason += f", but {_where(step.scope, rule.key)} is false"
        return _decided(result, "fail", "exit_status", reason)

    def by_output(self, step: Step, launch: Launch, result: Result) -> Judged:
        """What the analyzers read in the log of a test that passed or failed."""
        analyzers = self.analyzers(launch)
        judge = None if launch.job.must_time_out else launch.case.judge  # it would take the end for a failure
        if not (analyzers or judge) or result.status not in ("pass", "fail") or result.cause == "time_limit":
            return Judged(result)
        if launch.job.must_time_out and result.status == "fail":  # no output makes up for ending
            return Judged(result)
        result, subtests = _analyzed(step, result, analyzers, judge)
        subresults = [self._expected(each, "") for each in _subresults(result, subtests, step)]
        result = _summed_up(result, subresults)
        return Judged(result, subresults)

    def by_launcher(self, step: Step, launch: Launch, result: Result, trial: Trial | None) -> Result:
        """A test whose ranks never started is an `error`, whatever its rules made of the launcher's exit status."""
        if result.status in ("cancelled", "error"):
            return result
        refusal = self._refusal(step, launch, result, trial)
        is_in_doubt = refusal or (trial and result.status == "fail")  # some mpiruns give up without a word
        if is_in_doubt and (evidence := self.launchers.exhaustion(step)):
            self._limits.allocation_exhausted(evidence)
            return _cancelled(result, self._limits, "")
        if not refusal:
            return result
        if result.status == "timeout":  # it waited for resources until it was ended
            return _decided(result, "timeout", "launch_refused", f"{result.reason}; not launched: {refusal}")
        return _decided(result, "error", "launch_refused", f"not launched: {refusal}")

    def by_expectation(self, launch: Launch, result: Result) -> Result:
        """A known failure becomes `xfail`, or `xpass` if it passes. An `error` stays: the test did not run."""
        if result.cause == "launch_refused":
            return result
        return self._expected(result, launch.keys.xfail)

    def by_sanitizer(self, step: Step, launch: Launch, result: Result) -> Result:
        """A report fails the test. It is only noted if the test timed out, or passed by failing as it is meant to."""
        ended = step.context.exit
        if ended is None or not ended.report:
            return result
        from .sanitizer_reports import summary

        reason = summary(step.context.runner.redact(ended.report))
        is_meant_to_fail = result.status == "pass" and self._passed_by_failing(step, launch, result, ended)
        if launch.keys.ignore_sanitizers or is_meant_to_fail or result.status not in ("pass", "fail", "skip"):
            step.notes.append(reason)
            return result
        return _decided(result, "fail", "sanitizer", reason)

    def analyzers(self, launch: Launch) -> Sequence[Module]:
        return _analyzer_chain(self._plan.analyzer(launch.keys), self._features)

    def has_rules_of_the_ini(self, launch: Launch) -> bool:
        return bool(self.analyzers(launch) or self._rule(launch, "pass") or self._rule(launch, "skipped"))

    def _refusal(self, step: Step, launch: Launch, result: Result, trial: Trial | None) -> str:
        """Why the ranks did not start; empty if nothing shows it."""
        if result.exit_code == 0:
            # A script may have dropped its launcher's status, and usage is no error. But the words may be another's.
            if trial and (refusal := self.launchers.refusal(step, result)) and trial():
                return refusal
            return ""
        if self._plan.is_step and not trial:
            return ""
        if refusal := self.launchers.refusal(step, result):
            return refusal
        if result.status in ("pass", "skip") and (failure := self.launchers.init_failure(step, result)):
            return failure  # a test that must fail has not failed for its own reason
        if not trial or result.cause == "time_limit" or self.by_expectation(launch, result).status in FAILURES:
            return ""
        ended = trial()
        if ended and (ended.code, ended.signal) == (result.exit_code, result.signal):
            said = one_line(ended.output.strip("-\n "), 200) or "no message"
            return f"the same launch cannot start a trivial program either ({ended.describe()}): {said}"
        return ""

    def _is_skipped(self, scope: Scope, launch: Launch, ended: Exit) -> bool:
        if rule := self._rule(launch, "skipped"):
            return rule.holds(scope, ended)
        return ended.code == SKIP_EXIT_CODE and not self._plan.is_step and not launch.case.judge

    def _has_passed(self, scope: Scope, launch: Launch, ended: Exit) -> bool:
        if launch.case.must_fail:
            return bool(ended.code)
        if rule := self._rule(launch, "pass"):
            return rule.holds(scope, ended)
        return ended.code == 0

    def _passed_by_failing(self, step: Step, launch: Launch, result: Result, ended: Exit) -> bool:
        """Would it have failed with the status 0? A rule that ignores the status asks for no failure."""
        if ended.code == 0 or ended.timed_out:
            return False
        healthy = ended._replace(code=0, signal=None)
        if not self._has_passed(step.scope.replace(exit=healthy), launch, healthy):
            return True
        if not launch.case.judge:
            return False
        return launch.case.judge(step, _as_printed(step, result._replace(exit_code=0, signal=None))).status == "fail"

    def _rule(self, launch: Launch, name: str) -> Rule | None:
        """The test's `pass` or `skipped`; None if it has the default."""
        prefix = launch.case.key_prefix
        if (prefix, name) not in self._rules:
            key = own_key(self._plan.scope, prefix, name)
            self._rules[prefix, name] = Rule(self._section, key) if self._section.get(key, "").strip() else None
        return self._rules[prefix, name]

    def _timeout_reason(self, scope: Scope, launch: Launch, limit: float | None) -> str:
        key = own_key(scope, launch.case.key_prefix, "timeout")
        if limit != launch.job.timeout:
            key = "section_timeout"
        elif self._settings.per_test_timeout_global_override is not None and not self._plan.is_step:
            scope = scope.at("MTT")
            key = "per_test_timeout_global_override"
        source = _where(scope, key) if scope.has(key) else "the default timeout"
        if "timeout" in launch.case.settings and key.rpartition(":")[2] == "timeout":
            source = "its suite's limit"
        if launch.keys.run_under and key != "section_timeout":
            source += f", times {launch.keys.run_under_slowdown:g} for run_under"
        seconds = limit or 0
        if seconds < 120:
            return f"timed out after {seconds:.3g} s ({source})"
        return f"timed out after {human_duration(seconds)} ({source})"

    def _expected(self, result: Result, xfail: str) -> Result:
        if xfail and means_yes(xfail):
            state = "FAIL"
            why = xfail
        else:
            state = self._state_in_baseline(result)
            why = f"{state} in the baseline"
        if state != "PASS" and result.status in ("fail", "timeout"):
            if result.reason:
                why += f" ({result.reason})"
            return _decided(result, "xfail", result.cause, why)
        if state == "FAIL" and result.status == "pass":
            return _decided(result, "xpass", "", f"expected to fail: {why}")
        return result

    def _state_in_baseline(self, result: Result) -> str:
        if self._baseline:
            for name in (result.id, result.label, result.full_name, result.label_in_class, result.name):
                if name in self._baseline:
                    return self._baseline[name]
        return "PASS"


def by_case(whole: Result, case: Subtest) -> Result:
    """One of the cases that shared a launch. The one that did not end has the launch's verdict."""
    if case.status == "cancelled" and whole.status == "pass":
        return _decided(whole, "fail", "exit_status", "the program ended before the case did: exit status 0")
    if case.status == "cancelled":
        return whole
    whole = whole._replace(exit_code=int(case.status in FAILURES), signal=None)
    return _decided(whole, case.status, _cause_of(case.status, "output"), case.reason)


def by_company(whole: Result, count: int) -> Result:
    """Of a launch that failed, though none of its cases does alone."""
    return whole._replace(
        reason=f"it passes alone, but not as the last of {count} cases in one process: {whole.reason}"
    )


def by_fixture(inner: Result, returned: Result) -> Result:
    """A plugin that surrounds a test may change its status, and need not know of causes."""
    if returned.status == inner.status or returned.cause != inner.cause:
        return returned
    return returned._replace(cause=_cause_of(returned.status, "plugin"))


def by_earlier_tries(result: Result, last_try: Result | None, try_number: int) -> Result:
    """A pass after a failure is `flaky`. `result` may be a sub-result."""
    if last_try and last_try.status in FAILURES and result.status == "pass":
        reason = f"passed on try {try_number}; before: {last_try.reason}"
        return _decided(result, "flaky", "", reason)
    return result


def by_slowdown(result: Result, slowdown: str) -> Result:
    """A benchmark that a gate has found to be slower than on the base."""
    return _decided(result, "fail", "performance", f"regression: {slowdown}")


def failure_stands(retry: Result) -> bool:
    """Is the last try's result the final one, because the retry did not take place?"""
    return retry.status in ("cancelled", "skip")


def without_doubtful_figures(result: Result) -> Result:
    """A failed test's figures must not enter the history, unless they are why it failed. Its charts over time may."""
    if result.status in PASSES or result.cause == "performance" or not result.metrics:
        return result
    return result._replace(metrics=tuple(metric for metric in result.metrics if metric.time is not None))


def by_service_output(step: Step, result: Result, analyzer: Module | None, registry: Registry) -> Result:
    """What the analyzers of a service's section read in its log."""
    analyzers = _analyzer_chain(analyzer, registry.features(step.scope, "mtt_test_analyze"))
    return without_doubtful_figures(_summed_up(*_analyzed(step, result, analyzers)))


def by_success(result: Result) -> Result:
    """A get, install or build whose module returned its product."""
    return _decided(result, "pass", "", "")._replace(exit_code=0)


def by_error(result: Result, error: Exception, step: Step, limits: Limits) -> Result:
    """A failure's reason goes to the log too, and so does the traceback of a bug in mttpy or in a plugin."""
    if isinstance(error, Cancelled):
        return _cancelled(result, limits, str(error))
    result = _decided(result, "error", "cannot_run", describe(error))
    for kind, status, cause in _BY_EXCEPTION:
        if isinstance(error, kind):
            result = result._replace(status=status, cause=cause)
            break
    if result.status == "skip":
        return result
    if isinstance(error, Failed):
        result = result._replace(exit_code=error.exit_code)
    with contextlib.suppress(OSError):
        if isinstance(error, PluginError) or not isinstance(error, MttError | OSError):
            import traceback

            step.write("".join(traceback.format_exception(error.__cause__ or error)), end="")
        step.write(f"mttpy: {result.reason}")
    return result._replace(log=str(step.log))


def describe(error: BaseException) -> str:
    if isinstance(error, MttError | OSError):
        return str(error)
    return f"mttpy raised {type(error).__name__}: {error}"


def _decided(result: Result, status: Status, cause: ResultCause, reason: str) -> Result:
    return result._replace(status=status, cause=cause, reason=reason)


def _cancelled(result: Result, limits: Limits, reason: str) -> Result:
    return _decided(result, "cancelled", limits.stop_cause, limits.stop.reason or reason)


def _cause_of(status: Status, failure: ResultCause) -> ResultCause:
    if status in PASSES:
        return ""
    return _BY_STATUS.get(status, failure)


def _where(scope: Scope, key: str) -> str:
    origin = scope.origin(key)
    if origin.line:
        return f"{key} at {origin}"
    return f"the {origin}"


def _analyzer_chain(named: Module | None, features: Sequence[Module]) -> Sequence[Module]:
    """The section's `analyze_module` comes first, so that features such as `perf_reference` see its figures."""
    if named is None:
        return features
    return [named, *features]


def _analyzed(
    step: Step, result: Result, analyzers: Sequence[Module], judge: Reader | None = None
) -> tuple[Result, list[Subtest]]:
    """An analyzer's status replaces that of the exit status, but never another analyzer's failure."""
    subtests: list[Subtest] = []
    failed = False
    readers: list[Reader] = [partial(_analyze, analyzer) for analyzer in analyzers]
    if judge:
        readers.insert(0, judge)
    for reader in readers:
        findings = reader(step, _as_printed(step, result))
        if findings is None:
            continue
        findings = _with_finite_figures(findings)
        subtests += findings.subtests
        result = result._replace(metrics=(*result.metrics, *findings.metrics))
        if findings.status and not failed:
            result = _decided(result, findings.status, _cause_of(findings.status, findings.cause), findings.reason)
            failed = findings.status in FAILURES
    return result, subtests


def _analyze(analyzer: Module, step: Step, result: Result) -> Findings | None:
    prefix = step.context.test.key_prefix if step.context.test else ""
    findings: Findings | None = analyzer(step=step, keys=analyzer.bind(step.scope, prefix), result=result)
    return findings


def _with_finite_figures(findings: Findings) -> Findings:
    """The journal stores no others, so they must not go unnoticed."""
    for metric in findings.metrics:
        if not math.isfinite(metric.value) and findings.status not in FAILURES:
            return findings._replace(status="fail", reason=f"impossible figure: {metric.name} is {metric.value}")
    return findings


def _as_printed(step: Step, result: Result) -> Result:
    """With logs in which no secret is masked, so that masking changes no verdict."""
    as_printed = step.context.runner.as_printed
    files = {name: str(as_printed(path)) for name, path in result.files.items()}
    return result._replace(log=result.log and str(as_printed(result.log)), files=files)


def _subresults(parent: Result, subtests: Sequence[Subtest], step: Step) -> list[Result]:
    subresults = []
    seen = Counter[tuple[str, str]]()
    blank = parent._replace(exit_code=None, signal=None, metrics=(), files=EMPTY, env=EMPTY, command="", info=EMPTY)
    for subtest in subtests:
        name = (subtest.classname, subtest.name)
        seen[name] += 1
        subresult = blank._replace(
            id=digest(parent.id, name, seen[name]), parent=parent.id, name=subtest.name, duration=subtest.duration
        )
        if subtest.classname:
            subresult = subresult._replace(info={"classname": subtest.classname})
        if subtest.output:
            log = step.log.with_suffix(f".{subresult.id}.log")
            log.unlink(missing_ok=True)  # of a run that was killed
            step._replace(log=log).write(subtest.output, end="")
            subresult = subresult._replace(log=str(log))
        subresults.append(_decided(subresult, subtest.status, _cause_of(subtest.status, "output"), subtest.reason))
    return subresults


def _summed_up(parent: Result, subresults: Sequence[Result | Subtest]) -> Result:
    failed = sum(each.status in FAILURES for each in subresults)
    if not failed or parent.status != "pass":
        return parent
    parent = parent._replace(info={**parent.info, "failed_subtests": str(failed)})
    return _decided(parent, "fail", "subtests", f"{failed} of {len(subresults)} sub-results failed")
