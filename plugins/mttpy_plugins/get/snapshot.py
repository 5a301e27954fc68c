"""Download the newest Open MPI nightly snapshot, and check it against the checksums published beside it."""

from __future__ import annotations

import contextlib
import json
import re
import time
from pathlib import Path

from mttpy.api import Cancelled, Failed, Skip, Source, Step, hookimpl, human_duration, key, local_path, write_atomically

from ..http_client import Answer, Remote, check, download
from .download import ALGORITHMS, TransferKeys, downloaded

_LONGEST_LISTING = 8 * 2**20
_ABSENT = (403, 404, 410)  # object stores answer 403 for a name that is not there


class SnapshotKeys(TransferKeys):
    ompi_snapshot_url: str = key("The folder that holds latest_snapshot.txt.")
    ompi_snapshot_version_file: str = key(
        "Holds the last version tested. While that is still the newest, the get and its dependants are skipped.",
        default="",
    )
    mpi_name: str = key("The MPI's name on the results server; by default the section's.", default="")


@hookimpl
def mtt_mpi_get(step: Step, keys: SnapshotKeys) -> Source:
    folder = keys.place(step, "ompi_snapshot_url", keys.ompi_snapshot_url)
    latest = _listing(step, keys, folder.at("latest_snapshot.txt"), optional=False)
    version = latest.text.strip()
    if not re.fullmatch(r"\w[\w.+~-]{0,200}", version, re.ASCII):
        raise Failed(f"{folder.at('latest_snapshot.txt').url} does not hold a version: {version[:60]!r}")
    record = None
    if keys.ompi_snapshot_version_file:
        record = local_path(step.scope, "ompi_snapshot_version_file", keys.ompi_snapshot_version_file)
        if not step.context.force and record.is_file() and record.read_bytes().split()[:1] == [version.encode()]:
            raise Skip(f"{version} has been tested already, says {record}{_age(latest.modified)}")
    name = f"openmpi-{version}.tar.gz"
    checksums = _published_checksums(step, keys, folder, version, name)
    if not checksums:
        step.notes.append(f"the server publishes no checksum for {name}")
    source = downloaded(step, folder.at(name), keys.limits(), checksums, name, version)
    if record:
        step.core.at_end("ompi_snapshot_version_file", lambda: _mark_tested(step, record, version))
    if keys.mpi_name:
        return source._replace(info={**source.info, "mpi_name": keys.mpi_name})
    return source


mtt_test_get = mtt_mpi_get


def _age(published: float) -> str:
    """A server whose nightly build has stopped would otherwise look like a quiet night."""
    if not 0 < published < time.time():
        return ""
    day = time.strftime("%Y-%m-%d", time.localtime(published))
    return f"; it was published on {day}, {human_duration(time.time() - published)} ago"


def _mark_tested(step: Step, record: Path, version: str) -> None:
    """Only after a whole run: one that was cut short must find its snapshot again."""
    with contextlib.suppress(Cancelled):
        step.context.runner.sleep(0)
        write_atomically(record, version + "\n")


def _published_checksums(step: Step, keys: SnapshotKeys, folder: Remote, version: str, name: str) -> list[str]:
    found: list[object] = []
    with contextlib.suppress(ValueError, LookupError, TypeError):
        facts = json.loads(_listing(step, keys, folder.at(f"build-openmpi-{version}.json")).text)["files"][name]
        found = [facts[kind] for kind in ALGORITHMS.values() if kind in facts]
    if not found:
        line = re.compile(rf"^(\S+)\s+\*?(?:\S*/)?{re.escape(name)}\s*$", re.MULTILINE)
        for listing in ("sha256sums.txt", "sha1sums.txt", "md5sums.txt"):
            found += line.findall(_listing(step, keys, folder.at(listing)).text)
    checksums = [str(checksum).lower() for checksum in found]
    if any(len(checksum) not in ALGORITHMS for checksum in checksums):
        raise Failed(f"a checksum that {folder.url} publishes for {name} is damaged")
    return checksums


def _listing(step: Step, keys: SnapshotKeys, place: Remote, optional: bool = True) -> Answer:
    target = step.workdir / "listing"
    answer = download(step, place, target, keys.limits()._replace(size=_LONGEST_LISTING))
    if optional and answer.status in _ABSENT:
        return answer
    return check(place, answer)._replace(text=target.read_text(encoding="utf-8-sig", errors="replace"))
