"""What is being installed, built or tested. Each is empty outside the phase that knows the answer."""

from __future__ import annotations

import os
from collections.abc import Callable

from mttpy.api import Evaluation, Exit, Funclet, Scope, Value, funclet, tail

from .text import perl_regex

_MOST_OUTPUT = 4 * 2**20
_PHASES = {
    "mpi_get": "MPI Get",
    "mpi_install": "MPI Install",
    "test_get": "Test Get",
    "test_build": "Test Build",
    "test_run": "Test Run",
}


@funclet(outside=True)
def scratch_root(scope: Scope) -> str:
    """The scratch folder's absolute path."""
    return str(scope.context.scratch)


@funclet()
def local_scratch_root() -> str:
    """Always empty."""
    return ""


@funclet(aliases=["pwd"], outside=True)
def cwd(scope: Scope) -> str:
    """The working folder: the scratch, outside a phase."""
    return str(scope.context.cwd)


@funclet(outside=True)
def pwd_mtt(scope: Scope) -> str:
    """The folder of the mttpy program."""
    return scope.at("MTT").get("program_dir")


@funclet(outside=True)
def getenv(scope: Scope, name: str) -> str | None:
    """An environment variable, or undefined."""
    return scope.context.env.get(name)


@funclet(needs="job")
def test_np(scope: Scope) -> int | None:
    """The test's number of processes."""
    return scope.context.test.np if scope.context.test else None


@funclet(needs="job", outside=True)
def test_argv(scope: Scope) -> str | None:
    """The test's arguments."""
    return scope.context.test.argv if scope.context.test else None


@funclet(needs="job", outside=True)
def test_command_line(scope: Scope) -> str | None:
    """The test's whole command, once it is launched."""
    return scope.context.test.command if scope.context.test else None


@funclet(needs="job", outside=True)
def test_executable(scope: Scope) -> str | None:
    """The test's program, as it was listed."""
    return scope.context.test.executable if scope.context.test else None


def _absolute_executable(scope: Scope) -> str:
    test, built = scope.context.test, scope.context.built
    if not test or not test.executable:
        return ""
    return os.path.normpath(os.path.join(built.root if built else scope.context.cwd, test.executable))


@funclet(needs="job", outside=True)
def test_executable_abspath(scope: Scope) -> str:
    """The absolute path of the test's program."""
    return _absolute_executable(scope)


@funclet(needs="job", outside=True)
def test_executable_dir(scope: Scope) -> str:
    """The folder of the test's program."""
    return os.path.dirname(_absolute_executable(scope))


@funclet(needs="job", outside=True)
def test_executable_basename(scope: Scope) -> str:
    """The file name of the test's program."""
    return os.path.basename(_absolute_executable(scope))


@funclet(needs="build", outside=True)
def test_build_dir(scope: Scope) -> str:
    """The top folder of the test build."""
    context = scope.context
    return str(context.built.root if context.built else (context.phase == "test_build" and context.workdir) or "")


@funclet(aliases=["test_prefix_pretty", "get_mpi_install_dir"], needs="build", outside=True)
def test_prefix(scope: Scope) -> str:
    """The prefix of the MPI that is being installed or used."""
    return str((scope.context.install and scope.context.install.prefix) or "")


@funclet(aliases=["get_mpi_builddir"], needs="build", outside=True)
def get_mpi_srcdir(scope: Scope) -> str:
    """The private copy of the source that is being installed."""
    return str(scope.context.workdir or "")


def _own_key(evaluation: Evaluation, key: str) -> Value:
    """A key of the active section, where the test's group has the first word."""
    context = evaluation.scope.context
    if not context.section:
        return None
    value = evaluation.lookup(context.section, context.test.key_prefix + key) if context.test else None
    return evaluation.lookup(context.section, key) if value is None else value


@funclet()
def test_ini_param(evaluation: Evaluation, key: str) -> Value:
    """A key of the section that is being run."""
    return _own_key(evaluation, key)


@funclet()
def test_alloc(evaluation: Evaluation) -> Value:
    """The `alloc` of the section that is being run."""
    return _own_key(evaluation, "alloc")


@funclet()
def test_extra_mpi_argv(evaluation: Evaluation) -> Value:
    """The `mpi_extra_argv` of the section that is being run."""
    return _own_key(evaluation, "mpi_extra_argv")


@funclet()
def test_mpirun_args(evaluation: Evaluation) -> Value:
    """The `mpirun_args` of the section that is being run."""
    return _own_key(evaluation, "mpirun_args")


