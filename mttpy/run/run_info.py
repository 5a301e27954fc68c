"""What the journal says of a run before anything has happened in it."""

from __future__ import annotations

import os
import pwd
import random
import time

from mttpy import __version__
from mttpy.api import Allocation, RunInfo, Scope, Section, digest
from mttpy.config.ini.document import PREDEFINED
from mttpy.plan.keys import MttKeys
from mttpy.plan.project import Project
from mttpy.process.secrets import MASK, is_secret_name


def run_info(project: Project, settings: MttKeys, environment: str) -> RunInfo:
    """`environment` is the digest of the caller's variables."""
    options = project.options
    context = project.scope.context
    seed = settings.seed
    if seed is None:
        seed = random.randrange(2**31)
    info = RunInfo(
        id="",
        started=time.time(),
        ini=str(project.document.path),
        arguments=tuple(options.arguments),
        overrides=tuple(options.overrides),
        cwd=str(options.cwd),
        scratch=str(context.scratch),
        history=str(project.history(settings).folder),
        version=__version__,
        host=os.uname().nodename,
        user=context.env.get("USER") or _user_name(),
        description=settings.description,
        trial=settings.trial,
        seed=seed,
        sample="" if settings.sample == "all" else settings.sample,
        config={section.name: _written(section) for section in project.document.values()},
        partial=options.is_partial,
    )
    # Masked before the digest, so that a run resumes with a new token.
    info = project.supervisor.secrets.mask_fields(info, ("arguments", "overrides", "description", "config"))
    chosen = (options.sections, options.no_sections, options.phases, options.select, sorted(options.ids or ()))
    fingerprint = digest(info.config, chosen, options.only_new, options.only_failed, settings.sample, environment)
    return info._replace(fingerprint=fingerprint)


def with_hosts(info: RunInfo, project: Project, scope: Scope, workers: int) -> RunInfo:
    """`scope` has the allocation, and the environment of `[MTT]`."""
    allocation = scope.context.allocation or Allocation("local", ())
    slots = {host.name: host.slots for host in allocation.hosts}
    return info._replace(jobs=workers, allocation=allocation.kind, job_id=allocation.job_id, hosts=slots)


def _written(section: Section) -> dict[str, str]:
    entries = {key: entry for key, entry in section.entries.items() if entry.origin is not PREDEFINED}
    return {key: MASK if is_secret_name(key) else entry.text for key, entry in entries.items()}


def _user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # containers often run as a user with no name
        return str(os.getuid())
