"""Funclets that translated pymtt files use."""

from __future__ import annotations

import os

from mttpy.api import ConfigError, Scope, funclet

from ...specify.find import parse_list


@funclet(outside=True)
def verbatim(text: str) -> str:
    r"""The text, in which no variable, call or escape is then read. Write `@` as `\x40` between double quotes."""
    return text


@funclet(needs="exit")
def exits_as_listed(scope: Scope, listing: str) -> bool:
    """For `pass`: a test listed as `NAME` must fail, one listed as `NAME:N` must exit with N, and any other with 0."""
    test = scope.context.test
    ended = scope.context.exit
    if test is None or ended is None:
        raise ConfigError("no test has ended yet")
    statuses = {}
    for entry in parse_list(listing):
        name, _, status = entry.partition(":")
        statuses[name] = status
    by_name = statuses.get(os.path.basename(test.executable), "0")
    wanted = statuses.get(os.path.normpath(test.executable), by_name)
    if not wanted:
        return ended.code != 0
    return ended.code == int(wanted)
