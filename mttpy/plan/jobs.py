"""From a run section or step to its launches: every test, for every np, argv and variant of the command."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from mttpy.api import (
    Built,
    Case,
    Choices,
    Command,
    ConfigError,
    Job,
    Need,
    Placement,
    Scope,
    Step,
    Test,
    Variant,
    digest,
    parse_duration,
    parse_names,
)
from mttpy.config.binding import KeyTexts
from mttpy.config.conditions import without_trailer
from mttpy.extensions.registry import Module

from .graph import Node
from .keys import JobKeys, JobSectionKeys, MttKeys, parse_cpu_count
from .launchers import direct_launcher, launcher_for, startable, step_launcher
from .project import Project
from .scopes import details_section
from .values import convert, own_key

MAX_LAUNCHES = 1_000_000
TOO_MANY_LAUNCHES = f"has more than {MAX_LAUNCHES:,} launches, which is the limit"
DEFAULT_TIMEOUT = 30.0

_COUNTED_FROM = 150_000  # so many launches are counted first: a million would take a gigabyte to refuse
_SETTINGS: Mapping[str, Callable[[str], object]] = {
    "timeout": parse_duration,
    "wdir": str,
    "xfail": str,
    "lock": parse_names,
}
_CI_JOB_NUMBERS = (
    *("BUILD_NUMBER", "BUILD_ID", "BUILD_TAG", "BUILD_BUILDID", "BUILD_BUILDNUMBER"),  # Jenkins, and Azure
    *("GITHUB_RUN_ID", "GITHUB_RUN_NUMBER", "CI_JOB_ID", "CI_PIPELINE_ID", "CI_PIPELINE_IID"),  # GitHub, and GitLab
)
_SCRIPTS_OF_EACH_TEST = ("before_each_exec", "after_each_exec")
_ONE_VARIANT = (KeyTexts((), ()),)

V = TypeVar("V", Variant, KeyTexts)


class Launch(NamedTuple):
    job: Job
    case: Case
    keys: JobKeys
    argv: Variant
    variant: KeyTexts  # of the launcher's keys
    position: tuple[int, int, int, int]  # among the tests, nps, argvs and commands


class JobPlan:
    """`scope` has the node's products and environment."""

    def __init__(self, project: Project, settings: MttKeys, node: Node, scope: Scope) -> None:
        self.is_step = node.phase == "step"
        self.details = None
        if not self.is_step:
            self.details = details_section(scope, node)
            scope = _in_build(scope, self.details, project.document.path.parent)
        self.scope = scope
        self.keys = scope.bind(JobSectionKeys)
        self.suffix = self.keys.mpi_details_exec and f":{self.keys.mpi_details_exec.lower()}"
        if self.is_step:
            self.launcher = step_launcher(node.section, project.hooks.launchers())
        else:
            self.launcher = launcher_for(scope, self.details, self.suffix, project.registry)
        self._node = node
        self._section = project.document[node.section]
        self._registry = project.registry
        self._settings = settings
        self._params = node.params
        self._alone = self._runs_alone(project)
        self._constant: dict[str, tuple[JobKeys, float | None] | None] = {}
        self._plain: dict[str, Sequence[Variant]] = {}
        self._needs: dict[tuple[int, JobKeys], Need] = {}
        self._occurrences: dict[str, int] = {}
        self._folders = _work_folders(scope)
        self._scrub = functools.partial(_without_folders, self._folders)
        self._scrub_choices = functools.lru_cache(1024)(self._scrub)  # a launcher's are the same for most tests
        self._job_id_variables = [name for each in project.hooks.schedulers() for name in each.job_id_variables]
        self._job_id_variables += _CI_JOB_NUMBERS
        self._job_ids = {value for name in self._job_id_variables if (value := scope.context.env.get(name))}

    def _runs_alone(self, project: Project) -> bool:
        if self.keys.run_alone is not None:
            return self.keys.run_alone
        if self.details is None:
            return False
        return any(project.document[self.details].get(key, "").strip() for key in _SCRIPTS_OF_EACH_TEST)

    def cases(self) -> Sequence[Case]:
        if self.is_step:
            return [Case("", name=self._node.name)]
        scope = self.scope
        module = self._registry.module(self.keys.specify_module, "mtt_test_specify", scope.origin("specify_module"))
        return list(module(scope=scope, built=scope.context.built))

    def command(self, step: Step, job: Job, variant: KeyTexts, placement: Placement) -> Command:
        """What the launcher makes of a job. `step` is at the launcher's section, and has the test in its context."""
        program = startable(job.executable, step.workdir, self.scope.context.cwd)
        if program != job.executable:
            job = job._replace(executable=program)
        if job.direct:
            return direct_launcher(self.scope, self._registry).command(step, job, variant, placement)
        return self.launcher.command(step, job, variant, placement)

    def launches(self, cases: Sequence[Case]) -> list[Launch]:
        launches: list[Launch] = []
        counted = False
        for point in self._points(cases):
            if not counted and len(launches) + point.launch_count > _COUNTED_FROM:
                self._refuse_too_many(cases)
                counted = True
            launches += self._of_point(point)
        return launches

    def _refuse_too_many(self, cases: Sequence[Case]) -> None:
        total = 0
        for point in self._points(cases):
            total += point.launch_count
            if total > MAX_LAUNCHES:
                raise ConfigError(f"[{self._node.section}] {TOO_MANY_LAUNCHES}", self.scope.origin())

    def why_unstartable(self, launch: Launch) -> str:
        """Inside wrappers a program may exist where mttpy cannot look."""
        program = launch.case.executable
        if not program or program.startswith("-") or self.scope.has("wrappers"):
            return ""
        root = self.scope.context.cwd
        for path in (os.path.join(launch.keys.wdir, program), program):
            with contextlib.suppress(OSError):
                status = os.stat(os.path.join(root, path))
                if stat.S_ISREG(status.st_mode) and not status.st_size:  # a shell would run it, with success
                    return f"{program} is an empty file"
                return ""
        is_on_path = "/" not in program and shutil.which(program, path=self.scope.context.env.get("PATH"))
        if launch.case.elsewhere or is_on_path:
            return ""
        return f"{program} does not exist in {root}"

    def analyzer(self, keys: JobKeys) -> Module | None:
        if not keys.analyze_module:
            return None
        return self._registry.module(keys.analyze_module, "mtt_test_analyze", self.scope.origin("analyze_module"))

    def test_variables(self, executable: str, np: int) -> dict[str, str]:
        if self.is_step:
            return {}
        return {"MTT_TEST_EXECUTABLE": executable, "MTT_TEST_NP": str(np)}

    def _points(self, cases: Sequence[Case]) -> Iterator[_Point]:
        for number, case in enumerate(cases):
            yield from self._of_case(number, case)

    def _of_case(self, case_number: int, case: Case) -> Iterator[_Point]:
        test = Test(case.executable, case.key_prefix)
        nps = self._plain_values(case, "np") or self._values(self.scope.replace(test=test), case, "np")
        for np_number, np_variant in enumerate(nps):
            np = convert(self.scope, own_key(self.scope, case.key_prefix, "np"), np_variant.text, _process_count)
            env = {**self.scope.context.env, **self.test_variables(case.executable, np)}
            argvs = stable_argvs = self._plain_values(case, "argv")
            if not argvs:
                scope = self.scope.replace(test=test._replace(np=np), env=env)
                argvs = self._values(scope, case, "argv")
                stable_argvs = self._stable(argvs, lambda scope: self._values(scope, case, "argv"), scope)
            for argv_number, argv in enumerate(argvs):
                arguments = case.all_arguments(argv.text.strip())
                own_test = Test(case.executable, case.key_prefix, np=np, argv=arguments)
                own_scope = self.scope.replace(test=own_test, env=env)
                keys, timeout = self._job_keys(own_scope, case)
                if not keys.np_ok:
                    continue
                yield _Point(
                    case=case,
                    np=np,
                    argv=argv,
                    stable_argv=stable_argvs[argv_number],
                    choices=(*case.params.items(), *np_variant.choices, *argv.choices),
                    position=(case_number, np_number, argv_number),
                    scope=own_scope,
                    keys=keys,
                    timeout=timeout,
                    variants=_ONE_VARIANT if case.direct else self.launcher.variants(own_scope),
                )

    def _of_point(self, point: _Point) -> Iterator[Launch]:
        """One for each variant of the launcher's keys, and each repeat."""
        case = point.case
        keys = point.keys
        name = case.name or os.path.basename(case.executable.rpartition(" -")[2]) or self._node.name
        identity = self._identity(point, name)
        need = self._need(point.np, keys)
        if case.alone:
            need = need._replace(alone=True)
        stable_variants = self._stable(point.variants, self.launcher.variants, point.scope)
        for number, variant in enumerate(point.variants):
            own_identity = (*identity, self._scrub_choices(stable_variants[number].choices))
            for repeat in range(1, keys.repeat + 1):
                params = self._axes(point.choices + variant.choices)
                if keys.repeat > 1:
                    params["repeat"] = str(repeat)
                job = Job(
                    id=self._id(own_identity),
                    section=self._node.section,
                    name=name,
                    executable=case.executable,
                    np=point.np,
                    argv=point.argv.text.strip(),
                    params=params,
                    need=need,
                    run_under=keys.run_under,
                    timeout=point.timeout,
                    must_time_out=case.must_time_out or keys.must_time_out,
                    env=case.env,
                    direct=case.direct,
                )
                position = (*point.position, number)
                yield Launch(job=job, case=case, keys=keys, argv=point.argv, variant=variant, position=position)

    def _identity(self, point: _Point, name: str) -> tuple[object, ...]:
        """What goes into the id. Of arguments that can change by themselves, only the choices do."""
        program = self._folders.sub("", os.path.normpath(point.case.executable or name))
        program = point.case.identity or program
        if point.case.params:
            program += self._scrub(sorted(point.case.params.items()))
        if point.stable_argv.volatile:
            return program, point.np, self._scrub(point.stable_argv.choices)
        return program, point.np, self._scrub(point.stable_argv.text.split())

    def _plain_values(self, case: Case, key: str) -> Sequence[Variant]:
        """Nothing if they must be evaluated for this test."""
        if key in case.settings:
            return [Variant(case.settings[key])]
        name = own_key(self.scope, case.key_prefix, key)
        if name not in self._plain:
            text = self._section.get(name, "")
            is_plain = "&" not in text and "@" not in text and (key != "np" or text.strip())
            self._plain[name] = list(self.scope.variants(name)) if is_plain else []
        return self._plain[name]

    def _values(self, scope: Scope, case: Case, key: str) -> Sequence[Variant]:
        found = scope.variants(own_key(scope, case.key_prefix, key))
        if key != "np" or len(found) > 1 or found[0].text.strip():
            return found
        if self.is_step:
            return [Variant("1")]
        return _default_np(scope, own_key(scope, case.key_prefix, "cpus_per_rank"))

    def _stable(self, variants: Sequence[V], evaluate: Callable[[Scope], Sequence[V]], scope: Scope) -> Sequence[V]:
        """The variants as they would be in any batch or CI job, so that ids do not change with its number."""
        if self._job_ids and any(job_id in str(each) for job_id in self._job_ids for each in variants):
            env = {**scope.context.env, **dict.fromkeys(self._job_id_variables, "0")}
            neutral = evaluate(scope.replace(env=env, dry=True))
            if len(neutral) == len(variants):
                return neutral
        return variants

    def _id(self, identity: tuple[object, ...]) -> str:
        """A test that is listed again gets an id of its own."""
        first = digest(self._node.id, identity)
        occurrence = self._occurrences[first] = self._occurrences.get(first, 0) + 1
        if occurrence == 1:
            return first
        return digest(first, occurrence)

    def _axes(self, choices: Choices) -> dict[str, str]:
        params = {**self._params}
        for axis, item in choices:
            if axis in params:
                axis += "'"
            params[axis] = item.strip()
        return params

    def _job_keys(self, scope: Scope, case: Case) -> tuple[JobKeys, float | None]:
        """The keys and the time limit. Bound once for a group whose values are plain text, and else for each test."""
        prefix = case.key_prefix
        if not case.settings and (known := self._constant.get(prefix)):
            return known
        keys = scope.bind(JobKeys, prefix)
        if given := case.settings.keys() & _SETTINGS:
            keys = keys.replace(**{key: convert(scope, key, case.settings[key], _SETTINGS[key]) for key in given})
        bound = keys, self._timeout(keys)
        if prefix not in self._constant and not case.settings:
            texts = "".join(self._section.get(own_key(scope, prefix, name), "") for name in JobKeys.declared())
            self._constant[prefix] = None if "&" in texts or "@" in texts else bound
        return bound

    def _timeout(self, keys: JobKeys) -> float | None:
        timeout = keys.timeout
        if not self.is_step:
            if self._settings.per_test_timeout_global_override is not None:
                timeout = self._settings.per_test_timeout_global_override
            elif timeout is None:
                timeout = DEFAULT_TIMEOUT
        if timeout is None or timeout <= 0:
            return None
        if keys.run_under:
            return timeout * keys.run_under_slowdown
        return timeout

    def _need(self, np: int, keys: JobKeys) -> Need:
        if (np, keys) not in self._needs:
            whole_nodes = keys.whole_nodes
            if whole_nodes is None:
                analyzer = self.analyzer(keys)
                whole_nodes = analyzer is not None and analyzer.plugin.flag("BENCHMARK")
            self._needs[np, keys] = Need(
                slots=np,
                nodes=keys.nodes,
                ranks_per_node=keys.ranks_per_node,
                gpus=keys.gpus,
                whole_nodes=whole_nodes,
                alone=self._alone,
                locks=keys.lock,
                cpus_per_rank=keys.cpus_per_rank,
            )
        return self._needs[np, keys]