@funclet()
def mpi_details(evaluation: Evaluation, field: str) -> Value:
    """The `mpi_details:FIELD` of the section that is being run, else that key of its [MPI Details]."""
    value = _own_key(evaluation, f"mpi_details:{field}")
    details = evaluation.scope.context.sections.get("mpi_details")
    return evaluation.lookup(details, field) if value is None and details else value


def _last_command(evaluation: Evaluation) -> Exit | None:
    return evaluation.last_command or evaluation.scope.context.exit


def _status(name: str, help: str, read: Callable[[Exit], int], *aliases: str) -> tuple[Funclet, Funclet]:
    """The `test_` and the `cmd_` funclet for one fact about how a process ended."""

    def of_test(scope: Scope) -> int | None:
        return read(scope.context.exit) if scope.context.exit else None

    def of_command(evaluation: Evaluation) -> int | None:
        return read(ended) if (ended := _last_command(evaluation)) else None

    of_test.__doc__, of_command.__doc__ = help.format("the test"), help.format("the last command")
    for_test = funclet(f"test_{name}", aliases=aliases, needs="exit")(of_test)
    return for_test, funclet(f"cmd_{name}", needs="exit")(of_command)


test_wifexited, cmd_wifexited = _status("wifexited", "Did {} exit by itself?", lambda ended: ended.signal is None)
test_wifsignaled, cmd_wifsignaled = _status("wifsignaled", "Did a signal end {}?", lambda ended: bool(ended.signal))
test_wtermsig, cmd_wtermsig = _status("wtermsig", "The signal that ended {}, or 0.", lambda ended: ended.signal or 0)
test_wexitstatus, cmd_wexitstatus = _status(
    "wexitstatus", "The exit status of {}; 0 after a signal.", lambda ended: ended.code or 0, "test_exit_status"
)


@funclet(needs="exit")
def cmd_pid(evaluation: Evaluation) -> int | None:
    """The process id of the last command."""
    return ended.pid if (ended := _last_command(evaluation)) else None


@funclet(needs="exit", outside=True)
def cmd_stdout(evaluation: Evaluation) -> str:
    """The output of the last command: at most its final 4 MiB."""
    log, ended = evaluation.scope.context.log, _last_command(evaluation)
    if log and not evaluation.last_command:
        return tail(log, _MOST_OUTPUT)
    return ended.output[-_MOST_OUTPUT:] if ended else ""


@funclet(needs="exit", outside=True)
def cmd_stderr(evaluation: Evaluation) -> str:
    """Its stderr, if `merge_stdout_stderr` is off: at most its final 4 MiB."""
    log = evaluation.scope.context.log
    return tail(log.with_suffix(".err"), _MOST_OUTPUT) if log and not evaluation.last_command else ""


def _short(section: str) -> str:
    return section.split(":", 1)[-1].strip().lower()


@funclet()
def current_phase(scope: Scope) -> str:
    """The active phase, such as `Test Run`."""
    return _PHASES.get(scope.context.phase, scope.context.phase.title())


@funclet()
def current_section(scope: Scope) -> str:
    """The active section's name, in lower case."""
    return scope.context.section.lower()


@funclet()
def current_simple_section(scope: Scope) -> str:
    """The active section's name after its colon, in lower case."""
    return _short(scope.context.section)


@funclet()
def mpi_details_name(scope: Scope) -> str:
    """The name of the [MPI Details] section in use, in lower case."""
    return scope.context.sections.get("mpi_details", "").lower()


@funclet()
def mpi_details_simple_name(scope: Scope) -> str:
    """The same name after its colon."""
    return _short(scope.context.sections.get("mpi_details", ""))


def _names(phase: str) -> tuple[Funclet, Funclet]:
    def in_play(scope: Scope) -> str:
        return _short(scope.context.sections.get(phase, ""))

    def on_record(scope: Scope, pattern: str = "") -> str:
        names = map(_short, scope.context.product_names(phase)) if scope.context.product_names else ()
        return ",".join(dict.fromkeys(filter(perl_regex(pattern).search, names)))

    in_play.__doc__ = f"The short name of the [{_PHASES[phase]}] section in play, in lower case."
    on_record.__doc__ = f"The [{_PHASES[phase]}] names on record in the scratch that match, between commas."
    return funclet(f"{phase}_name")(in_play), funclet(f"get_{phase}_names", outside=True, volatile=True)(on_record)


mpi_get_name, get_mpi_get_names = _names("mpi_get")
mpi_install_name, get_mpi_install_names = _names("mpi_install")
test_get_name, get_test_get_names = _names("test_get")
test_build_name, get_test_build_names = _names("test_build")
test_run_name, get_test_run_names = _names("test_run")
