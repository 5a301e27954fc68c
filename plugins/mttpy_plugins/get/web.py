"""Talking to servers: logins, proxies, retries and time limits."""

from __future__ import annotations

import json
import math
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from mttpy.api import (
    Cancelled,
    Command,
    ConfigError,
    Exit,
    Failed,
    Keys,
    MttError,
    Names,
    Step,
    TimedOut,
    key,
    local_path,
    parse_names,
)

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
    text: str = ""  # the answer to a post
    validator: str = ""  # hand it back with the next request for this URL
    unchanged: bool = False  # the validator still holds, and nothing was written


class ProxyKeys(Keys):
    """`[MTT]`, for gets and the results server. Each beats the variable of the same name."""

    http_proxy: Names = key("Proxies for http:// URLs. A download tries them in turn.", default=())
    https_proxy: Names = key("The same for https://.", default=())
    ftp_proxy: Names = key("The same for ftp://.", default=())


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
    """Environment changes for each proxy to try in turn."""
    name = f"{urlsplit(url).scheme}_proxy"
    listed = getattr(step.scope.at("MTT").bind(ProxyKeys), name, ()) or parse_names(step.env.get(name, ""))
    return [{name: proxy} for proxy in listed] or [{}]


def password_in(step: Step, key: str, name: str) -> str:
    """The first line of the file that a key names; nothing if it names none."""
    if not name:
        return ""
    path = local_path(step.scope, key, name)
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            return file.readline(4096).strip()
    except OSError as error:
        raise MttError(f"cannot read the password in {path}: {error.strerror}", step.scope.origin(key)) from None


def request(step: Step, place: Remote, target: Path, limits: Limits, validator: str = "") -> Answer:
    """Save the server's answer as `target`."""
    order = {"target": str(target), "limit": limits.size, "validator": validator}
    return _with_retries(step, place, limits, order)[0]


def post(step: Step, place: Remote, bodies: Sequence[str], limits: Limits) -> list[Answer]:
    """Post each JSON body in turn, none twice. The answers end early, with a problem, if the server is out of reach."""
    return _with_retries(step, place, limits, {"bodies": bodies})


def _with_retries(step: Step, place: Remote, limits: Limits, order: dict[str, Any]) -> list[Answer]:
    posting = "bodies" in order
    text = json.dumps({**order, **place._asdict(), "patience": max(limits.patience, 0)})
    program = (sys.executable, "-I", "-S", str(Path(__file__).with_name("transfer.py")))
    limit = step.time_limit(limits.timeout if limits.timeout > 0 else None)
    deadline = math.inf if limit is None else time.monotonic() + limit
    for attempt in range(max(limits.retries, 0) + 1):
        step.context.runner.sleep(min(0.5 * attempt**2, 60))
        for proxy in proxy_choices(step, place.url):
            step.write(f"{'POST' if posting else 'GET'} {place.url}")
            left = None if limit is None else max(deadline - time.monotonic(), 0.001)
            command = Command(program, Path("/"), {**step.env, **proxy}, None, step.log, text, left)
            answers = _answers(step.context.runner.run(command), limit, limits.patience, posting)
            if not answers[0].problem or (posting and answers[0].sent):
                return answers
            step.write(answers[0].problem)
            if time.monotonic() >= deadline:
                return answers
        if not answers[0].passing:
            break
    return answers


def _answers(ended: Exit, limit: float | None, patience: float, posting: bool) -> list[Answer]:
    """What was posted before the run was stopped still counts."""
    if ended.cancelled and not posting:
        raise Cancelled("the run was stopped")
    answers = [Answer(**json.loads(line)) for line in ended.output.split("\n")[:-1]]
    if ended.timed_out:
        answers.append(Answer(f"not finished in {limit:.3g} s", slow=True))
    elif ended.signal == signal.SIGALRM:
        answers.append(Answer(f"the server sent next to nothing for {patience:g} s", passing=True, slow=True))
    elif not ended.ok:
        answers.append(Answer(ended.describe()))
    return answers


def check(place: Remote, answer: Answer) -> Answer:
    """The answer, unless it is a failure."""
    if answer.problem:
        raise (TimedOut if answer.slow else Failed)(f"{place.url}: {answer.problem}")
    return answer
