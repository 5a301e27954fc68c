"""The keys that mttpy itself reads, whatever the module."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from mttpy.api import (
    TEST_PHASES,
    TITLES,
    Duration,
    Keys,
    Lines,
    Names,
    Script,
    Size,
    Words,
    did_you_mean,
    key,
    parse_duration,
    parse_lines,
    parse_names,
    parse_size,
)

SHUFFLE_LEVELS = ("tests", "nps", "args", "execs")
_PRODUCTS = ("mpi_get", "mpi_install", "test_get", "test_build")
_STAGES = (*_PRODUCTS, *TEST_PHASES)

CONDITIONS = ("success", "failure", "always", "changed")


class Amount(NamedTuple):
    """A count or size, or a share of a total."""

    value: float
    is_share: bool

    def of(self, total: float) -> float:
        if self.is_share:
            return self.value * total
        return self.value


def parse_threshold(text: str) -> Amount:
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        raise ValueError("expected a count, a fraction or a percentage") from None
    if "%" in text:
        return Amount(value / 100, is_share=True)
    return Amount(value, is_share=0 < value < 1)


def parse_space(text: str) -> Amount:
    if "%" in text:
        return parse_threshold(text)
    return Amount(parse_size(text), is_share=False)


def parse_jobs(text: str) -> int:
    """0 stands for `auto`."""
    word = text.strip().lower()
    if word == "auto":
        return 0
    if not word.isdecimal() or int(word) == 0:
        raise ValueError("expected `auto` or a number above 0")
    return int(word)


def parse_shuffle(text: str) -> frozenset[str]:
    words = frozenset(parse_names(text.lower()))
    known = ("sections", *SHUFFLE_LEVELS, "all", "none")
    if unknown := words.difference(known):
        raise ValueError(f"expected some of {', '.join(known)}{did_you_mean(min(unknown), known)}")
    if "all" in words:
        return frozenset(known)
    return words


def parse_count(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError("expected a whole number, 0 or more")
    return int(text)


def parse_factor(text: str) -> float:
    if not 1 <= float(text) <= 10_000:
        raise ValueError("expected a number from 1 to 10000")
    return float(text)


def parse_cpu_count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise ValueError("expected a whole number, 1 or more")
    return int(text)


def parse_minutes(text: str) -> float:
    """In seconds. A bare number is minutes."""
    if text.strip()[-1].isdigit() and ":" not in text:
        text += "m"
    return parse_duration(text)


def parse_variables(text: str) -> tuple[str, ...]:
    lines = parse_lines(text)
    for line in lines:
        name, equals, _ = line.split()[0].partition("=")
        if equals:
            raise ValueError(f"write `{name} value`, with a space for the =")
    return lines


Count = Annotated[int, parse_count]
Factor = Annotated[float, parse_factor]
CpuCount = Annotated[int, parse_cpu_count]
Minutes = Annotated[float, parse_minutes]
Variables = Annotated[tuple[str, ...], parse_variables]
Threshold = Annotated[Amount, parse_threshold]
Space = Annotated[Amount, parse_space]
Jobs = Annotated[int, parse_jobs]
Shuffle = Annotated[frozenset[str], parse_shuffle]


class EnvironmentKeys(Keys, sections=("mtt", *_STAGES, "service"), needs="build"):
    """They reach the sections that build on this one."""

    setenv: Variables = key("`NAME value` on each line. `$VAR` is not expanded.", default=())
    unsetenv: Lines = key("`NAME` on each line.", default=())
    prepend_path: Variables = key("`NAME folder` on each line; the first line ends up first.", default=())
    append_path: Variables = key("`NAME folder` on each line.", default=())


class StartKeys(Keys, sections=["mtt"]):
    # Read before there is a scratch folder.

    scratch: Path | None = key("The work folder; `-s` beats it. By default `./mtt-scratch`.", default=None)
    restart_file: Path | None = key("Build on, and report, the runs that a `checkpoint_file` noted.", default=None)
    plugin_files: Names = key("Python files, beside the INI, that hold the site's own modules and hooks.", default=())


class MttKeys(Keys, sections=["mtt"]):
    """Relative paths start at the scratch folder."""

    description: str = key("Shown in reports.", default="")
    fast_scratch: Path | None = key("Where MPIs are compiled, as `--fast-scratch`.", default=None)
    delete_fast_scratch: bool = key("Delete what mttpy made there after each install.", default=True)
    save_fast_scratch_files: Names = key("File names rescued from there first.", default=("config.log",))
    cache: Path | None = key("Keeps mirrors, downloads and builds across scratch folders, as `--cache`.", default=None)
    history: Path | None = key("The history folder, as `--history`. By default in the scratch.", default=None)
    logfile: Path | None = key("A copy of mttpy's messages.", default=None, aliases=["log_file"])
    force: bool = key("Reuse no build and resume no run, as `--force`.", default=False)
    trial: bool = key("Mark submitted results as a trial.", default=False)
    jobs: Jobs = key("How many tests may run side by side, or `auto`, as `-j`.", default=1, may_be_variable=True)
    shell: Words = key("Runs scripts that have no `#!` line or `#!/bin/sh`. By default bash as `sh`.", default=())
    kill_grace: Duration = key("The time between TERM and KILL.", default=2.0)
    max_log_size: Size = key("The most output kept of one command: its head and its tail.", default=32 << 20)
    deadline: Duration | None = key(
        "Stop after this long. By default just before the allocation ends.", default=None, may_be_variable=True
    )
    maxfail: Count = key("Stop after this many failures; 0 for never.", default=0, may_be_variable=True)
    retries: Count = key("The default for each test's `retries`.", default=0, may_be_variable=True)
    sample: Literal["all", "pairwise"] = key(
        "`pairwise` runs enough to cover every pair of values.", default="all", may_be_variable=True
    )
    shuffle_tests: Shuffle = key("Some of sections, tests, nps, args and execs, or all.", default=frozenset())
    seed: int | None = key("Repeats a shuffle, as `--seed`.", default=None, may_be_variable=True)
    per_test_timeout_global_override: Duration | None = key("Replaces every test's `timeout`.", default=None)
    break_threshold_timeout_and_fail: Threshold | None = key(
        "Stop once more tests than this have failed.", default=None
    )
    terminate_files: Names = key("Stop if one exists. By default `mtt-stop` at home and in the scratch.", default=())
    pause_files: Names = key(
        "Wait between steps while one exists. By default `mtt-pause` in the same places.",
        default=(),
        aliases=["docommand_pause_file"],
    )
    min_disk_free: Space | None = key("A size or percentage; 0 for no check. By default 5%, at most 1G.", default=None)
    min_disk_free_wait: Minutes = key("How long to wait for that space before stopping.", default=3600.0)
    wait_for_lock: bool = key("Wait for another run on this scratch to end, as `--wait`.", default=False)
    keep_runs: Count = key("How many runs of each INI keep their journal and logs; 0 for all.", default=30)
    keep_builds: Count = key("How many versions of each install and build are kept; 0 for all.", default=3)
    checkpoint_file: Names = key("Files in which to note this run, for a later INI's `restart_file`.", default=())
    unstable_exit_status: int = key("The exit status when only `unstable_above` sections failed.", default=1)


class LanguageKeys(Keys, sections=["mtt"]):
    """Any section may also have `include_section`."""

    funclet_files: Names = key("Python files, beside the INI, whose functions become funclets.", default=())
    funclet_inline: str = key("The same, as Python text.", default="")


class RunScriptKeys(Keys, sections=["mtt"]):
    """A hook whose text starts with `&` is evaluated, not executed."""

    before_mtt_start_exec: Script = key("Runs first. If it fails, nothing else runs.", default="")
    after_mtt_start_exec: Script = key("Runs last.", default="")
    on_kill: Script = key("Runs after a signal or the deadline, for at most a minute.", default="")


class StageKeys(Keys, sections=_STAGES, needs="build"):
    skip_section: str = key("Leave the section out, unless this is empty, 0, no, false or off.", default="")
    needs: Names = key("Sections to wait for, by full name or a step's bare name.", default=())
    when: str = key("`success`, `failure`, `always`, `changed`, or a funclet that must be true too.", default="success")
    requires: Lines = key(
        "`reason: value` lines that must be true, or programs on PATH; else it skips.", default=(), never_variable=True
    )
    matrix: Names = key("Keys that hold lists. The section runs for each combination.", default=())
    matrix_exclude: Lines = key("`axis=value ...` on each line: combinations to leave out.", default=())
    wrappers: Names = key("`[Wrapper]` sections that its commands run inside, outermost first.", default=())


class ProgressKeys(Keys, sections=_STAGES, needs="build"):
    description: str = key("Shown in reports.", default="")
    section_timeout: Duration | None = key("A time limit for the whole section.", default=None)
    fail_fast: bool = key("A failure here cancels the rest of the run.", default=False)
    timestamp: bool = key("Put the UTC time before each line of output.", default=False)
    show_output: bool = key("Show its output as it comes, as `-d` does for all.", default=False)


class ModuleKeys(Keys, sections=(*_PRODUCTS, "reporter", "wrapper")):
    module: str = key("The module that does the work.")


class GetKeys(Keys, sections=["mpi_get", "test_get"]):
    as_is: bool = key("Fetch only if the scratch does not hold the source yet.", default=False)


class LinkKeys(Keys, sections=["mpi_install", "test_build", "test_run"], needs="build"):
    """Each takes names between commas."""

    mpi_get: Names = key("`[MPI install]`: the gets to install, or `all`.", default=())
    mpi_install: Names = key("`[Test build]`, `[Test run]`: only these installs, or `none`.", default=())
    test_get: Names = key("`[Test build]`: the gets to build, or `all`.", default=())
    test_build: Names = key("`[Test run]`: the builds to run, or `all`.", default=())
    skip_mpi_get: Names = key("`[Test build]`, `[Test run]`: MPI gets to leave out.", default=())
    skip_mpi_install: Names = key("`[Test build]`, `[Test run]`: installs to leave out.", default=())


class DetailsChoiceKeys(Keys, sections=["mpi_get", "mpi_install", "test_run"]):
    """The later phase wins."""

    mpi_details: str = key("The `[MPI Details]` section that launches the tests.", default="")


class InstallScriptKeys(Keys, sections=["mpi_install"]):
    before_install: Script = key("Runs before the source is copied.", default="")
    before_install_timeout: Duration | None = key("Its time limit.", default=None)
    after_install: Script = key("Runs in the build tree after the install.", default="")
    after_install_timeout: Duration | None = key("Its time limit.", default=None)


class LabelKeys(Keys, sections=["mtt", "mpi_install", "test_build"]):
    """Labels for the reports of installs and builds."""

    bitness: str = key("A label.", default="", aliases=["mpi_bitness", "test_bitness"])
    endian: str = key("A label.", default="")
    product_version: str = key("A label.", default="")
    platform_type: str = key("A label.", default="")
    platform_hardware: str = key("A label.", default="")
    os_name: str = key("A label.", default="")
    os_version: str = key("A label.", default="")


class JobSectionKeys(Keys, sections=TEST_PHASES, needs="build"):
    specify_module: str = key("`[Test run]`: the module that lists the tests.", default="Simple", aliases=["module"])
    mpi_details_exec: str = key("`X` launches with the keys `KEY:X` of `[MPI Details]`, such as `exec:X`.", default="")
    shuffle_tests: Shuffle | None = key("As in `[MTT]`, or `none`.", default=None)
    run_alone: bool | None = key("With `-j`, run beside nothing. By default, if it has hooks.", default=None)
    baseline: Path | None = key("Known failures: `NAME=FAIL`, `SKIP` or `INTERMITTENT` on each line.", default=None)
    unstable_above: int | None = key("More failures than this are unstable, and hold back dependants.", default=None)
    fail_above: int | None = key("With `unstable_above`: more failures than this fail the run.", default=None)
    break_threshold_pass: Threshold | None = key("Stop once more of the section's tests have passed.", default=None)
    break_threshold_fail: Threshold | None = key("Stop once more of them have failed.", default=None)
    break_threshold_timeout: Threshold | None = key("Stop once more of them have timed out.", default=None)
    break_threshold_skipped: Threshold | None = key("Stop once more of them were skipped.", default=None)


class JobKeys(Keys, sections=TEST_PHASES):
    """A group's `simple_GROUP:key` beats `key`."""

    timeout: Duration | None = key("The time limit; 0 for none. By default 30 s, and none for a step.", default=None)
    np_ok: bool = key("Leave out the process counts for which this is false.", default=True)
    wdir: str = key("The working folder. By default the build, or the step's own folder.", default="")
    repeat: Count = key("Run it this many times.", default=1)
    retries: int | None = key(
        "Try a failure again, alone. If it then passes it is flaky.", default=None, may_be_variable=True
    )
    xfail: str = key("Why it is expected to fail.", default="", never_variable=True)
    must_time_out: bool = key("It passes only if it is still running at its time limit.", default=False)
    treat_timeouts_as_fail: bool = key("Give a timeout the status `fail`.", default=False)
    merge_stdout_stderr: bool = key("Keep both in one log.", default=True)
    corefile_size_limit: int | None = key("In bytes, -1 for unlimited. By default mttpy's own.", default=None)
    analyze_module: str = key("Reads figures, sub-results or a verdict from the output.", default="")
    run_under: Words = key("`valgrind`, `sanitizers` or another tool for each rank, with its options.", default=())
    run_under_slowdown: Factor = key("With `run_under`, time limits are multiplied by this.", default=20.0)
    ignore_sanitizers: bool = key("A report of a sanitizer or valgrind is only noted.", default=False)
    nodes: Count = key("How many nodes to spread the ranks over.", default=0, may_be_variable=True)
    ranks_per_node: Count = key("How many ranks on each node.", default=0, may_be_variable=True)
    cpus_per_rank: CpuCount = key("How many CPUs each rank has to itself.", default=1, may_be_variable=True)
    gpus: Count = key("How many GPUs on each node.", default=0, may_be_variable=True)
    whole_nodes: bool | None = key("With `-j`, share its nodes with nothing. By default, benchmarks.", default=None)
    lock: Names = key("With `-j`, tests that name the same lock do not overlap.", default=())


