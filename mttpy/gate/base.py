"""The base is the INI with the `--against` overrides on top. One that is really the branch would excuse anything."""

from __future__ import annotations

import re

from mttpy.api import ConfigError, Override
from mttpy.check.preflight import preflight
from mttpy.config.ini.document import REFERENCE
from mttpy.config.ini.overrides import parse_overrides
from mttpy.loading import open_project
from mttpy.plan.options import Options
from mttpy.plan.project import Project
from mttpy.plan.secrets import learn_written_secrets
from mttpy.run.listener import Listener


def base_options(branch: Project) -> Options:
    """It has a scratch of its own, so that each side keeps its sources and builds from push to push."""
    options = branch.options
    scratch = branch.scope.context.scratch / "base"
    return options._replace(overrides=[*options.overrides, *options.against], against=(), scratch=scratch)


def check_base(branch: Project) -> None:
    """Raises `ConfigError` if there can be no gate, before anything is fetched."""
    options = branch.options
    if options.only_new:
        raise ConfigError("--against cannot go with --only-new, which would leave out the last push's failures")
    if branch.selection.borrowed or branch.restarts or branch.selection.awaits_restart:
        raise ConfigError("--against cannot build the base of a file that uses another file's installs")
    overrides = parse_overrides(options.against, {})
    with open_project(branch.document.path, base_options(branch), Listener(), dry=True) as base:
        learn_written_secrets(base.document, branch.supervisor.secrets, base.scope.context.env)
        origins = {override.origin for override in overrides}
        for problem in preflight(base):
            if problem.origin in origins or (problem.is_error and not options.keep_going):
                raise ConfigError(f"--against: {problem}")
        for override in overrides:
            _check_effect(override, branch, base)
        if all(dict(base.document[name]) == dict(section) for name, section in branch.document.items()):
            raise ConfigError("--against changes no key, so the base would be the branch itself")


def _check_effect(override: Override, branch: Project, base: Project) -> None:
    key = override.key
    first_script = branch.document["MTT"].get("before_mtt_start_exec", "") if "MTT" in branch.document else ""
    if key in re.findall(REFERENCE, first_script.lower()):
        raise ConfigError(f"--against: before_mtt_start_exec reads '{key}', but runs once for both sides; use a [Step]")
    for later in base.document.overrides[len(parse_overrides(base.options.overrides, {})) :]:
        if later.key == key and any(override.matches(name) and later.matches(name) for name in base.document):
            raise ConfigError(f"--against: the {later.origin} would set '{key}' on the base too")
