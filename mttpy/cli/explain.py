"""Show where a key's value comes from, and each step of its expansion. Only read-only queries are run."""

from __future__ import annotations

import argparse
import contextlib

from mttpy.api import ConfigError
from mttpy.check.explain import explain
from mttpy.config.language.scope import IniScope
from mttpy.loading import open_project
from mttpy.plan.environment import edited
from mttpy.plan.secrets import learn_computed_secrets
from mttpy.run.listener import WarningsTo

from . import arguments
from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mttpy explain -f FILE SECTION,KEY [key=value ...]"
    arguments.add_files(parser)


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    targets = [word for word in args.words if "," in word and "=" not in word]
    if not targets:
        raise ConfigError("say what to explain as SECTION,KEY, such as: mttpy explain -f FILE 'Test run: ring,np'")
    args.words = [word for word in args.words if word not in targets]
    listener = WarningsTo(terminal.warning)
    for name in arguments.files(args):
        with open_project(name, arguments.options(args), listener, dry=True) as project:
            learn_computed_secrets(project)
            terminal.mask = project.supervisor.secrets.mask
            scope = project.scope
            with contextlib.suppress(ConfigError):  # it may be `setenv` itself that needs explaining
                scope = scope.replace(env=edited(scope))
            assert isinstance(scope, IniScope)
            for section, _, key in (target.rpartition(",") for target in targets):
                for line in explain(scope, section.strip(), key.strip(), project.registry):
                    terminal.print(line)
    return 0
