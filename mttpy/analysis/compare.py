"""What differs between two runs: the verdicts of their tests, and what went into them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from mttpy.api import FAILURES, PASSES, Change, Comparison, RunInfo, Status
from mttpy.store.history import NOT_RUN, Summary

from .masked import is_same_text

_IDENTITY = ("commit", "revision", "version", "sha256", "identity")


def compare(earlier: Sequence[Summary], now: Summary) -> Comparison:
    """`now` against the last of `earlier`. The others are asked only about tests that the last did not run.

    A test that fails and did not before is a new failure, even if it is also `added`. A failure is `fixed` only by
    passing. A test that ran before, and is now absent, skipped or cancelled, is `missing`.
    """
    before = earlier[-1]
    new_failures: list[str] = []
    still_failing: list[str] = []
    fixed: list[str] = []
    added: list[str] = []
    for test_id in now.index:
        status = now.status(test_id)
        was = _last_status(earlier, test_id)
        if status in FAILURES and was in FAILURES:
            still_failing.append(test_id)
        elif status in FAILURES:
            new_failures.append(test_id)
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
        before=before.info.id,
        after=now.info.id,
        new_failures=tuple(sorted(new_failures, key=now.label)),
        fixed=tuple(sorted(fixed, key=now.label)),
        still_failing=tuple(still_failing),
        added=tuple(added),
        missing=tuple(missing),
        changes=changes(before, now),
    )


def changes(before: Summary, after: Summary) -> tuple[Change, ...]:
    """The commits, configuration, inherited variables and hosts that are not the same."""
    old, new = _commits(before), _commits(after)
    found = [Change("commits", name, old[name], new[name]) for name in sorted(old.keys() & new.keys())]
    found += _configuration(before.info, after.info)
    found.append(Change("configuration", "sample", before.info.sample or None, after.info.sample or None))
    found.append(Change("configuration", "mttpy", before.info.version, after.info.version))
    found += _environment(before.info.environment, after.info.environment)
    if before.info.partition and after.info.partition:
        found.append(Change("hosts", "partition", before.info.partition, after.info.partition))
    found.append(Change("hosts", "hosts", _hosts(before), _hosts(after)))
    return tuple(change for change in found if not is_same_text(before.info, after.info, change.before, change.after))


def describe(news: Comparison, shown_changes: int = 3) -> list[str]:
    """The comparison in a few lines; none if there is nothing to tell."""
    tally = news.tally()
    if not tally:
        return []
    lines = [f"since the last run: {tally}"]
    if news.new_failures or news.fixed:
        lines += [f"changed: {change}" for change in news.changes[:shown_changes]]
        if len(news.changes) > shown_changes:
            lines.append(f"and {len(news.changes) - shown_changes} more changes: see `mttpy compare`")
    return lines


def _last_status(earlier: Sequence[Summary], test_id: str) -> Status | None:
    for run in reversed(earlier):
        status = run.status(test_id)
        if status not in NOT_RUN:
            return status
    return None


def _commits(run: Summary) -> Mapping[str, str]:
    found = {}
    for product in run.products.values():
        for name in _IDENTITY:
            if identity := product["info"].get(name):
                found[product["label"]] = identity
                break
    return found


def _configuration(before: RunInfo, after: RunInfo) -> Iterator[Change]:
    """An override sets a key in every section, but is one change."""
    by_key: dict[str, list[Change]] = {}
    for section in {**after.config, **before.config}:
        old, new = before.config.get(section, {}), after.config.get(section, {})
        if not old or not new:
            yield Change("configuration", f"[{section}]", before=_size(old), after=_size(new))
            continue
        for key in {**new, **old}:
            if not is_same_text(before, after, old.get(key), new.get(key)):
                change = Change("configuration", f"[{section}] {key}", before=old.get(key), after=new.get(key))
                by_key.setdefault(key, []).append(change)
    for key, found in by_key.items():
        old_values = {change.before for change in found} - {None}
        new_values = {change.after for change in found} - {None}
        if len(found) > 1 and len(old_values) <= 1 and len(new_values) <= 1:
            yield Change("configuration", key, before=next(iter(old_values), None), after=next(iter(new_values), None))
        else:
            yield from found


def _environment(before: Mapping[str, str] | None, after: Mapping[str, str] | None) -> list[Change]:
    if before is None or after is None:
        return []
    return [Change("environment", f"${name}", before.get(name), after.get(name)) for name in sorted({*before, *after})]


def _size(keys: Mapping[str, str]) -> str | None:
    if not keys:
        return None
    return f"{len(keys)} keys"


def _hosts(run: Summary) -> str:
    return ", ".join(f"{host}:{slots}" for host, slots in sorted(run.info.hosts.items())) or run.info.host
