"""LauncherDefaults and TestRun sections."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence

from mttpy.api import ConfigError, file_name

from .builds import mpi_install
from .commands import SCRIPTS, expected_failure, script
from .dialect import AS_BUILT, AS_FETCHED, AS_INSTALLED, Title
from .draft import MODULE_KEYS, OUTPUT_KEYS, Draft, Translation
from .gets import path
from .values import Options, literal

_SHARED_KEYS = (
    *("command", "np", "hostfile", "options", "timeout", "skipped", "fail_tests", "fail_timeout", "dependencies"),
    *("test_dir", "test_list", "skip_tests", "max_num_tests", "allocate_cmd", "deallocate_cmd", "checkpoint_file"),
    *OUTPUT_KEYS,
    *MODULE_KEYS,
)
_OWN_KEYS = {"openmpi": ("ppn",), "prrte": ("ppn", "waittime"), "slurm": ("job_name",), "alps": ()}
_BARE_WORD = re.compile(r"[\w@%+=:,./^-]+")
_EXECUTABLE = '"&test_executable_abspath()"'
# prun 3 exits with 0 although a rank has failed, and only says so.
_PRUN_STATUS = """2>&1 | awk '{ print; fflush() }
/detected that one or more processes exited|exited on signal|MPI_ABORT was invoked|PMIx_Spawn failed/ { status = 1 }
status { if (/^ *(Exit code|Errorcode): +[1-9]/) code = $NF }
END { exit code ? code : status }'
set -- ${PIPESTATUS[*]}
exit $(($1 ? $1 : $2))"""
_FAILS = "&or(&test_wifsignaled(), &ne(&test_wexitstatus(), 0))"


def defaults(translation: Translation, options: Options) -> None:
    plugin = options.require("plugin").text.lower()
    for key in (*_SHARED_KEYS, *_OWN_KEYS[plugin]):
        options.get(key)
    options.fallback = translation.launcher_defaults.get(plugin)
    translation.launcher_defaults[plugin] = options


def harasser(translation: Translation, options: Options) -> None:
    """Each pair of scripts becomes a service that runs beside every test."""
    triggers = options.require("trigger_scripts")
    stops = options.require("stop_scripts")
    if triggers.text.count(",") != stops.text.count(","):
        raise ConfigError("there must be one stop script for each trigger script", stops.origin)
    translation.harassers = []
    pairs = zip(triggers.text.split(","), stops.text.split(","), strict=True)
    for number, (trigger, stop) in enumerate(pairs, 1):
        name = f"{options.title.name} {number}"
        translation.harassers.append(name)
        draft = translation.draft(f"Service: {name}", options.origin)
        draft.set("module", "Process")
        draft.set("command", triggers.replaced(shlex.join(trigger.split())))
        draft.set("stop", stops.replaced(shlex.join(stop.split())))
        draft.set("ends", "any")
        draft.copy(options, timeout="join_timeout")


def open_mpi(translation: Translation, options: Options) -> None:
    run, details = _launcher(translation, options, "openmpi")
    details.set("exec", " ".join([*_mpirun(options, run, "mpirun"), _EXECUTABLE]))


def prrte(translation: Translation, options: Options) -> None:
    run, details = _launcher(translation, options, "prrte")
    contact = f"&scratch_root()/prte-{file_name(options.title.name)}.uri"
    service = translation.draft(f"Service: DVM of {options.title.name}", options.origin)
    service.set("module", "Process")
    service.set("command", f'exec prte --report-uri "{contact}"')
    service.set("ready_output", "DVM ready")
    service.set("lifetime", "run")
    service.set("ends", "any")
    run.add("services", f"DVM of {options.title.name}")
    run.set("run_alone", "yes")
    words = [*_mpirun(options, run, "prun"), "--dvm-uri", f'"file:{contact}"', _EXECUTABLE]
    details.set("exec", f"#!/bin/bash\n{' '.join(words)} {_PRUN_STATUS}")


def slurm(translation: Translation, options: Options) -> None:
    run, details = _launcher(translation, options, "slurm")
    program = _words(options, "command") or ["srun"]
    extra = _words(options, "options")
    is_srun = program[0].strip('"').rpartition("/")[2] == "srun"
    if job_name := _words(options, "job_name", lambda text: [text]):
        if is_srun:
            program += ["--job-name", *job_name]
        else:
            program += ["-bootstrap-exec-args", f"--job-name={job_name[0]}"]
    words = [*program, *extra]
    if options.get("np"):
        words += ["-n" if is_srun else "-np", "&test_np()"]
    if is_srun:
        _shape(run, " ".join(words))
    words += _option(options, "-hostfile", "hostfile")
    job = _allocated_job(options)
    if job and is_srun and "--jobid" not in " ".join(words):
        words = ["#!/bin/sh\nexec", *words, f'--jobid="$(squeue -h -o %i --me --name {literal(job)} | tail -n 1)"']
    details.set("exec", " ".join([*words, _EXECUTABLE]))
    run.set("forbidden_output", "Timed out waiting for job step to complete")  # srun still exits with 0


def alps(translation: Translation, options: Options) -> None:
    run, details = _launcher(translation, options, "alps")
    words = [*(_words(options, "command") or ["aprun"]), *_words(options, "options")]
    if options.get("np"):
        words += ["-n", "&test_np()"]
    elif ranks := re.search(r"\s(?:-n|--pes)[= ]?([0-9]{1,9})\b", " ".join(words)):
        run.set("np", ranks[1])
    else:
        run.set("np", "1")
    words += _option(options, "--node-list-file", "hostfile")
    details.set("exec", " ".join([*words, _EXECUTABLE]))
    run.set("run_alone", "yes")  # its nodes are not mttpy's to share out


def _allocated_job(options: Options) -> str | None:
    """The name of the job that an `allocate_cmd` with `--no-shell` leaves for srun to join."""
    allocate = options.get("allocate_cmd")
    if allocate is None or "--no-shell" not in allocate.text:
        return None
    if match := re.search(r"--job-name[= ](\S+)", allocate.text):
        return match[1]
    return None


def shell(translation: Translation, options: Options) -> None:
    run, details = _start(translation, options, "Noop")
    command = script(options)
    details.set("exec", command._replace(native=f"#!/bin/sh\n{command.native}"))
    run.set("np", "1")
    run.set("skipped", "0")
    wanted = expected_failure(options)
    if wanted is not None:
        run.set("pass", _exits_with(wanted) if wanted else _FAILS)
    _need_installs(translation, options, "middleware", run)


def pmix_unit(translation: Translation, options: Options) -> None:
    """Each key that starts with `test` holds the arguments of one test, or without a `command` all its words."""
    options.require("parent")
    run, details = _start(translation, options, "Simple")
    details.set("exec", "#!/bin/sh\n&test_executable() &test_argv()")
    run.set("np", "1")
    run.set("skipped", "0")
    run.copy(options, timeout="timeout", wdir="subdir")
    options.accept("gds")  # pymtt does not use it either
    program = options.get("command")
    tests = [option for option in options.raw.options.values() if option.key.startswith("test")]
    if not tests:
        raise ConfigError(f"{options} has no tests: no key starts with 'test'", options.origin)
    for number, option in enumerate(tests):
        arguments = options.exactly(option)
        words = arguments.changed(lambda text: "\0".join(shlex.split(text))).text.split("\0")
        run.set(f"simple_{number}:tests", program or arguments.replaced(words.pop(0)))
        run.set(f"simple_{number}:argv", arguments.replaced(shlex.join(filter(None, words))).for_shell())
    _need_installs(translation, options, "dependencies", run)
    _need_installs(translation, options, "middleware", run)


def _need_installs(translation: Translation, options: Options, key: str, run: Draft) -> None:
    for link in translation.links(options, key):
        run.add("needs", f"MPI install: {mpi_install(translation, link, options)}")


def _start(translation: Translation, options: Options, module: str) -> tuple[Draft, Draft]:
    """The run section and its `[MPI Details]`."""
    run = translation.start(options, module)
    parent = translation.parent(options)
    options.accept(*OUTPUT_KEYS)
    if parent is None:
        run.set("mpi_install", "none")
        run.set("wdir", "&scratch_root()")
    elif parent.stage == "TestRun":
        earlier = translation.drafts.get(parent.native.lower(), run).entries
        run.entries |= {key: earlier[key] for key in ("test_build", "mpi_install", "wdir") if key in earlier}
        run.add("needs", parent.native)
    else:
        run.set("test_build", options.require("parent").replaced(_build(translation, parent, options)))
    details = translation.draft(f"MPI Details: {options.title.name}", options.origin)
    run.set("mpi_details", options.title.name)
    run.set("timeout", "0")
    run.load_modules(options)
    for name in translation.harassers:
        run.add("services", name)
        run.set("run_alone", "yes")
    allocate = options.get("allocate_cmd")
    release = options.get("deallocate_cmd")
    if allocate and release:
        for hook, command in (("before_any_exec", allocate), ("after_all_exec", release)):
            details.set(hook, command._replace(native=f"#!/bin/sh\n{command.script().native}"))
            details.set(f"{hook}_timeout", "0")
        details.set("before_any_exec_required", "yes")
        run.set("run_alone", "yes")
    return run, details


def _build(translation: Translation, parent: Title, user: Options) -> str:
    """The name of the native build in whose folder the tests of a parent are."""
    if parent.stage == "TestBuild":
        return parent.name
    if parent.key in translation.built_by:
        return _built_tree(translation, parent, user)
    name = parent.name + (AS_FETCHED if parent.stage == "TestGet" else AS_INSTALLED)
    build = translation.draft(f"Test build: {name}", user.origin)
    build.set("module", "Noop")
    if parent.stage == "TestGet":
        build.set("test_get", parent.name)
        build.set("subdir", translation.subdirs.get(parent.key))
        build.set("mpi_install", "none")
    else:
        translation.draft(f"Test get: {name}", user.origin).set("module", "Noop")
        build.set("test_get", name)
        build.set("mpi_install", mpi_install(translation, parent, user))
        build.set("installdir", "&test_prefix()")
    return name


def _built_tree(translation: Translation, get: Title, user: Options) -> str:
    """The same for a get in whose folder pymtt would have built."""
    builder = translation.built_by[get.key]
    name = f"{get.stage} {get.name}{AS_BUILT}"
    translation.draft(f"Test get: nothing for {name}", user.origin).set("module", "Noop")
    build = translation.draft(f"Test build: {name}", user.origin)
    build.set("module", "Noop")
    build.set("test_get", f"nothing for {name}")
    build.set("installdir", translation.location(get, user.require("parent").origin))
    if builder.stage == "MiddlewareBuild":
        build.set("mpi_install", builder.name)
    else:
        build.set("needs", builder.native)
        build.set("mpi_install", "".join(translation.drafts[builder.native.lower()].lines("mpi_install")))
    return name


def _launcher(translation: Translation, options: Options, plugin: str) -> tuple[Draft, Draft]:
    options.require("parent")
    options.fallback = translation.launcher_defaults.get(plugin)
    options.accept(*_SHARED_KEYS, *_OWN_KEYS[plugin])
    run, details = _start(translation, options, "Find")
    run.copy(options, find_in="test_dir", find_only="test_list", find_skip="skip_tests", find_limit="max_num_tests")
    run.copy(options, timeout="timeout")
    if ranks := options.get("np"):
        run.set("np", ranks.unquoted())
    skipped = options.get("skipped")
    if skipped and skipped.number() != 77:  # the native default
        run.set("skipped", _exits_with(skipped.number()))
    if failing := options.get("fail_tests"):
        for entry in failing.names():
            if not re.fullmatch(r"[^:'\\&@]+(:[0-9]{1,3})?", entry):
                raise ConfigError(f"fail_tests: expected NAME or NAME:EXIT_STATUS, not {entry!r}", failing.origin)
        run.set("pass", failing._replace(native=f"&exits_as_listed('{' '.join(failing.names())}')"))
    if options.get("hostfile"):  # its hosts are not mttpy's to share out
        run.set("run_alone", "yes")
    _need_installs(translation, options, "dependencies", run)
    translation.mtt.add("checkpoint_file", path(options, "checkpoint_file"))
    return run, details


def _mpirun(options: Options, run: Draft, program: str) -> list[str]:
    if each := options.get("ppn"):
        _spread(run, "ranks_per_node", each.unquoted().number())
    words = _words(options, "command") or [program]
    if options.get("np"):
        words += ["-np", "&test_np()"]
    words += _option(options, "-N", "ppn")
    words += _option(options, "-hostfile", "hostfile")
    return words + _words(options, "options", _split_options)


def _split_options(text: str) -> Sequence[str]:
    """`--mca,btl,self` is pymtt's form. Where spaces part the words, a comma inside one stays: `--mca btl self,tcp`."""
    pieces = [piece.strip() for piece in text.split(",")]
    spaced = any(piece.startswith("-") and re.match(r"[^=\s]+\s", piece) for piece in pieces)
    if spaced:
        return shlex.split(re.sub(r",(?=\s|-|$)", " ", text))
    return [piece for piece in pieces if piece]


