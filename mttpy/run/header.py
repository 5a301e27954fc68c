"""What the journal says of a run before anything has happened in it."""

from __future__ import annotations

import os
import pwd
import random
import time

from mttpy import __version__
from mttpy.api import RunInfo, digest
from mttpy.config.ini.document import PREDEFINED
from mttpy.plan.keys import MttKeys
from mttpy.plan.project import Project
from mttpy.process.secrets import MASK, is_secret_name

from .recorder import masked


def run_info(project: Project, settings: MttKeys) -> RunInfo:
    options, context, secrets = project.options, project.scope.context, project.supervisor.secrets
    config = {
        section.name: {
            key: MASK if is_secret_name(key) else entry.text
            for key, entry in section.entries.items()
            if entry.origin is not PREDEFINED
        }
        for section in project.document.values()
    }
    config = masked(config, secrets)
    chosen = (options.sections, options.no_sections, options.phases, options.select, sorted(options.ids or ()))
    return RunInfo(
        id="",
        started=time.time(),
        ini=str(project.document.path),
        arguments=masked(options.arguments, secrets),
        overrides=masked(options.overrides, secrets),
        cwd=str(options.cwd),
        scratch=str(context.scratch),
        history=str(settings.history or context.scratch / "history"),
        version=__version__,
        host=os.uname().nodename,
        user=context.env.get("USER") or _user_name(),
        description=secrets.redact(settings.description),
        trial=settings.trial,
        seed=random.randrange(2**31) if settings.seed is None else settings.seed,
        sample="" if settings.sample == "all" else settings.sample,
        config=config,
        fingerprint=digest(
            config, chosen, options.only_new, options.only_failed, settings.sample, project.surroundings()
        ),
        partial=options.is_partial,
    )


def _user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # containers often run as a user with no name
        return str(os.getuid())
