"""How results are put into words on the terminal."""

from __future__ import annotations

from collections import Counter

from mttpy.api import FAILURES, STATUSES, TEST_PHASES, TITLES, Result, RunView, Status, human_duration


def title(result: Result) -> str:
    if result.mpi_get and result.phase != "mpi_install":  # the MPI's title names it
        result = result._replace(params={axis: value for axis, value in result.params.items() if axis != "mpi_get"})
    if result.parent or (result.phase == "test_run" and result.id != result.node):
        name = f"{result.section.partition(':')[2].strip()}: {result.label}"
    elif result.section == "MTT":
        name = result.label
    else:
        name = f"{TITLES[result.phase]}: {result.label}"
    if result.mpi and result.phase != "mpi_install":
        name += f" [{result.mpi_title}]"
    return name.replace("\n", " ")


def line(result: Result) -> str:
    """A result after its status, on one line."""
    duration = human_duration(result.duration) if result.started else ""
    text = f"{duration:>10}  {title(result)}"
    if result.reason:
        text += " - " + result.reason.replace("\n", " ")
    if result.status in FAILURES:
        if result.phase in TEST_PHASES and result.command:
            text += f" ({result.id})"
        elif result.log:
            text += f" ({result.log})"
    return text


def tally(run: RunView) -> str:
    """Tests are counted apart from the gets and builds behind them."""
    tests = Counter(result.status for result in run.results if result.phase in TEST_PHASES)
    others = Counter(result.status for result in run.results if result.phase not in TEST_PHASES)
    parts = []
    if tests:
        parts.append(_count(tests, "test", "tests"))
    if others.keys() - {"pass"} or (others and not tests):
        parts.append(_count(others, "get or build", "gets and builds"))
    text = "; ".join(parts) or "no tests"
    if run.ended:
        text += f" in {human_duration(run.ended - run.info.started)}"
    return text


def _count(counts: Counter[Status], one: str, many: str) -> str:
    kinds = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
    noun = one if counts.total() == 1 else many
    return f"{counts.total()} {noun} ({kinds})"
