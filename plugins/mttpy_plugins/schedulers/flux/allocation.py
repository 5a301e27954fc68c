"""The nodes, GPUs and end of the Flux instance that mttpy runs in. The environment has only its address."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from typing import Any

from mttpy.api import Allocation, Cancelled, Host, MttError, Scope

from ..host_sources import expand_hostlist
from .plugin import NAME

_NO_LIMIT = 2**32 - 1  # as `flux job timeleft` says it


def describe(scope: Scope) -> Allocation | None:
    """None if the instance's nodes are not mttpy's to fill: it is one task of a job there, or a guest."""
    env = scope.context.env
    if "FLUX_JOB_ID" in env or int(_required(scope, "getattr", "security.owner")) != os.getuid():
        return None
    hosts = hosts_in(json.loads(_required(scope, "resource", "R", "--states=up")))
    if not hosts:
        raise MttError(f"the Flux instance at {env['FLUX_URI']} has no node that is up")
    allocation = Allocation(NAME, hosts, job_id=plain_id(_ask(scope, "getattr", "jobid")))
    if scope.context.dry:  # nothing will be started
        return allocation
    return allocation._replace(ends_at=_end(scope), partition=_queue(scope, allocation.job_id))


def hosts_in(resources: Mapping[str, Any]) -> tuple[Host, ...]:
    """Those of a resource set, by rank, with a slot for each core."""
    execution = resources["execution"]
    children = {rank: group["children"] for group in execution["R_lite"] for rank in ids_in(group["rank"])}
    machines = expand_hostlist(",".join(execution.get("nodelist") or ()))
    hosts: dict[str, Host] = {}
    for rank, machine in zip(sorted(children), machines, strict=True):
        name = further_broker(machine, rank) if machine in hosts else machine
        own = children[rank]
        hosts[name] = Host(name, slots=len(ids_in(own["core"])), gpus=len(ids_in(own.get("gpu", ""))))
    return tuple(hosts.values())


def further_broker(machine: str, rank: int) -> str:
    """Flux takes each broker for a node, even where several share a machine, as in a test instance."""
    return f"{machine}+{rank}"


def plain_id(job_id: str) -> str:
    """In the form that can be typed anywhere."""
    return job_id.replace("ƒ", "f")


def ids_in(idset: str) -> list[int]:
    if not idset:
        return []
    return list(map(int, expand_hostlist(f"[{idset.strip('[]')}]")))


def _end(scope: Scope) -> float | None:
    left = _ask(scope, "job", "timeleft")
    if not left.isdecimal():
        scope.context.warn("going on without knowing the job's end: `flux job timeleft` failed")
        return None
    if int(left) >= _NO_LIMIT:
        return None
    return time.time() + int(left)


def _queue(scope: Scope, job_id: str) -> str:
    """The one to which the instance's own job was submitted."""
    jobspec = job_id and _ask(scope, "--parent", "job", "info", job_id, "jobspec")
    if not jobspec:
        return ""
    return str(json.loads(jobspec)["attributes"]["system"].get("queue", ""))


def _required(scope: Scope, *arguments: str) -> str:
    """Without the answer, the tests would pass on this host alone."""
    if answer := _ask(scope, *arguments):
        return answer
    address = scope.context.env["FLUX_URI"]
    raise MttError(f"FLUX_URI is {address}, but `flux {' '.join(arguments)}` fails; unset it to run without Flux")


def _ask(scope: Scope, *arguments: str) -> str:
    """Empty if it fails."""
    ended = scope.context.runner.query("flux", *arguments, env=scope.context.env)
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if not ended.ok:
        return ""
    return ended.output.strip()
