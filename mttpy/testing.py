"""pytest fixtures for plugin authors. Enable them with `pytest_plugins = ["mttpy.testing"]`."""

import contextlib
import os
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pytest

from mttpy import engine
from mttpy.api import EMPTY, Result, RunView, Step
from mttpy.standalone import standalone
from mttpy.store.scratch import runs

# Left out of the environment, so that a test gives the same answer inside a batch job, a container or a CI system.
_AMBIENT = ("SLURM_", "FLUX_", "PBS_", "LSB_", "MTT_OPT_", "GITHUB_", "TF_BUILD", "AGENT_ID", "PYTHONUNBUFFERED")


class Ran(NamedTuple):
    """What one `mttpy` command did."""

    status: int
    out: str
    err: str
    scratch: Path

    @property
    def view(self) -> RunView:
        return engine.results(self.scratch)

    @property
    def results(self) -> list[Result]:
        """Those of the scratch's latest run, read now; none if it has no run."""
        return list(self.view.results) if next(runs(self.scratch), None) else []

    @property
    def tests(self) -> list[Result]:
        return [result for result in self.results if result.phase in ("test_run", "step")]

    def result(self, name: str, phase: str | None = None) -> Result:
        """The one result of that name."""
        found = [result for result in self.results if result.name == name and phase in (None, result.phase)]
        assert len(found) == 1, f"{len(found)} results are named {name!r}\n{self.out}{self.err}"
        return found[0]


class Mtt:
    """Runs the real command line in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / "scratch"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_AMBIENT)}
        self._started: list[subprocess.Popen[str]] = []

    def write(self, name: str, text: str) -> Path:
        """Write a file, less its common indentation. One that starts with `#!` is executable."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text := textwrap.dedent(text).lstrip("\n"))
        path.chmod(0o755 if text.startswith("#!") else 0o644)
        return path

    def run(self, ini: str | Path, *arguments: str | Path, env: Mapping[str, str] = EMPTY) -> Ran:
        """Run INI text, or an INI file, in `scratch`."""
        return self.wait(self.start(ini, *arguments, env=env))

    def command(self, *arguments: str | Path, env: Mapping[str, str] = EMPTY) -> Ran:
        """Any `mttpy` command."""
        return self.wait(self._spawn(arguments, env))

    def start(self, ini: str | Path, *arguments: str | Path, env: Mapping[str, str] = EMPTY) -> subprocess.Popen[str]:
        """`run` in the background; finish with `wait`."""
        path = self.write("test.ini", ini) if isinstance(ini, str) and "\n" in ini else ini
        return self._spawn(("-f", path, "-s", self.scratch, *arguments), env)

    def wait(self, process: subprocess.Popen[str], timeout: float = 600) -> Ran:
        out, err = process.communicate(timeout=timeout)
        assert "Traceback (most recent call last)" not in err, err
        return Ran(process.returncode, out, err, self.scratch)

    def close(self) -> None:
        for process in self._started:
            with process:
                process.kill()

    def _spawn(self, arguments: tuple[str | Path, ...], env: Mapping[str, str]) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [sys.executable, "-m", "mttpy", *arguments],
            cwd=self.folder,
            env={**self.env, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process


@pytest.fixture
def mtt(tmp_path: Path) -> Iterator[Mtt]:
    """`mtt.run(INI_TEXT)` runs it through the command line, and gives its exit status, output and results."""
    with contextlib.closing(Mtt(tmp_path)) as runner:
        yield runner


@pytest.fixture
def mtt_step(mtt: Mtt) -> Iterator[Callable[..., Step]]:
    """`mtt_step("key = value", **context)` gives a real `Step` at a section with those lines, for calling a hook
    directly. It works in `mtt.folder`; `step.scope.bind(MyKeys)` gives the keys."""
    with contextlib.ExitStack() as stack:

        def make(lines: str = "", **context: object) -> Step:
            options = engine.Options(scratch=mtt.scratch, cwd=mtt.folder, env=mtt.env)
            mtt.scratch.mkdir(exist_ok=True)
            alone = stack.enter_context(standalone("test.ini", options, text=f"[Test]\n{textwrap.dedent(lines)}"))
            return alone.step("Test").replace(**{"cwd": mtt.folder, **context})

        yield make
