"""What differs between two runs: the verdicts of their tests, and what went into them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from mttpy.api import FAILURES, PASSES, Change, Comparison, Status
from mttpy.store.history import NOT_RUN, Summary

_Config = Mapping[str, Mapping[str, str]]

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
        if test_id not in now.index or (now.status(test_id) in NOT_RUN and before.status(test_id) not in NOT_RUN)
    ]
    return Comparison(
        before.info.id,
        now.info.id,
        tuple(sorted(new_failures, key=now.label)),
        tuple(sorted(fixed, key=now.label)),
        tuple(still_failing),
        tuple(added),
        tuple(missing),
        changes(before, now),
    )


def changes(before: Summary, after: Summary) -> tuple[Change, ...]:
    """The commits, configuration and hosts that are not the same."""
    old, new = _commits(before), _commits(after)
    found = [Change("commits", name, old[name], new[name]) for name in sorted(old.keys() & new.keys())]
    found += _configuration(before.info.config, after.info.config)
    found.append(Change("configuration", "sample", before.info.sample or None, after.info.sample or None))
    found.append(Change("configuration", "mttpy", before.info.version, after.info.version))
    found.append(Change("hosts", "hosts", _hosts(before), _hosts(after)))
    return tuple(change for change in found if change.before != change.after)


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
        if (status := run.status(test_id)) not in NOT_RUN:
            return status
    return None


def _commits(run: Summary) -> Mapping[str, str]:
    found = {}
    for product in run.products.values():
        if identity := next(filter(None, map(product["info"].get, _IDENTITY)), None):
            found[product["label"]] = identity
    return found


def _configuration(before: _Config, after: _Config) -> Iterator[Change]:
    """An override sets a key in every section, but is one change."""
    by_key: dict[str, list[Change]] = {}
    for section in {**after, **before}:
        old, new = before.get(section, {}), after.get(section, {})
        if not old or not new:
            sides = (f"{len(keys)} keys" if keys else None for keys in (old, new))
            yield Change("configuration", f"[{section}]", *sides)
            continue
        for key in (key for key in {**new, **old} if old.get(key) != new.get(key)):
            by_key.setdefault(key, []).append(Change("configuration", f"[{section}] {key}", old.get(key), new.get(key)))
    for key, each in by_key.items():
        olds, news = {change.before for change in each} - {None}, {change.after for change in each} - {None}
        if len(each) > 1 and len(olds) <= 1 and len(news) <= 1:
            yield Change("configuration", key, next(iter(olds), None), next(iter(news), None))
        else:
            yield from each


def _hosts(run: Summary) -> str:
    return ", ".join(f"{host}:{slots}" for host, slots in sorted(run.info.hosts.items())) or run.info.host