class _Point(NamedTuple):
    """One program with one `np` and one `argv`."""

    case: Case
    np: int
    argv: Variant
    stable_argv: Variant
    choices: Choices
    position: tuple[int, int, int]
    scope: Scope
    keys: JobKeys
    timeout: float | None
    variants: Sequence[KeyTexts]  # of the launcher's keys

    @property
    def launch_count(self) -> int:
        return len(self.variants) * self.keys.repeat


def _default_np(scope: Scope, cpus_key: str) -> Sequence[Variant]:
    most = scope.evaluate("&env_max_procs()")
    allocation = scope.context.allocation
    cpus = scope.get(cpus_key).strip()
    if allocation is None or not cpus.isdecimal():  # binding the keys says what is wrong
        return most
    width = Need(cpus_per_rank=convert(scope, cpus_key, cpus, parse_cpu_count)).slots_per_rank(allocation.hosts)
    if width == 1:
        return most
    room = sum(host.slots // width for host in allocation.hosts)
    return [Variant(str(max(1, min(room, int(most[0].text)))))]


def _in_build(scope: Scope, details: str | None, beside_ini: Path) -> Scope:
    built = scope.context.built or Built(beside_ini)
    sections = dict(scope.context.sections)
    if details:
        sections["mpi_details"] = details
    return scope.replace(cwd=built.root, built=built, sections=sections)


def _work_folders(scope: Scope) -> re.Pattern[str]:
    context = scope.context
    folders = (context.cwd, context.install and context.install.prefix, context.cache, context.scratch)
    longest_first = sorted((str(folder) for folder in folders if folder), key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)))


def _without_folders(folders: re.Pattern[str], parts: Sequence[object]) -> str:
    if not parts:
        return ""
    text = str(parts)
    if "/" not in text:
        return text
    return folders.sub("", text)


@functools.lru_cache(maxsize=64)
def _process_count(text: str) -> int:
    count = re.fullmatch(r"0*([1-9][0-9]{0,8})(\.0*)?", without_trailer(text).strip())
    if not count:
        raise ValueError("expected a number of processes")
    return int(count[1])
