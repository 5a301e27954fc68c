"""Fail a test whose figures are worse than a fixed reference, or than its own history with its noise."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal, NamedTuple

from mttpy.api import (
    PASSES,
    Findings,
    Keys,
    Metric,
    Past,
    Result,
    Step,
    did_you_mean,
    hookimpl,
    key,
    parse_lines,
    parse_size,
    parse_switch,
)

from .noise import FEWEST_RUNS, slowdowns, steady

FALSE_ALARMS_PER_RUN = 0.007
BASELINE_RUNS = 30


class Reference(NamedTuple):
    name: str
    size: int | None  # None for every size
    relation: str
    value: float
    tolerance: float | None


def parse_percent(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)? *%", text.strip()):
        raise ValueError("expected a percentage such as 5%")
    return float(text.strip()[:-1]) / 100


def parse_references(text: str) -> tuple[Reference, ...]:
    pattern = r"(.+?)(?:\s+at\s+(\d\S*))?\s*(<=|>=|=)\s*(-?[\d.]+(?:e[-+]?\d+)?)(?:\s+within\s+(.+))?"
    references = []
    for line in parse_lines(text):
        match = re.fullmatch(pattern, line, re.IGNORECASE)
        if not match:
            raise ValueError(f"expected lines such as 'latency at 8 <= 2.5' or 'bandwidth = 900 within 10%': '{line}'")
        name, size, relation, value, tolerance = match.groups()
        reference = Reference(
            name=name,
            tolerance=parse_percent(tolerance) if tolerance else None,
            size=parse_size(size) if size else None,
            relation=relation,
            value=float(value),
        )
        references.append(reference)
    return tuple(references)


def parse_date(text: str) -> float:
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except ValueError:
        raise ValueError("expected a date such as 2025-03-31 or 2025-03-31 18:00") from None


def parse_action(text: str) -> Literal["fail", "warn", "no"]:
    word = text.strip().lower()
    if word == "warn":
        return "warn"
    if word == "fail" or parse_switch(word):
        return "fail"
    return "no"


class RegressionKeys(Keys):
    perf_regression: Annotated[str, parse_action] = key(
        "`yes` fails a test whose figures are worse than in earlier runs by more than their noise; `warn` adds a note.",
        strict=True,
        default="no",
    )
    perf_reference: Annotated[tuple[Reference, ...], parse_references] = key(
        "Lines of `NAME [at SIZE] <= VALUE`, `>= VALUE` or `= VALUE [within 10%]`, in the figure's own unit.",
        strict=True,
        default=(),
    )
    perf_tolerance: Annotated[float, parse_percent] = key(
        "A figure may always be this much worse.", strict=True, default=0.05
    )
    perf_since: Annotated[float, parse_date] = key(
        "Ignore runs from before this date, to accept a new level.", default=0.0
    )


@hookimpl
def mtt_test_analyze(step: Step, keys: RegressionKeys, result: Result) -> Findings | None:
    if result.status not in PASSES:
        return None
    if step.context.exit and step.context.exit.suspended:
        step.notes.append("its figures are not judged: the job was suspended while it ran")
        return None
    problems = [text for reference in keys.perf_reference for text in _misses(reference, result, keys.perf_tolerance)]
    if keys.perf_regression == "fail":
        problems += _regressions(step, keys, result)
    elif keys.perf_regression == "warn":
        step.notes.extend(_regressions(step, keys, result))
    if not problems:
        return None
    step.notes.extend(problems[1:20])
    reason = problems[0]
    if len(problems) > 1:
        reason += f", and {len(problems) - 1} more"
    return Findings("fail", reason, cause="performance")


def _regressions(step: Step, keys: RegressionKeys, result: Result) -> list[str]:
    if not any(metric.better and metric.time is None for metric in result.metrics):
        step.notes.append("not judged against history: no figure says whether lower or higher is better")
        return []
    past = step.core.past(result.id)
    false_alarms = FALSE_ALARMS_PER_RUN / max(1, step.core.measured())
    # The first runs keep a slowdown from becoming the norm, however it creeps or lasts. The last hold a later gain.
    accepted = steady(_figures(past, keys.perf_since), false_alarms, keys.perf_tolerance)
    first = list(islice(accepted, BASELINE_RUNS))
    if len(first) < FEWEST_RUNS:
        step.notes.append(f"not judged against history: it has {len(first)} of the {FEWEST_RUNS} passing runs needed")
        return []
    baselines = {"last": first}
    if len(first) == BASELINE_RUNS:
        last = list(islice(_figures(reversed(past), keys.perf_since), BASELINE_RUNS))
        baselines = {"last": last[::-1], "first": first}
    for which, earlier in baselines.items():
        if found := slowdowns(result.metrics, earlier, false_alarms / len(baselines), keys.perf_tolerance):
            return [f"regression: {each._replace(which=which)}" for each in found]
    return []


def _figures(past: Iterable[Past], since: float) -> Iterator[Sequence[Metric]]:
    return (run.metrics for run in past if run.status in PASSES and run.metrics and run.started >= since)


def _misses(reference: Reference, result: Result, tolerance: float) -> Iterator[str]:
    named = [metric for metric in result.metrics if metric.name.lower() == reference.name.lower()]
    metrics = [metric for metric in named if reference.size in (None, metric.size)]
    if not metrics:
        if named:
            hint = f" at {reference.size} bytes"
        else:
            hint = did_you_mean(reference.name, (metric.name for metric in result.metrics))
        yield f"perf_reference: the test gave no figure '{reference.name}'{hint}"
    for metric in metrics:
        low, high = _bounds(reference, metric, tolerance)
        if low <= metric.value <= high:
            continue
        name = metric.name
        if metric.size is not None:
            name += f" at {metric.size} bytes"
        limit = f"below {low:g}" if metric.value < low else f"above {high:g}"
        yield f"regression: {name} is {metric.value:g} {metric.unit}, {limit} (perf_reference)"


def _bounds(reference: Reference, metric: Metric, tolerance: float) -> tuple[float, float]:
    """`<=` and `>=` are hard limits. With `=`, a figure that is known to be better than the reference passes."""
    if reference.tolerance is not None:
        tolerance = reference.tolerance
    elif reference.relation != "=":
        tolerance = 0.0
    margin = abs(reference.value) * tolerance
    better = {"<=": "lower", ">=": "higher"}.get(reference.relation, metric.better)
    if better == "lower":
        return -math.inf, reference.value + margin
    if better == "higher":
        return reference.value - margin, math.inf
    return reference.value - margin, reference.value + margin
