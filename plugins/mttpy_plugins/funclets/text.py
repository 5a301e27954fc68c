"""Text and regular expressions."""

from __future__ import annotations

import re

from mttpy.api import funclet

_POSIX_CLASSES = {
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "alnum": "a-zA-Z0-9",
    "upper": "A-Z",
    "lower": "a-z",
    "xdigit": "0-9a-fA-F",
    "space": r"\s",
    "blank": r" \t",
    "word": r"\w",
}
_PERL_ONLY = {r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", "(?<": "(?P<"} | {
    f"[:{name}:]": text for name, text in _POSIX_CLASSES.items()
}


def perl_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """A pattern that may use the few common spellings that Perl has and Python lacks."""
    spelled = re.sub(r"\\.|\[:\w+:\]|\(\?<(?=\w)", lambda match: _PERL_ONLY.get(match[0], match[0]), pattern)
    return re.compile(spelled, flags)


@funclet()
def regexp(text: str, pattern: str) -> bool:
    """Does the text contain a match? `^` and `$` work on each line."""
    return perl_regex(pattern, re.MULTILINE).search(text) is not None


@funclet()
def regexp_capture(text: str, pattern: str) -> str:
    """The last group that took part in the first match; empty if there is none."""
    match = perl_regex(pattern).search(text)
    if match is None:
        return ""
    groups = [group for group in match.groups() if group is not None]
    return groups[-1] if groups else ""


@funclet()
def preg_replace(pattern: str, new: str, text: str) -> str:
    """The text with its first match replaced by literal text."""
    return perl_regex(pattern).sub(lambda _: new, text, count=1)


@funclet()
def strstr(pattern: str, text: str) -> str | None:
    """All of the text if it contains a match, else undefined."""
    return text if perl_regex(pattern).search(text) else None


@funclet()
def dirname(path: str) -> str:
    """The folder part of a path, as the shell command."""
    folder = path.rstrip("/").rpartition("/")[0].rstrip("/")
    if folder:
        return folder
    if path.startswith("/"):
        return "/"
    return "."


@funclet()
def basename(path: str) -> str:
    """The last part of a path, as the shell command."""
    return path.rstrip("/").rpartition("/")[2] or path[:1]


@funclet()
def generate_md5_hash(*items: str) -> str:
    """The MD5 of the items joined by underscores, in hexadecimal."""
    import hashlib

    return hashlib.md5("_".join(items).encode(errors="surrogateescape"), usedforsecurity=False).hexdigest()