class JobValueKeys(Keys, sections=TEST_PHASES):
    """A list in `np`, `argv` or `command` multiplies the test."""

    np: int | None = key(
        "The number of processes. By default `&env_max_procs()`, or as many as `cpus_per_rank` allows; 1 for a step.",
        default=None,
        lists=True,
    )
    argv: str = key("The test's arguments.", default="", lists=True)
    pass_: str = key("True if the test passed. By default, exit status 0.", default="", needs="exit")
    skipped: str = key("True if it was skipped. By default, a test's exit status 77.", default="", needs="exit")


class StepKeys(Keys, sections=["step"]):
    command: Script = key("The script to run. It stops at its first failing command.", default="", lists=True)


class DetailsKeys(Keys, sections=["mpi_details"]):
    """With `mpi_details_exec = X`, `key:X` beats `key`."""

    module: str = key("The launcher. By default `Exec`, which runs the `exec` key.", default="")
    launcher: str = key("A label.", default="")
    resource_manager: str = key("A label.", default="")
    parameters: str = key("A label.", default="")
    network: str = key("A label.", default="")
    before_any_exec_required: bool = key("If `before_any_exec` fails, the section's tests do not run.", default=False)


class ExecScriptKeys(Keys, sections=["mpi_details"]):
    """Each hook also has `_timeout` and `_pass`."""

    before_any_exec: Script = key("Runs before a section's first test.", default="", needs="build")
    before_each_exec: Script = key("Runs before each test.", default="")
    after_each_exec: Script = key("Runs after each test.", default="")
    after_all_exec: Script = key("Runs after a section's last test.", default="", needs="build")


class ScriptSettingKeys(Keys):
    """What follows a hook's name and an underscore."""

    timeout: Duration = key("The hook's time limit.", default=0.0)
    pass_: str = key("True if the hook succeeded.", default="", needs="exit")


class ReporterKeys(Keys, sections=["reporter"]):
    skip_section: str = key("Leave the reporter out.", default="")
    skip_mpi_get: Names = key("MPI gets whose results it leaves out.", default=())
    skip_mpi_install: Names = key("Installs whose results it leaves out.", default=())


class ServiceKeys(Keys, sections=["service"], needs="exit"):
    module: str = key("The module that starts it.", default="Process")
    wrappers: Names = key("`[Wrapper]` sections that its commands run inside, outermost first.", default=())
    analyze_module: str = key("Reads figures or a verdict from its output.", default="")


_CLASSES = [each for each in Keys.__subclasses__() if each.__module__ == __name__]

# By the kind of section.
CORE_KEYS = {kind: [each for each in _CLASSES if kind in each.__where__.sections] for kind in ("mtt", *TITLES)}
# Each of these keys also has `_timeout` and `_pass`, in its own section and in `[MTT]`.
INI_SCRIPTS = (RunScriptKeys, InstallScriptKeys, ExecScriptKeys)
