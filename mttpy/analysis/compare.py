"""What differs between two runs: the verdicts of their tests, and what went into them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mttpy.api import FAILURES, PASSES, Change, Comparison, RateChange, RunInfo, Status
from mttpy.store.history import NOT_RUN, Summary

from .masked import is_same_text
from .repeats import News, Trend, rate_in, repeated_tests, telling_repeat

_IDENTITY = ("commit", "revision", "version", "sha256", "identity")


def compare(earlier: Sequence[Summary], now: Summary) -> Comparison:
    """`now` against the last of `earlier`. The others speak of tests that the last did not run, and of rates.

    A test that fails and did not before is a new failure, even if it is also `added`. A failure is `fixed` only by
    passing. A test that ran before, and is now absent, skipped or cancelled, is `missing`.
    """
    before = earlier[-1]
    repeated = repeated_tests([*earlier, now])
    repeats = {test_id for test in repeated for test_id in test.ids}
    lists: dict[str, list[str]] = defaultdict(list)
    rates = []
    for test_id in now.index:
        if test_id in repeats:
            continue
        lists[_news(_last_status(earlier, test_id), now.status(test_id))].append(test_id)
        if not any(test_id in run.index for run in reversed(earlier)):
            lists["added"].append(test_id)
    for test_id in before.index:
        if test_id not in repeats and _is_missing([test_id], before, now):
            lists["missing"].append(test_id)
    for test in repeated:
        if _is_missing(test.ids, before, now):
            lists["missing"].append(telling_repeat(before, test.ids))
        if not _has(now, test.ids):
            continue
        test_id = telling_repeat(now, test.ids)
        rate = rate_in(now, test.ids)
        trend = Trend.of(rate_in(run, test.ids) for run in earlier)
        lists[trend.news(rate)].append(test_id)
        if not any(_has(run, test.ids) for run in earlier):
            lists["added"].append(test_id)
        if rate.tries and (rate.failed or trend.level.failed):
            rates.append(RateChange(id=test_id, name=test.name, before=trend.pooled, after=rate))
    new_failures = set(lists["new_failures"])
    return Comparison(
        before=before.info.id,
        after=now.info.id,
        new_failures=tuple(sorted(lists["new_failures"], key=now.label)),
        fixed=tuple(sorted(lists["fixed"], key=now.label)),
        still_failing=tuple(lists["still_failing"]),
        added=tuple(lists["added"]),
        missing=tuple(lists["missing"]),
        changes=changes(before, now),
        rates=tuple(sorted(rates, key=lambda rate: (rate.id not in new_failures, rate.name))),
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


def describe(news: Comparison, shown: int = 3) -> list[str]:
    """The comparison in a few lines; none if there is nothing to tell."""
    lines = []
    if tally := news.tally():
        lines.append(f"since the last run: {tally}")
    lines += map(str, news.rates[:shown])
    if len(news.rates) > shown:
        lines.append(f"and {len(news.rates) - shown} more repeated tests: see `mttpy compare`")
    if news.new_failures or news.fixed:
        lines += [f"changed: {change}" for change in news.changes[:shown]]
        if len(news.changes) > shown:
            lines.append(f"and {len(news.changes) - shown} more changes: see `mttpy compare`")
    return lines


def _news(was: Status | None, status: Status | None) -> News:
    if status in FAILURES and was in FAILURES:
        return "still_failing"
    if status in FAILURES:
        return "new_failures"
    if status in PASSES and was in FAILURES:
        return "fixed"
    return ""


def _has(run: Summary, ids: Sequence[str]) -> bool:
    return not run.index.keys().isdisjoint(ids)


def _ran(run: Summary, ids: Sequence[str]) -> bool:
    return any(run.status(test_id) not in NOT_RUN for test_id in ids)


def _is_missing(ids: Sequence[str], before: Summary, now: Summary) -> bool:
    if _has(now, ids):
        return not _ran(now, ids) and _ran(before, ids)
    return _has(before, ids)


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
