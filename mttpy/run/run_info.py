"""What the journal says of a run before anything has happened in it."""

from __future__ import annotations

import copy
import os
import pwd
import random
import re
import shlex
import time
from collections.abc import Mapping
from pathlib import Path

from mttpy import __version__
from mttpy.analysis.lineage import first_path
from mttpy.api import Allocation, RunInfo, Scope, Section, digest
from mttpy.config.ini.document import CALL_BY_NAME, PREDEFINED, REFERENCE
from mttpy.plan.fingerprint import environment_fingerprint
from mttpy.plan.keys import MttKeys
from mttpy.plan.overridden import overridden
from mttpy.plan.project import Project
from mttpy.process.secrets import MASK, Secrets, is_secret_name
from mttpy.process.steering import steering_variables

# Keys that hold only the names of sections, modules or other keys.
_NAMING = "needs|services|wrappers|matrix|include_section|mpi_(get|install|details)|test_(get|build)|(.*_)?module"


def caller_environment(project: Project) -> str:
    """A digest of the caller's variables. The parts of a split run belong together, whatever their nodes add."""
    if project.options.sharding.is_split:
        return ""
    return environment_fingerprint(project.document, project.scope.context.host_env, project.hooks.schedulers())


def run_info(project: Project, settings: MttKeys, environment: str) -> RunInfo:
    """`environment` is from `caller_environment`."""
    options = project.options
    context = project.scope.context
    seed = settings.seed
    if seed is None:
        seed = random.randrange(2**31)
    history = project.history(settings)
    secrets = project.supervisor.secrets
    info = RunInfo(
        id="",
        started=time.time(),
        ini=str(project.document.path),
        arguments=tuple(options.arguments),
        overrides=tuple(options.overrides),
        cwd=str(options.cwd),
        scratch=str(context.scratch),
        history=str(history.folder),
        version=__version__,
        host=os.uname().nodename,
        user=context.env.get("USER") or _user_name(),
        description=settings.description,
        trial=settings.trial,
        seed=seed,
        sample="" if settings.sample == "all" else settings.sample,
        config={section.name: _written(section, secrets) for section in project.document.values()},
        partial=options.is_partial,
        overridden=overridden(project),
        environment=_without_secrets(steering_variables(context.host_env)),
        secrets=len(secrets.values) + len(secrets.words),
        variables=environment,
        against=shlex.join(map(secrets.redact, options.against)),
    )
    info = secrets.mask_fields(info, ("arguments", "overrides", "description", "environment"))
    chosen = (options.sections, options.no_sections, options.phases, options.select, sorted(options.ids or ()))
    # Of the masked text, so that a run resumes with a new token.
    fingerprint = digest(info.config, chosen, options.only_new, options.only_failed, settings.sample, environment)
    if info.against:
        fingerprint = digest(fingerprint, info.against)
    return info._replace(fingerprint=fingerprint, first_ini=first_path(history, info))


def with_hosts(info: RunInfo, project: Project, scope: Scope, workers: int) -> RunInfo:
    """`scope` has the allocation, and the environment of `[MTT]`."""
    allocation = scope.context.allocation or Allocation("local", ())
    slots = {host.name: host.slots for host in allocation.hosts}
    partition = allocation.partition
    if not allocation.job_id and slots.keys() <= {info.host, "localhost"} and _is_generated(info.host, scope):
        partition = f"{sum(slots.values())} x {_processor()}"
    return info._replace(
        jobs=workers, allocation=allocation.kind, job_id=allocation.job_id, hosts=slots, partition=partition
    )


def _is_generated(host: str, scope: Scope) -> bool:
    """A pod, a container or a hosted CI runner has another name tomorrow."""
    is_pod = "KUBERNETES_SERVICE_HOST" in scope.context.host_env and re.search(r"-[a-z0-9]{5}$", host)
    return bool(is_pod or re.fullmatch(r"[0-9a-f]{12}|runnervm.*|runner-.*-concurrent-.*|fv-az.*", host))


def _processor() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else os.uname().machine


def _written(section: Section, secrets: Secrets) -> dict[str, str]:
    entries = section.entries.items()
    written = _without_secrets({key: entry.text for key, entry in entries if entry.origin is not PREDEFINED})
    return {key: _masked(key, text, secrets) for key, text in written.items()}


def _masked(key: str, text: str, secrets: Secrets) -> str:
    """The history follows names from section to section, and one that is like a weak secret gives nothing away."""
    if not secrets.words:
        return secrets.redact(text)
    strong = copy.copy(secrets)
    strong.words = ()
    text = strong.redact(text)
    if re.fullmatch(_NAMING, key):
        return text
    masked = ""
    end = 0
    for name in re.finditer(f"{REFERENCE}|{CALL_BY_NAME}", text):
        masked += secrets.redact(text[end : name.start()]) + name[0]
        end = name.end()
    return masked + secrets.redact(text[end:])


def _without_secrets(values: Mapping[str, str]) -> dict[str, str]:
    return {name: MASK if is_secret_name(name) else value for name, value in values.items()}


def _user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # containers often run as a user with no name
        return str(os.getuid())
