"""Finds the Flux jobs of one run's commands by the tag in their environment, and ends them if mttpy is killed.

    flux python keeper.py SOCKET

It stays for the whole run, because a `flux jobs` for each test would take as long as the launch, and because a killed
mttpy's processes have only a second left. Flux's own Python runs it: that may be 3.6, and has no mttpy.
"""

# ruff: noqa: UP006, UP035, B905

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
import time
from typing import Any, Dict, List

import flux  # type: ignore[import-not-found]
import flux.constants  # type: ignore[import-not-found]
import flux.hostlist  # type: ignore[import-not-found]
import flux.idset  # type: ignore[import-not-found]
import flux.job  # type: ignore[import-not-found]

TAG_VARIABLE = "OMPI_MTTPY_TAG"
_LOOK_BACK = 60.0  # the instance may hold the jobs of many earlier runs
_OVERLAP = 5.0  # between two listings, for a job that was ending during the first
_LATE_SUBMISSION = 1.0


class Jobs:
    """Those that carry this run's tag."""

    def __init__(self) -> None:
        self._flux = flux.Flux()
        self._run = os.environ[TAG_VARIABLE].partition(".")[0] + "."
        self._tags: Dict[int, str] = {}
        self._by_tag: Dict[str, Dict[int, Any]] = {}
        self._since = time.time() - _LOOK_BACK

    def answer(self, tag: str, end: bool) -> List[Dict[str, Any]]:
        """The fields of `FluxJob` for each job of one command."""
        self._refresh()
        jobs = sorted(self._by_tag.get(tag, {}).values(), key=lambda job: job["t_submit"])
        if end:
            self._end(jobs)
        return list(map(self._describe, jobs))

    def end_all(self) -> None:
        self._refresh()
        for jobs in self._by_tag.values():
            self._end(list(jobs.values()))

    def _refresh(self) -> None:
        """Lists the active jobs, and those that have ended lately."""
        fields = ["state", "t_submit", "t_run", "t_inactive", "ranks", "nodelist"]
        listed = flux.job.job_list(self._flux, max_entries=0, attrs=fields, since=self._since).get_jobs()
        for job in listed:
            self._since = max(self._since, job.get("t_inactive", 0) - _OVERLAP)
            tag = self._tag_of(job["id"])
            if tag.startswith(self._run):
                self._by_tag.setdefault(tag, {})[job["id"]] = job

    def _tag_of(self, job_id: int) -> str:
        if job_id not in self._tags:
            found = flux.job.job_kvs_lookup(self._flux, job_id, original=True)  # only the original has the environment
            system = found["jobspec"]["attributes"]["system"] if found else {}
            self._tags[job_id] = system.get("environment", {}).get(TAG_VARIABLE, "")
        return self._tags[job_id]

    def _end(self, jobs: List[Any]) -> None:
        """Their `flux run` has passed SIGTERM on, so they get no second grace."""
        for job in filter(_is_active, jobs):
            with contextlib.suppress(OSError):  # it has just ended, or never ran
                flux.job.cancel(self._flux, job["id"], "its test has ended")
                flux.job.kill(self._flux, job["id"], signal.SIGKILL)

    def _describe(self, job: Any) -> Dict[str, Any]:
        return {
            "id": flux.job.JobID(job["id"]).f58,
            "is_active": _is_active(job),
            "submitted": job["t_submit"],
            "dequeued": job.get("t_run") or job.get("t_inactive"),
            "nodes": self._nodes(job),
        }

    def _nodes(self, job: Any) -> List[Any]:
        if "t_run" not in job:
            return []
        tasks = self._tasks_by_node(job["id"])
        nodes = zip(flux.idset.IDset(job["ranks"]), flux.hostlist.Hostlist(job["nodelist"]))
        return [(rank, machine, tasks.get(place, 0)) for place, (rank, machine) in enumerate(nodes)]

    def _tasks_by_node(self, job_id: int) -> Dict[int, int]:
        """By the task map that the job's shell posts once all tasks have started."""
        log = "guest.exec.eventlog"
        found = flux.job.job_kvs_lookup(self._flux, job_id, keys=[log]) or {log: ""}
        tasks: Dict[int, int] = {}
        for event in map(json.loads, found[log].splitlines()):
            if event["name"] == "shell.start":
                for first, count, each, rounds in event["context"]["taskmap"]["map"]:
                    for place in range(first, first + count):
                        tasks[place] = tasks.get(place, 0) + each * rounds
        return tasks


def _is_active(job: Any) -> bool:
    return bool(job["state"] != flux.constants.FLUX_JOB_STATE_INACTIVE)


def serve(jobs: Jobs, path: str) -> None:
    """Each connection brings one line of JSON, and gets one back."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path + ".new")
        listener.listen(socket.SOMAXCONN)
        os.rename(path + ".new", path)
        while True:
            connection, _ = listener.accept()
            with contextlib.suppress(ConnectionError), connection, connection.makefile() as stream:
                question = stream.readline()
                if question:
                    connection.sendall(json.dumps(jobs.answer(**json.loads(question))).encode())


def main(path: str) -> None:
    """mttpy ends it with SIGINT. SIGTERM means that mttpy is gone, and a job may still be on its way into the queue."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    jobs = Jobs()
    try:
        serve(jobs, path)
    except KeyboardInterrupt:
        jobs.end_all()
    except SystemExit:
        shutil.rmtree(os.path.dirname(path), ignore_errors=True)
        deadline = time.monotonic() + _LATE_SUBMISSION
        while time.monotonic() < deadline:
            jobs.end_all()
            time.sleep(0.05)


if __name__ == "__main__":
    main(sys.argv[1])
