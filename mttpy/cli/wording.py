"""How results are put into words on the terminal."""

from __future__ import annotations

from collections import Counter

from mttpy.api import FAILURES, STATUSES, TEST_PHASES, TITLES, Result, RunView, Status, human_duration


def title(result: Result) -> str:
    if result.parent or (result.phase == "test_run" and result.id != result.node):
        name = f"{result.section.partition(':')[2].strip()}: {result.label}"
    else:
        name = result.label if result.section == "MTT" else f"{TITLES[result.phase]}: {result.label}"
    name += f" [{result.mpi}]" if result.mpi and result.phase != "mpi_install" else ""
    return name.replace("\n", " ")


def line(result: Result) -> str:
    """A result after its status, on one line."""
    text = f"{human_duration(result.duration) if result.started else '':>10}  {title(result)}"
    if result.reason:
        text += " - " + result.reason.replace("\n", " ")
    if result.status in FAILURES:
        text += (
            f" ({result.id})"
            if result.phase in TEST_PHASES and result.command
            else f" ({result.log})" * bool(result.log)
        )
    return text


def tally(run: RunView) -> str:
    """Tests are counted apart from the gets and builds behind them."""
    tests = Counter(result.status for result in run.results if result.phase in TEST_PHASES)
    others = Counter(result.status for result in run.results if result.phase not in TEST_PHASES)
    parts = [f"{_count(tests, 'test', 'tests')}"] if tests else []
    if others.keys() - {"pass"} or (others and not tests):
        parts.append(_count(others, "get or build", "gets and builds"))
    return ("; ".join(parts) or "no tests") + (
        f" in {human_duration(run.ended - run.info.started)}" if run.ended else ""
    )


def _count(counts: Counter[Status], one: str, many: str) -> str:
    kinds = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
    return f"{counts.total()} {one if counts.total() == 1 else many}" + (f" ({kinds})" if kinds else "")
