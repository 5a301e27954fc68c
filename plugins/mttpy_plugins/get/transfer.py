"""Requests, made by a program of its own: the supervisor can stop it at any point, even in a DNS look-up, and it sees
the proxies and certificates of the step. Its order comes as JSON on stdin, to keep passwords out of the arguments."""

from __future__ import annotations

import base64
import http.client
import json
import signal
import ssl
import sys
import urllib.error
import urllib.request
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, urlsplit

_BLOCK = 16384  # a server that takes longer than the patience to send this much is as good as dead
_WORTH_SKIPPING = 4 * 2**20  # below this, comparing the content costs little and trusts nothing
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_BODY_STATUSES = {400, 413, 500}


class _Guard(urllib.request.BaseHandler):
    """Sees every request, redirects too: the password goes to its own server only, and TLS is never dropped."""

    def __init__(self, url: str, username: str, password: str, posting: bool) -> None:
        self.posting = posting
        self.home = urlsplit(url)
        self.secure = False
        self.login = (username, password) if username or password else None

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        there = urlsplit(request.full_url)
        if self.secure and there.scheme != "https":
            raise ValueError(f"refusing a redirect from HTTPS to {there.scheme}://{there.hostname}")
        if self.posting and request.data is None:  # it has become a GET, which succeeds and delivers nothing
            raise ValueError(f"the server has moved to {request.full_url}")
        self.secure = there.scheme == "https"
        if self.login and there.netloc == self.home.netloc:
            token = base64.b64encode(":".join(self.login).encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
            if there.scheme == "ftp":
                request.host = f"{quote(self.login[0], safe='')}:{quote(self.login[1], safe='')}@{there.netloc}"
        return request

    https_request = ftp_request = http_request


def _validator(headers: Any) -> str:
    """What proves next time that a large file is unchanged. A date proves nothing while the file is that new."""
    try:
        age = parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(headers["Last-Modified"])
        trusted = age.total_seconds() >= 60 and int(headers["Content-Length"]) >= _WORTH_SKIPPING
    except (TypeError, ValueError):
        trusted = False
    return " ".join(str(headers[name]) for name in ("ETag", "Last-Modified", "Content-Length")) if trusted else ""


def _open(order: dict[str, Any], body: bytes | None) -> Any:
    url = quote(order["url"], safe="%/:=&?~#+!$,;'@()*[]")
    headers = {"User-Agent": "mttpy", **({"Content-Type": "application/json"} if body else {})}
    guard = _Guard(url, order["username"], order["password"], posting=bool(body))
    signal.setitimer(signal.ITIMER_REAL, order["patience"])
    return urllib.request.build_opener(guard).open(urllib.request.Request(url, body, headers))


def _download(order: dict[str, Any]) -> dict[str, Any]:
    with _open(order, None) as response:
        validator = _validator(response.headers)
        if validator and validator == order["validator"]:
            return {"validator": validator, "unchanged": True}
        with open(order["target"], "wb") as target:
            while block := response.read(_BLOCK):
                signal.setitimer(signal.ITIMER_REAL, order["patience"])
                target.write(block)
                if order["limit"] and target.tell() > order["limit"]:
                    raise ValueError(f"the answer is longer than {order['limit']} bytes")
            if target.tell() < int(response.headers.get("Content-Length", 0)):
                raise ConnectionError(f"the connection closed after {target.tell()} bytes")
    return {"validator": validator}


def _post(order: dict[str, Any], body: str) -> dict[str, Any]:
    with _open(order, body.encode()) as response:
        return {"text": response.read(_BLOCK).decode(errors="replace")}


def _answer(order: dict[str, Any], body: str | None) -> dict[str, Any]:
    try:
        return _download(order) if body is None else _post(order, body)
    except urllib.error.HTTPError as error:
        problem = f"HTTP {error.code} {error.reason}"
        return {"problem": problem, "status": error.code, "passing": error.code in _PASSING_STATUSES}
    except urllib.error.URLError as error:
        lasting = isinstance(error.reason, str | ssl.SSLCertVerificationError | FileNotFoundError)
        return {"problem": str(error.reason), "passing": not lasting, "sent": False}
    except (OSError, ValueError, http.client.HTTPException) as error:
        passing = isinstance(error, ConnectionError | TimeoutError | ssl.SSLError | http.client.IncompleteRead)
        return {"problem": str(error) or type(error).__name__, "passing": passing}


def main() -> None:
    """One line of JSON for each body, or for the download. Only a fault in one body lets the next be tried."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    order = json.load(sys.stdin)
    for body in order.get("bodies", [None]):
        answer = _answer(order, body)
        print(json.dumps(answer), flush=True)
        if "problem" in answer and answer.get("status") not in _BODY_STATUSES:
            break


if __name__ == "__main__":
    main()
