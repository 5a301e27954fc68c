"""What differs between two runs: the verdicts of their tests, and what went into them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from mttpy.api import FAILURES, PASSES, Change, Comparison, Status
from mttpy.store.history import Summary

_NOT_RUN = (None, "skip", "cancelled")
_IDENTITY = ("commit", "revision", "version", "sha256", "identity")


def compare(earlier: Sequence[Summary], now: Summary) -> Comparison:
    """`now` against the last of `earlier`. The others are asked only about tests that the last did not run.

    A test that fails and did not before is a new failure, even if it is also `added`. A failure is `fixed` only by
    passing. A test that ran before, and is now absent, skipped or cancelled, is `missing`.
    """
    before = earlier[-1]
    new_failures: list[str] = []
    still_failing: list[str] = []
    fixed, added = [], []
    for test_id in now.index:
        status, was = now.status(test_id), _last_status(earlier, test_id)
        if status in FAILURES:
            (still_failing if was in FAILURES else new_failures).append(test_id)
        elif status in PASSES and was in FAILURES:
            fixed.append(test_id)
        if not any(test_id in run.index for run in reversed(earlier)):
            added.append(test_id)
    missing = [
        test_id
        for test_id in before.index
        if test_id not in now.index or (now.status(test_id) in _NOT_RUN and before.status(test_id) not in _NOT_RUN)
    ]
    return Comparison(
        before.info.id,
        now.info.id,
        tuple(new_failures),
        tuple(fixed),
        tuple(still_failing),
        tuple(added),
        tuple(missing),
        changes(before, now),
    )


def changes(before: Summary, after: Summary) -> tuple[Change, ...]:
    """The commits, configuration and hosts that are not the same."""
    kinds: dict[str, Callable[[Summary], Mapping[str, str]]] = {
        "commits": _commits,
        "configuration": _configuration,
        "hosts": _hosts,
    }
    found = []
    for kind, facts in kinds.items():
        old, new = facts(before), facts(after)
        names = old.keys() & new.keys() if kind == "commits" else old.keys() | new.keys()  # a get may be filtered out
        found += [Change(kind, n, old.get(n), new.get(n)) for n in sorted(names) if old.get(n) != new.get(n)]
    return tuple(found)


def describe(news: Comparison, shown_changes: int = 3) -> list[str]:
    """The comparison in a few lines; none if there is nothing to tell."""
    if not (tally := news.tally()):
        return []
    lines = [f"since the last run: {tally}"]
    if news.new_failures or news.fixed:
        lines += [f"changed: {change}" for change in news.changes[:shown_changes]]
        if len(news.changes) > shown_changes:
            lines.append(f"and {len(news.changes) - shown_changes} more changes: see `mttpy compare`")
    return lines


def _last_status(earlier: Sequence[Summary], test_id: str) -> Status | None:
    for run in reversed(earlier):
        if (status := run.status(test_id)) not in _NOT_RUN:
            return status
    return None


def _commits(run: Summary) -> Mapping[str, str]:
    found = {}
    for product in run.products.values():
        if identity := next(filter(None, map(product["info"].get, _IDENTITY)), None):
            found[product["label"]] = identity
    return found


def _configuration(run: Summary) -> Mapping[str, str]:
    config = run.info.config
    values = {f"[{section}] {key}": text for section, keys in config.items() for key, text in keys.items()}
    options = {"overrides": " ".join(run.info.overrides), "sample": run.info.sample, "mttpy": run.info.version}
    return values | {name: text for name, text in options.items() if text}


def _hosts(run: Summary) -> Mapping[str, str]:
    return {"hosts": ", ".join(f"{host}:{slots}" for host, slots in sorted(run.info.hosts.items())) or run.info.host}
