"""Talking to servers: logins, proxies, retries and time limits."""

from __future__ import annotations

import json
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from mttpy.api import EMPTY, Cancelled, Command, ConfigError, Failed, Step, TimedOut, parse_names

_TOKEN_LENGTH = 20  # a user name this long, with no password, is taken for an access token


class Remote(NamedTuple):
    """A URL that is safe to show, and the login that belongs to it."""

    url: str
    username: str = ""
    password: str = ""

    def at(self, name: str) -> Remote:
        return self._replace(url=f"{self.url.rstrip('/')}/{name}")


class Limits(NamedTuple):
    timeout: float = 3600  # for all tries together; 0 for none
    patience: float = 30  # for each 16 kB
    retries: int = 2
    size: int = 0  # bytes; 0 for any


class Answer(NamedTuple):
    problem: str = ""
    status: int = 0  # of HTTP, if that was the problem
    passing: bool = False  # another try may work
    sent: bool = True  # the server may have seen the request
    slow: bool = False
    validator: str = ""  # hand it back with the next request for this URL
    unchanged: bool = False  # the validator still holds, and nothing was written


def remote(step: Step, url: str, username: str = "", password: str = "") -> Remote:
    """Take the login out of a URL, and have it masked from now on. The keys beat what the URL holds."""
    scheme, separator, rest = url.partition("://")
    place, slash, path = rest.partition("/")
    login, _, host = place.rpartition("@")
    written_user, _, written_password = login.partition(":")
    username, password = username or unquote(written_user), password or unquote(written_password)
    token = username if not password and len(username) >= _TOKEN_LENGTH else ""
    for secret in filter(None, (written_password, password, token)):
        step.context.runner.add_secret(secret)
    if "ssh" in scheme and written_user:  # ssh reads its user from the URL
        host = f"{written_user}@{host}"
    url = scheme + separator + host + slash + path
    try:
        urlsplit(url).port  # noqa: B018
    except ValueError:
        hint = "in a password, write / as %2F, ? as %3F and # as %23"
        raise ConfigError(f"the URL's host or port is not valid ({hint})", step.scope.origin()) from None
    return Remote(url, username, password)


def proxy_choices(step: Step, url: str) -> list[dict[str, str]]:
    """Environment changes for each proxy to try in turn. `[MTT] http_proxy` and its like beat the variables."""
    name = f"{urlsplit(url).scheme}_proxy"
    if name not in ("http_proxy", "https_proxy", "ftp_proxy"):
        return [{}]
    listed = parse_names(step.scope.at("MTT").get(name) or step.env.get(name, ""))
    return [{name: proxy} for proxy in listed] or [{}]


def request(
    step: Step,
    place: Remote,
    target: Path,
    limits: Limits,
    *,
    validator: str = "",
    body: bytes | None = None,
    headers: Mapping[str, str] = EMPTY,
) -> Answer:
    """Save the server's answer as `target`. A `body` is posted, and never again once the server may have seen it."""
    order = {
        **place._asdict(),
        "target": str(target),
        "patience": max(limits.patience, 0),
        "limit": limits.size,
        "validator": validator,
        "body": None if body is None else body.decode("latin-1"),
        "headers": dict(headers),
    }
    program = (sys.executable, "-I", "-S", str(Path(__file__).with_name("transfer.py")))
    deadline = time.monotonic() + limits.timeout if limits.timeout > 0 else None
    proxies = proxy_choices(step, place.url)
    for attempt in range(max(limits.retries, 0) + 1):
        step.context.runner.sleep(min(0.5 * attempt**2, 60))
        for proxy in proxies:
            step.write(f"{'GET' if body is None else 'POST'} {place.url}")
            left = None if deadline is None else max(deadline - time.monotonic(), 0.001)
            command = Command(program, Path("/"), {**step.env, **proxy}, None, step.log, json.dumps(order), left)
            answer = _try(step, command, limits)
            if not answer.problem:
                return answer
            step.write(answer.problem)
            if (body is not None and answer.sent) or (deadline is not None and time.monotonic() >= deadline):
                return answer
        if not answer.passing:
            break
    return answer


def _try(step: Step, command: Command, limits: Limits) -> Answer:
    ended = step.context.runner.run(command)
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if ended.timed_out:
        return Answer(f"not finished in {limits.timeout:g} s", slow=True)
    if ended.signal == signal.SIGALRM:
        return Answer(f"the server sent next to nothing for {limits.patience:g} s", passing=True, slow=True)
    return Answer(**json.loads(ended.output)) if ended.ok else Answer(ended.describe())


def check(place: Remote, answer: Answer) -> Answer:
    """The answer, unless it is a failure."""
    if answer.problem:
        raise (TimedOut if answer.slow else Failed)(f"{place.url}: {answer.problem}")
    return answer
