"""The requests of `http_client`, made in a process of their own.

The supervisor can stop a process at any point, even in a DNS look-up, and it sees the proxies and certificates of the
step's environment. The request comes as JSON on stdin, to keep passwords out of the arguments. Each answer is a line
of JSON on stdout, with the fields of `http_client.Answer`.
"""

from __future__ import annotations

import base64
import contextlib
import http.client
import io
import json
import signal
import ssl
import string
import sys
import time
import urllib.error
import urllib.request
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

import urllib3

_BLOCK = 16384  # a server must send this much within the stall timeout
_WORTH_SKIPPING = 4 * 2**20  # below this, comparing the content costs little and trusts nothing
_MOST_REDIRECTS = 10
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_BODY_STATUSES = {400, 413, 500}  # may be the fault of one body


class Request(NamedTuple):
    """A download if it has a `target`, and otherwise a post of each of `bodies`."""

    url: str
    username: str
    password: str
    token: str
    ca_file: str
    stall_timeout: float
    size_limit: int
    target: str = ""
    validator: str = ""
    bodies: tuple[str, ...] = ()


class _StatusError(Exception):
    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self.status = response.status
        self.reason = response.reason
        self.headers = response.headers


_ERRORS = (_StatusError, OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError)


def main() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    request = Request(**json.load(sys.stdin))
    if request.target:
        print(json.dumps(_download(request)))
        return
    for body in request.bodies:
        answer = _post(request, body.encode())
        print(json.dumps(answer), flush=True)
        if "problem" in answer and answer.get("status") not in _BODY_STATUSES:
            break


def _restart_stall_timer(request: Request) -> None:
    """The alarm ends the process. A socket's timeout would let a server through that sends a byte at a time."""
    signal.setitimer(signal.ITIMER_REAL, request.stall_timeout)


def _download(request: Request) -> dict[str, Any]:
    _restart_stall_timer(request)
    try:
        with _get(request) as response:
            validator = _validator(response.headers)
            answer = {"validator": validator, "modified": _moment(response.headers.get("Last-Modified"))}
            if validator and validator == request.validator:
                return answer | {"unchanged": True}
            _save(request, response)
    except _ERRORS as error:
        return _failure(error)
    return answer


def _save(request: Request, response: Any) -> None:
    with open(request.target, "wb") as target:
        while block := response.read(_BLOCK):
            _restart_stall_timer(request)
            target.write(block)
            if request.size_limit and target.tell() > request.size_limit:
                raise ValueError(f"the answer is longer than {request.size_limit} bytes")
        if target.tell() < int(response.headers.get("Content-Length", 0)):
            raise ConnectionError(f"the connection closed after {target.tell()} bytes")


def _validator(headers: Any) -> str:
    """What proves next time that a large file is unchanged. A date proves nothing while the file is that new."""
    modified = _moment(headers.get("Last-Modified"))
    age = _moment(headers.get("Date")) - modified
    size = headers.get("Content-Length", "")
    if not modified or age < 60 or not size.isdecimal() or int(size) < _WORTH_SKIPPING:
        return ""
    return " ".join(str(headers.get(name)) for name in ("ETag", "Last-Modified", "Content-Length"))


def _moment(date: str | None) -> float:
    """An HTTP date in seconds since 1970; 0 for anything else."""
    parts = parsedate_tz(date)
    if parts is not None:
        with contextlib.suppress(ValueError, OverflowError):
            return mktime_tz(parts)
    return 0


def _seconds_to_wait(retry_after: str) -> float:
    if retry_after.isascii() and retry_after.isdecimal():
        return int(retry_after[:9])
    return max(0.0, _moment(retry_after) - time.time())


def _post(request: Request, body: bytes) -> dict[str, Any]:
    """No redirect is followed: it would turn the POST into a GET, which succeeds and delivers nothing."""
    _restart_stall_timer(request)
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    stream = io.BytesIO(body)  # its position tells whether any was sent, which urllib3's exceptions do not
    try:
        with _send(request, "POST", request.url, headers, stream) as response:
            if location := response.get_redirect_location():
                return _failure(_StatusError(response)) | {"moved_to": urljoin(request.url, location)}
            if not 200 <= response.status < 300:
                return _failure(_StatusError(response)) | {"text": _error_page(response)}
            return {"text": response.read(_BLOCK).decode(errors="replace")}
    except _ERRORS as error:
        return _failure(error) | {"sent": stream.tell() > 0}


def _error_page(response: urllib3.BaseHTTPResponse) -> str:
    """The status counts even if the page breaks off."""
    with contextlib.suppress(*_ERRORS):
        return response.read(_BLOCK).decode(errors="replace")
    return ""


def _get(request: Request) -> Any:
    """Redirects are followed here: urllib3 would let one drop TLS, and would keep the first URL's proxy."""
    url = request.url
    for _ in range(_MOST_REDIRECTS + 1):
        if urlsplit(url).scheme in ("ftp", "file"):
            return _open_with_urllib(request, url)
        response = _send(request, "GET", url, {})
        location = response.get_redirect_location()
        if not location:
            _check_status(response)
            return response
        response.close()
        url = _redirected(url, location)
    raise ValueError(f"more than {_MOST_REDIRECTS} redirects")


