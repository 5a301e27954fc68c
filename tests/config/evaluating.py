"""Evaluating INI text in this process, with the real funclets and the real supervisor."""

import functools
import os
from pathlib import Path

import pytest

from mttpy.api import Context
from mttpy.config.ini.loader import load
from mttpy.config.ini.overrides import parse_overrides
from mttpy.config.language.scope import Evaluator
from mttpy.extensions.funclets import Funclets
from mttpy.extensions.registry import Registry
from mttpy.process.secrets import Secrets
from mttpy.process.stop import Stop
from mttpy.process.supervisor import Supervisor


@functools.cache
def funclets():
    return Funclets(Registry())


class Ini:
    def __init__(self, folder, runner):
        self.folder, self.runner = folder, runner
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.warnings = []

    def load(self, text, args=(), env=None):
        return load(text, self.folder / "case.ini", parse_overrides(args, env or {}), Path("/opt/bin/mttpy"))

    def scope(self, text, section="cfg", args=(), env=None, **changes):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **(env or {})}
        context = Context(self.scratch, self.scratch, environment, self.runner, self.warnings.append, print)
        return Evaluator(self.load(text, args, env), funclets()).scope(section, context._replace(**changes))

    def variants(self, value, more="", **options):
        return self.scope(f"[cfg]\nv = {value}\n{more}\n", **options).variants("v")

    def values(self, value, more="", **options):
        return [variant.text for variant in self.variants(value, more, **options)]

    def write(self, name, text, executable=False):
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if executable else 0o644)
        return path


@pytest.fixture(scope="module")
def supervisor():
    made = Supervisor(Stop(), Secrets())
    yield made
    made.close()


@pytest.fixture
def ini(tmp_path, supervisor):
    return Ini(tmp_path, supervisor.runner)
