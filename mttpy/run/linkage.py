"""Is a test's program linked to the MPI under test? Under another's launcher each rank runs alone, and may pass."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from mttpy.api import Command, Job, Launcher, Step
from mttpy.plan.launchers import command_text

from .launchers import find_program

_LOADER_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
_SEARCHED = 65536
_LOADED = re.compile(r"^\t(\S+) => (?:(/.*) \(0x|not found)", re.MULTILINE)


def wrong_mpi(known: Sequence[Launcher], step: Step, job: Job, command: Command, named: Sequence[str]) -> str:
    """What is wrong, or nothing. `named` has the launcher in the command, if there is one."""
    if not job.executable or not (named or step.context.install):
        return ""
    if not _may_use_mpi(known, step, job.executable):
        return ""
    unchanged = f"LD_LIBRARY_PATH={command.env.get('LD_LIBRARY_PATH')}"
    if "LD_LIBRARY_PATH=" in command_text(command).replace(unchanged, ""):
        return ""  # the command chooses its libraries itself
    step = step.replace(env=command.env)
    loader = [command.env.get(name) for name in _LOADER_VARIABLES]
    question = f"linkage of {job.executable} in {job.section}: {step.workdir} {named} {loader}"
    return step.core.once(question, partial(_inspect, known, step, job.executable, named))


def _inspect(known: Sequence[Launcher], step: Step, name: str, named: Sequence[str]) -> str:
    program = find_program(f"./{name}", step) or find_program(name, step)
    if program is None:
        return ""
    launcher = next(filter(None, (find_program(word, step) for word in named)), None)
    prefix = step.context.install and step.context.install.prefix
    env = dict(step.env)
    if not prefix and launcher and any(launcher.name in each.programs for each in known if each.libraries):
        prefix = launcher.resolve().parent.parent
        # A launcher may put its own libraries first.
        env["LD_LIBRARY_PATH"] = f"{prefix}/lib:{env.get('LD_LIBRARY_PATH', '')}".rstrip(":")

    def problem(ldd: Command) -> str:
        answer = step.context.runner.query(*ldd.argv, env=ldd.env, cwd=ldd.cwd)
        loaded = dict(_LOADED.findall(answer.output))
        return _outside(step, known, loaded, prefix) or _of_another_launcher(known, loaded, launcher)

    ldd = Command(("ldd", str(program)), step.workdir, env)
    found = problem(ldd)
    if found and step.scope.has("wrappers"):  # a container or module may bring other libraries
        found = problem(step.core.wrap(step, ldd))
    if not found:
        return ""
    return f"{name} is linked to {found}"


def _may_use_mpi(known: Sequence[Launcher], step: Step, name: str) -> bool:
    """Spares scripts, and small programs without MPI, the call of `ldd`."""
    try:
        with open(os.path.join(step.workdir, name), "rb", buffering=0) as file:
            start = file.read(_SEARCHED)
    except OSError:  # it may be on PATH
        return True
    if not start.startswith(b"\x7fELF"):
        return False
    return len(start) == _SEARCHED or any(name.encode() in start for each in known for name in each.libraries)


def _outside(step: Step, known: Sequence[Launcher], loaded: Mapping[str, str], prefix: Path | None) -> str:
    if prefix is None:
        return ""
    for launcher in known:
        starts = launcher.libraries
        own = step.core.once(f"libraries {starts} of {prefix}", partial(_libraries, prefix, starts))
        if not own:  # what is under test is a library, or has no such part
            continue
        for name, path in loaded.items():
            if name.startswith(starts) and not _is_among(name, path, own):
                return f"{path or name}, but the MPI under test is in {prefix}"
    return ""


def _libraries(prefix: Path, starts: Sequence[str]) -> list[Path]:
    """Not all that is below the prefix, which may be /usr."""
    return [path for start in starts for folder in ("lib*", "lib*/*") for path in prefix.glob(f"{folder}/{start}*")]


def _is_among(name: str, path: str, own: Sequence[Path]) -> bool:
    if not path:  # not found, but the launcher may know where it is
        return any(each.name == name for each in own)
    return Path(path).resolve() in map(Path.resolve, own)


def _of_another_launcher(known: Sequence[Launcher], loaded: Mapping[str, str], launcher: Path | None) -> str:
    """Tells apart two MPIs that share a prefix, as on Debian."""
    if launcher is None:
        return ""
    real_name = launcher.resolve().name
    families = [each for each in known if each.exclusive]
    own = next((each for each in families if real_name in each.programs), None)
    if own is None:
        return ""
    for other in families:
        for name, path in loaded.items():
            if other is not own and name.startswith(other.exclusive):
                return f"{other.name} ({path or name}), but {launcher} is {own.name}'s"
    return ""
