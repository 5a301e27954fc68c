"""Run every rank under valgrind or another tool, so that it reports the test's faults and not the MPI's known ones."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

from mttpy.api import Job, MttError, Result, Step, excerpt, hookimpl, write_atomically

from .common import installed_program

_TOOL = "MTTPY_RUN_UNDER"  # mttpy puts this command before the program
_TEMPLATES = Path(__file__).with_name("templates")
# The exit status tells of a report that went to a file. Suppressions need deep stacks, also of unloaded components.
_VALGRIND_OPTIONS = ("--quiet", "--error-exitcode=99", "--num-callers=40", "--keep-debuginfo=yes")


@hookimpl
def mtt_around_job(step: Step, job: Job, run: Callable[[Step], Result]) -> Result:
    if not job.run_under:
        return run(step)
    tool, *options = job.run_under
    if tool == "sanitizers":
        words = ["/bin/sh", str(_shipped(step) / "sanitizers.sh")]
    elif Path(tool).name == "valgrind":
        words = [_found(step, tool), *_for_valgrind(step, job)]
    else:
        words = [_found(step, tool)]
    return run(step.replace(env={**step.env, _TOOL: shlex.join([*words, *options])}))


def _for_valgrind(step: Step, job: Job) -> list[str]:
    files = [_shipped(step) / "valgrind.supp"]
    if launcher := installed_program(step, "mpirun", "mpiexec", "oshrun", "ucx_info"):
        files += sorted(Path(launcher).parents[1].glob("share/*/*valgrind*.supp"))
    options = [*_VALGRIND_OPTIONS, *(f"--suppressions={file}" for file in files)]
    if _may_start_the_test(step, step.workdir / job.executable):
        options.append("--trace-children=yes")
    return options


def _may_start_the_test(step: Step, program: Path) -> bool:
    """As libtool's wrapper script does, or `sh`, `env` or another program from outside the build."""
    if not (program.is_file() and excerpt(program, 256).startswith("\x7fELF")):
        return True
    built = step.context.built
    return built is not None and not program.resolve().is_relative_to(built.root.resolve())


def _found(step: Step, tool: str) -> str:
    """By its whole path, since a rank on another host has another PATH. Wrappers may bring a tool of their own."""
    if step.scope.has("wrappers") or "/" in tool:
        return tool
    if path := shutil.which(tool, path=step.env.get("PATH", "")):
        return path
    raise MttError(f"run_under: there is no {tool} on PATH", step.scope.origin("run_under"))


def _shipped(step: Step) -> Path:
    """The folder of mttpy's own suppressions. Other hosts are sure to see the scratch, but not mttpy's installation."""
    folder = step.context.scratch / "tmp" / "run-under"

    def copy() -> Path:
        for file in _TEMPLATES.iterdir():
            write_atomically(folder / file.name, file.read_bytes())
        return folder

    return step.core.once("suppressions", copy)
