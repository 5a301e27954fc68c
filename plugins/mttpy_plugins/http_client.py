"""Downloads and posts: logins, proxies, retries and time limits. `http_transfer` makes the requests."""

from __future__ import annotations

import importlib.util
import json
import math
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from mttpy.api import (
    EMPTY,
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
_LONGEST_PAUSE = 60.0  # between two tries
_TRANSFER = f"import sys; sys.path += sys.argv[1:]; from {__package__}.http_transfer import main; main()"


class Remote(NamedTuple):
    """A URL that is safe to show, and the login that belongs to it."""

    url: str
    username: str = ""
    password: str = ""
    token: str = ""  # sent as a bearer token
    ca_file: str = ""  # certificates to trust in place of the system's

    def at(self, name: str) -> Remote:
        return self._replace(url=f"{self.url.rstrip('/')}/{name}")


class Limits(NamedTuple):
    timeout: float = 3600  # for all tries together; 0 for none
    stall_timeout: float = 30  # for each 16 kB
    retries: int = 2
    size: int = 0  # bytes; 0 for any


class Answer(NamedTuple):
    problem: str = ""
    status: int = 0  # of HTTP, if that was the problem
    moved_to: str = ""  # where a post was redirected, if that was the problem
    transient: bool = False  # another try may work
    sent: bool = True  # the server may have seen the post
    timed_out: bool = False
    text: str = ""  # the answer to a post, or the page that explains its status
    retry_after: float = 0  # seconds that the server asks to wait before another try
    modified: float = 0  # when the file last changed, in seconds since 1970, if the server says
    validator: str = ""  # hand it back with the next request for this URL
    unchanged: bool = False  # the validator still holds, and nothing was written


class ProxyKeys(Keys, sections=["mtt"]):
    """For gets, the webhook and the results server. Each beats the variable of the same name."""

    http_proxy: Names = key("Proxies for http:// URLs. A download tries them in turn.", default=())
    https_proxy: Names = key("The same for https://.", default=())
    ftp_proxy: Names = key("The same for ftp://.", default=())


def remote(step: Step, url: str, username: str = "", password: str = "") -> Remote:
    """Take the login out of a URL, and have it masked from now on. The keys beat what the URL holds."""
    scheme, separator, rest = url.partition("://")
    place, slash, path = rest.partition("/")
    login, _, host = place.rpartition("@")
    written_user, _, written_password = login.partition(":")
    username = username or unquote(written_user)
    password = password or unquote(written_password)
    if written_password:
        step.context.runner.add_secret(written_password)
    if password:
        step.context.runner.add_secret(password)
    elif len(username) >= _TOKEN_LENGTH:
        step.context.runner.add_secret(username)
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
    if not listed:
        return [{}]
    return [{name: proxy} for proxy in listed]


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


def download(step: Step, place: Remote, target: Path, limits: Limits, validator: str = "") -> Answer:
    """Save the server's answer as `target`."""
    return _with_retries(step, "GET", place, limits, {"target": str(target), "validator": validator})[0]


def post(
    step: Step, place: Remote, bodies: Sequence[Any], limits: Limits, widths: Mapping[str, int] = EMPTY
) -> list[Answer]:
    """Post each body `as_sent`, as JSON, and none twice. The answers end early if the server is out of reach."""
    texts = [json.dumps(as_sent(step, body, widths)) for body in bodies]
    return _with_retries(step, "POST", place, limits, {"bodies": texts})


def as_sent(step: Step, value: Any, widths: Mapping[str, int], field: str = "") -> Any:
    """A JSON value with each text masked, and only then cut to its field's width: half a secret would not be found."""
    if isinstance(value, str):
        return step.context.runner.redact(value)[: widths.get(field)]
    if isinstance(value, Mapping):
        return {name: as_sent(step, item, widths, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_sent(step, item, widths) for item in value]
    return value


def check(place: Remote, answer: Answer) -> Answer:
    """The answer, unless it is a failure."""
    if answer.timed_out:
        raise TimedOut(f"{place.url}: {answer.problem}")
    if answer.problem:
        raise Failed(f"{place.url}: {answer.problem}")
    return answer


def _with_retries(step: Step, method: str, place: Remote, limits: Limits, details: dict[str, Any]) -> list[Answer]:
    request = {**place._asdict(), **details, "stall_timeout": max(limits.stall_timeout, 0), "size_limit": limits.size}
    command = Command(_transfer_argv(), Path("/"), step.env, stderr=step.log, stdin=json.dumps(request))
    limit = step.time_limit(limits.timeout if limits.timeout > 0 else None)
    clock = step.context.runner.clock
    deadline = math.inf if limit is None else clock() + limit
    asked_pause = 0.0
    for attempt in range(max(limits.retries, 0) + 1):
        pause = max(0.5 * attempt**2, asked_pause)
        step.context.runner.sleep(min(pause, _LONGEST_PAUSE, deadline - clock()))
        for proxy in proxy_choices(step, place.url):
            step.write(f"{method} {place.url}")
            if limit is not None:
                command = command._replace(timeout=max(deadline - clock(), 0.001))
            ended = step.context.runner.run(command._replace(env={**step.env, **proxy}))
            if ended.cancelled and method == "GET":  # what was posted before the stop still counts
                raise Cancelled("the run was stopped")
            answers = _answers(ended, limit, limits.stall_timeout)
            first = answers[0]
            if not first.problem or (method == "POST" and first.sent):
                return answers
            step.write(first.problem)
            if clock() >= deadline:
                return answers
        if not first.transient:
            break
        asked_pause = first.retry_after
    return answers


def _transfer_argv() -> tuple[str, ...]:
    """Python ignores the step's PYTHONPATH and the like, which may be meant for another, and is told where to look."""
    urllib3 = importlib.util.find_spec("urllib3")
    if urllib3 is None or urllib3.origin is None:
        raise MttError("the Python package urllib3 is not installed")
    folders = [str(Path(file).parents[1]) for file in (__file__, urllib3.origin)]
    return (sys.executable, "-I", "-S", "-c", _TRANSFER, *folders)


def _answers(ended: Exit, limit: float | None, stall_timeout: float) -> list[Answer]:
    whole_lines = ended.output.split("\n")[:-1]
    answers = [Answer(**json.loads(line)) for line in whole_lines]
    if ended.timed_out:
        answers.append(Answer(f"not finished in {limit:.3g} s", timed_out=True))
    elif ended.signal == signal.SIGALRM:
        problem = f"the server sent next to nothing for {stall_timeout:g} s"
        answers.append(Answer(problem, transient=True, timed_out=True))
    elif not ended.ok:
        answers.append(Answer(ended.describe()))
    return answers