def _redirected(url: str, location: str) -> str:
    # Headers are decoded as Latin-1, so this quotes the bytes that the server sent.
    new_url = urljoin(url, quote(location, safe=string.punctuation, encoding="latin-1"))
    there = urlsplit(new_url)
    if urlsplit(url).scheme == "https" and there.scheme != "https":
        raise ValueError(f"refusing a redirect from HTTPS to {there.scheme}://{there.hostname}")
    if there.scheme not in ("http", "https", "ftp"):
        raise ValueError(f"refusing a redirect to a {there.scheme}: URL")
    return new_url


def _send(
    request: Request, method: str, url: str, headers: dict[str, str], body: io.BytesIO | None = None
) -> urllib3.BaseHTTPResponse:
    # A connection is not used twice: if the server closed it meanwhile, a post's fate would be unknown.
    headers = {"User-Agent": "mttpy", "Connection": "close", **headers}
    if authorization := _authorization(request, url):
        headers["Authorization"] = authorization
    return _pool_manager(request, url).urlopen(
        method,
        url,
        body=body,
        headers=headers,
        retries=False,
        redirect=False,
        preload_content=False,
        decode_content=False,  # some servers label a .tar.gz as gzip-encoded, and its checksum is of those bytes
        enforce_content_length=False,  # `_save` does that, for FTP too
    )


def _pool_manager(request: Request, url: str) -> urllib3.PoolManager:
    """urllib3 does not read the proxy variables itself."""
    there = urlsplit(url)
    tls = None
    if there.scheme == "https":
        # Unlike urllib3's own context, this accepts a private certificate that names its host only as the common name.
        tls = ssl.create_default_context(cafile=request.ca_file or None)
    proxy_url = urllib.request.getproxies().get(there.scheme)
    if not proxy_url or urllib.request.proxy_bypass(there.netloc):
        return urllib3.PoolManager(ssl_context=tls)

    if "://" not in proxy_url:
        proxy_url = f"http://{proxy_url}"
    scheme, _, rest = proxy_url.partition("://")
    login, _, address = rest.rpartition("@")
    username, _, password = login.partition(":")
    headers = {}
    if username and password:
        headers["Proxy-Authorization"] = _basic(unquote(username), unquote(password))
    return urllib3.ProxyManager(f"{scheme}://{address}", proxy_headers=headers, ssl_context=tls)


def _open_with_urllib(request: Request, url: str) -> Any:
    """For ftp: and file:, which urllib3 lacks."""
    plain = urllib.request.Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": "mttpy"})
    authorization = _authorization(request, url)
    if authorization and plain.type == "ftp":
        plain.add_unredirected_header("Authorization", authorization)  # for an HTTP proxy
        plain.host = f"{request.username}:{request.password}@{plain.host}"  # urllib sends these without unquoting
    return urllib.request.urlopen(plain)


def _authorization(request: Request, url: str) -> str:
    """The login goes to its own server only."""
    if urlsplit(url).netloc != urlsplit(request.url).netloc:
        return ""
    if request.token:
        return f"Bearer {request.token}"
    if request.username or request.password:
        return _basic(request.username, request.password)
    return ""


def _basic(username: str, password: str) -> str:
    """In UTF-8, where `urllib3.make_headers` uses Latin-1."""
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _check_status(response: urllib3.BaseHTTPResponse) -> None:
    if not 200 <= response.status < 300:
        raise _StatusError(response)


def _failure(error: Exception) -> dict[str, Any]:
    """The answer for an error. It never quotes the URL, which may be a secret."""
    if isinstance(error, _StatusError | urllib.error.HTTPError):
        problem = f"HTTP {error.status} {error.reason}"
        return {
            "problem": problem,
            "status": error.status,
            "transient": error.status in _TRANSIENT_STATUSES,
            "retry_after": _seconds_to_wait(error.headers.get("Retry-After", "")),
        }
    if isinstance(error, urllib3.exceptions.LocationValueError):
        return {"problem": "the address of the server or its proxy is not valid"}
    if isinstance(error, urllib.error.URLError):
        return {"problem": str(error.reason), "transient": not isinstance(error.reason, str | FileNotFoundError)}
    if not isinstance(error, urllib3.exceptions.HTTPError):
        transient = isinstance(error, ConnectionError | TimeoutError)
        return {"problem": str(error) or type(error).__name__, "transient": transient}

    cause: BaseException = error
    while isinstance(cause, urllib3.exceptions.HTTPError) and cause.__context__:
        cause = cause.__context__
    problem = str(cause) or type(cause).__name__
    if isinstance(error, urllib3.exceptions.ProxyError):
        problem = f"through the proxy: {problem}"
    broken = isinstance(cause, OSError | http.client.IncompleteRead)
    return {"problem": problem, "transient": broken and not isinstance(cause, ssl.SSLCertVerificationError)}