def _shape(run: Draft, options: str) -> None:
    """Tell the plan how many ranks and nodes srun's own options ask for."""

    def count(names: str) -> int:
        found = re.search(rf"\s(?:{names})[= ]?([0-9]{{1,9}})\s", f"{options} ")
        return int(found[1]) if found else 0

    nodes = count("-N|--nodes")
    each = count("--ntasks-per-node")
    tasks = count("-n|--ntasks") or nodes * max(each, 1)
    if tasks and "np" not in run.entries:
        run.set("np", str(tasks))
    _spread(run, "nodes", nodes)
    _spread(run, "ranks_per_node", each)


def _spread(run: Draft, key: str, count: int) -> None:
    """Only inside an allocation, and for `-j`: elsewhere the launcher finds nodes that mttpy knows nothing of."""
    if count and "run_alone" not in run.entries:
        run.set(key, f"&if(&regexp(&env_name(), 'unknown'), 0, {count})")


def _option(options: Options, flag: str, key: str) -> list[str]:
    if value := _words(options, key, lambda text: [text]):
        return [flag, *value]
    return []


def _words(options: Options, key: str, split: Callable[[str], Sequence[str]] = str.split) -> list[str]:
    """The value's words for an `exec`, in which only double quotes group. pymtt drops those too."""
    value = options.get(key)
    if value is None:
        return []
    joined = value.changed(lambda text: "\0".join(split(text.replace('"', ""))))
    if joined is value and _BARE_WORD.fullmatch(value.text):
        return [value.native]
    return [literal(_quoted(word)) for word in joined.text.split("\0") if word]


def _quoted(word: str) -> str:
    if _BARE_WORD.fullmatch(word):
        return word
    return f'"{word}"'


def _exits_with(status: int) -> str:
    return f"&and(&test_wifexited(), &eq(&test_wexitstatus(), {status}))"


_LAUNCHERS = {"OpenMPI": open_mpi, "PRRTE": prrte, "SLURM": slurm, "ALPS": alps}
PLUGINS = {**_LAUNCHERS, "PMIxUnit": pmix_unit, **dict.fromkeys(SCRIPTS, shell)}
DEFAULTS = {**dict.fromkeys(_LAUNCHERS, defaults), "Harasser": harasser}
