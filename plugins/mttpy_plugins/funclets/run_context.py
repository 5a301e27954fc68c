"""What is being installed, built or tested. Each is empty outside the phase that knows the answer."""

from __future__ import annotations

import os
from collections.abc import Callable

from mttpy.api import TEST_PHASES, Evaluation, Exit, Funclet, Keys, Scope, Value, funclet, key, tail

from .text import perl_regex

_MOST_OUTPUT = 4 * 2**20
_PHASES = {
    "mpi_get": "MPI Get",
    "mpi_install": "MPI Install",
    "test_get": "Test Get",
    "test_build": "Test Build",
    "test_run": "Test Run",
}


class ArgumentKeys(Keys, sections=TEST_PHASES, needs="job"):
    alloc: str = key("For `&test_alloc()`.", default="", lists=True)
    mpi_extra_argv: str = key("For `&test_extra_mpi_argv()`.", default="", lists=True)
    mpirun_args: str = key("For `&test_mpirun_args()`.", default="", lists=True)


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
def test_launcher_args(scope: Scope) -> str | None:
    """The arguments for the launcher that the suite's own list gives the test."""
    return scope.context.test.launcher_args if scope.context.test else None


@funclet(needs="job", outside=True)
def test_command_line(scope: Scope) -> str | None:
    """The test's whole command, once it is launched."""
    return scope.context.test.command if scope.context.test else None


@funclet(needs="job", outside=True)
def test_executable(scope: Scope) -> str | None:
    """The test's program, as it was listed."""
    return scope.context.test.executable if scope.context.test else None


def _absolute_executable(scope: Scope) -> str:
    context = scope.context
    if not context.test or not context.test.executable:
        return ""
    root = context.built.root if context.built else context.cwd
    return os.path.normpath(os.path.join(root, context.test.executable))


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
    if context.built:
        return str(context.built.root)
    if context.phase == "test_build" and context.workdir:
        return str(context.workdir)
    return ""


@funclet(aliases=["test_prefix_pretty", "get_mpi_install_dir"], needs="build", outside=True)
def test_prefix(scope: Scope) -> str:
    """The prefix of the MPI that is being installed or used."""
    install = scope.context.install
    if install and install.prefix:
        return str(install.prefix)
    return ""


@funclet(aliases=["get_mpi_builddir"], needs="build", outside=True)
def get_mpi_srcdir(scope: Scope) -> str:
    """The private copy of the source that is being installed."""
    return str(scope.context.workdir or "")


def _own_key(evaluation: Evaluation, key: str) -> Value:
    """A key of the active section. That of the test's group beats the plain one."""
    context = evaluation.scope.context
    if not context.section:
        return None
    if context.test:
        value = evaluation.lookup(context.section, context.test.key_prefix + key)
        if value is not None:
            return value
    return evaluation.lookup(context.section, key)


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
    if value is None and details:
        return evaluation.lookup(details, field)
    return value


def _last_command(evaluation: Evaluation) -> Exit | None:
    return evaluation.last_command or evaluation.scope.context.exit


def _status(name: str, help: str, read: Callable[[Exit], int], *aliases: str) -> tuple[Funclet, Funclet]:
    """The `test_` and the `cmd_` funclet for one fact about how a process ended."""

    def of_test(scope: Scope) -> int | None:
        return read(scope.context.exit) if scope.context.exit else None

    def of_command(evaluation: Evaluation) -> int | None:
        ended = _last_command(evaluation)
        return read(ended) if ended else None

    of_test.__doc__ = help.format("the test")
    of_command.__doc__ = help.format("the last command")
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
    ended = _last_command(evaluation)
    return ended.pid if ended else None


@funclet(needs="exit", outside=True)
def cmd_stdout(evaluation: Evaluation) -> str:
    """The output of the last command: at most its final 4 MiB."""
    log = evaluation.scope.context.log
    if log and not evaluation.last_command:
        return tail(evaluation.scope.context.runner.as_printed(log), _MOST_OUTPUT)
    if ended := _last_command(evaluation):
        return ended.output[-_MOST_OUTPUT:]
    return ""


@funclet(needs="exit", outside=True)
def cmd_stderr(evaluation: Evaluation) -> str:
    """Its stderr, if `merge_stdout_stderr` is off: at most its final 4 MiB."""
    log = evaluation.scope.context.log
    if log and not evaluation.last_command:
        return tail(evaluation.scope.context.runner.as_printed(log.with_suffix(".err")), _MOST_OUTPUT)
    return ""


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
        wanted = perl_regex(pattern)
        if not scope.context.product_names:
            return ""
        names = dict.fromkeys(map(_short, scope.context.product_names(phase)))
        return ",".join(name for name in names if wanted.search(name))

    in_play.__doc__ = f"The short name of the [{_PHASES[phase]}] section in play, in lower case."
    on_record.__doc__ = f"The [{_PHASES[phase]}] names on record in the scratch that match, between commas."
    return funclet(f"{phase}_name")(in_play), funclet(f"get_{phase}_names", outside=True, volatile=True)(on_record)


mpi_get_name, get_mpi_get_names = _names("mpi_get")
mpi_install_name, get_mpi_install_names = _names("mpi_install")
test_get_name, get_test_get_names = _names("test_get")
test_build_name, get_test_build_names = _names("test_build")
test_run_name, get_test_run_names = _names("test_run")
