"""Download a tar archive (plain, gz, bz2 or xz) over HTTPS, HTTP or FTP."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlsplit

from mttpy.api import (
    ConfigError,
    Duration,
    Failed,
    Keys,
    Script,
    Source,
    Step,
    hookimpl,
    key,
    remove_tree,
    write_atomically,
)

from ..http_client import Limits, Remote, check, download, remote
from .archive import unpacked
from .cache import exclusive, kept
from .trees import file_digest, read_mark

ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # by the length of the digest in hex


def parse_checksum(text: str) -> str:
    found = re.fullmatch(r"(?:(\w+)[:=]\s*)?([0-9a-f]+)", text.strip().lower())
    if not found or len(found[2]) not in ALGORITHMS or found[1] not in (None, ALGORITHMS[len(found[2])]):
        raise ValueError("expected an MD5, SHA-1, SHA-256 or SHA-512 digest in hex, such as sha256:9f86d0...")
    return found[2]


Checksum = Annotated[str, parse_checksum]
CHECKSUM_KINDS = ("sha256", "sha512", "sha1", "md5")


class TransferKeys(Keys):
    download_username: str = key("User name for the server.", default="")
    download_password: str = key("Password for the server.", default="", secret=True)
    download_timeout: Duration = key("Time limit for one file, retries included.", default=3600.0)
    download_stall_timeout: Duration = key("A try ends if 16 kB take longer than this.", default=30.0)
    download_retries: int = key("Further tries after a failure that may pass.", default=2)

    def limits(self) -> Limits:
        return Limits(
            timeout=self.download_timeout, stall_timeout=self.download_stall_timeout, retries=self.download_retries
        )

    def place(self, step: Step, name: str, url: str) -> Remote:
        if not re.match(r"(https?|ftp|file)://", url, re.IGNORECASE):
            raise ConfigError(f"{name} must start with https://, http://, ftp:// or file://", step.scope.origin(name))
        return remote(step, url, self.download_username, self.download_password)


class DownloadKeys(TransferKeys):
    download_url: str = key("The archive's URL.")
    download_checksum: Checksum = key(
        "The archive's digest. While the kept copy has it, the server is not asked.",
        default="",
        aliases=[f"download_{kind}" for kind in CHECKSUM_KINDS],
    )
    download_version: str = key("Version to report; by default from the file name.", default="")
    tarball_name: str = key("The archive's name, if the URL does not end in it.", default="")
    download_post_copy: Script = key("Script run inside each build's copy.", default="", aliases=["post_copy"])


@hookimpl
def mtt_mpi_get(step: Step, keys: DownloadKeys) -> Source:
    place = keys.place(step, "download_url", keys.download_url)
    name = keys.tarball_name or unquote(urlsplit(place.url).path.rpartition("/")[2])
    checksums = [keys.download_checksum] if keys.download_checksum else []
    source = downloaded(step, place, keys.limits(), checksums, name, keys.download_version)
    return source._replace(post_copy=keys.download_post_copy)


mtt_test_get = mtt_mpi_get


def downloaded(step: Step, place: Remote, limits: Limits, checksums: Sequence[str], name: str, version: str) -> Source:
    """The unpacked archive at a URL, fetched only if the kept copy may be out of date."""
    folder = kept(step, "downloads", place.url)
    with exclusive(step, folder):
        folder.mkdir(exist_ok=True)
        archive = folder / "archive"
        if checksums and archive.exists() and not mismatch(archive, checksums):
            step.write(f"the kept copy of {place.url} has the right checksum")
        else:
            _update(step, place, limits, checksums, archive)
        try:
            source = unpacked(step, archive, file_digest(archive), name, version)
        except Failed:
            remove_tree(folder)
            raise
    if step.context.cache is None:  # each night's snapshot has a new URL
        for older in set(folder.parent.iterdir()) - {folder}:
            remove_tree(older)
    return source._replace(info={"url": place.url.partition("?")[0], **source.info})


def _update(step: Step, place: Remote, limits: Limits, checksums: Sequence[str], archive: Path) -> None:
    draft = archive.with_name("draft")
    mark = archive.with_name("validator")
    validator = ""
    if archive.exists() and not checksums:
        validator = read_mark(mark)
    try:
        answer = check(place, download(step, place, draft, limits, validator=validator))
        if answer.unchanged:
            step.write("unchanged on the server")
            return
        if problem := mismatch(draft, checksums):
            raise Failed(f"{place.url}: {problem}")
        mark.unlink(missing_ok=True)
        if not archive.exists() or file_digest(archive) != file_digest(draft):
            draft.replace(archive)
        write_atomically(mark, answer.validator)
    finally:
        draft.unlink(missing_ok=True)


def mismatch(path: Path, checksums: Sequence[str]) -> str:
    """How the file differs from the first checksum that it does not have; nothing if it has them all."""
    for wanted in checksums:
        algorithm = ALGORITHMS[len(wanted)]
        actual = file_digest(path, algorithm)
        if actual != wanted:
            return f"wrong {algorithm} checksum: expected {wanted}, got {actual}"
    return ""
