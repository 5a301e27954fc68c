"""From a run section or step to its launches: every test, for every np, argv and variant of the command."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from mttpy.api import Built, Case, Choices, ConfigError, Job, Need, Scope, Test, Variant, digest, parse_duration
from mttpy.config.binding import without_slip
from mttpy.config.ini.document import Document
from mttpy.extensions.implementation import Implementation
from mttpy.extensions.registry import Registry

from .graph import Node
from .keys import JobKeys, JobSectionKeys, MttKeys
from .launchers import Launcher, Template, launcher_for
from .scopes import details_section
from .values import convert, own_key

MAX_LAUNCHES = 1_000_000
DEFAULT_TIMEOUT = 30.0

# Evaluated in place of the real ones where a value names the batch job, so that ids do not change with it.
_ANY_JOB = dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "JOB_ID", "LSB_JOBID"), "0")
_SETTINGS: Mapping[str, Callable[[str], object]] = {"timeout": parse_duration, "wdir": str, "xfail": str}
_EACH_HOOKS = ("before_each_exec", "after_each_exec")


class Launch(NamedTuple):
    job: Job
    case: Case
    keys: JobKeys
    argv: Variant
    variant: Variant  # of the command
    position: tuple[int, int, int, int]  # among the tests, nps, argvs and commands


class JobPlan:
    """`scope` has the node's products and environment."""

    def __init__(self, scope: Scope, node: Node, document: Document, registry: Registry, settings: MttKeys) -> None:
        self.is_step = node.phase == "step"
        self.details = None if self.is_step else details_section(scope, node)
        context = scope.context
        if not self.is_step:
            built = context.built or Built(document.path.parent)
            sections = {**context.sections, **({"mpi_details": self.details} if self.details else {})}
            scope = scope.replace(cwd=built.root, built=built, sections=sections)
        self.scope = scope
        self.keys = scope.bind(JobSectionKeys)
        self.suffix = f":{self.keys.mpi_details_exec.lower()}" if self.keys.mpi_details_exec else ""
        self.launcher: Launcher = (
            Template(node.section, "command", is_step=True)
            if self.is_step
            else launcher_for(scope, self.details, self.suffix, registry)
        )
        hooked = self.details is not None and any(document[self.details].get(hook, "").strip() for hook in _EACH_HOOKS)
        self.alone = hooked if self.keys.run_alone is None else self.keys.run_alone
        self._node = node
        self._section = document[node.section]
        self._registry = registry
        self._settings = settings
        self._params = node.params
        self._constant: dict[str, tuple[JobKeys, float | None] | None] = {}
        self._needs: dict[tuple[int, JobKeys], Need] = {}
        self._occurrences: dict[str, int] = {}
        folders = (scope.context.cwd, context.install and context.install.prefix, context.cache, context.scratch)
        longest_first = sorted((str(folder) for folder in folders if folder), key=len, reverse=True)
        self._folders = re.compile("|".join(map(re.escape, longest_first)))
        self._job_ids = {value for name in _ANY_JOB if (value := context.env.get(name))}

    def cases(self) -> Sequence[Case]:
        if self.is_step:
            return [Case("", name=self._node.name)]
        scope = self.scope
        module = self._registry.module(self.keys.specify_module, "mtt_test_specify", scope.origin("specify_module"))
        return list(module(scope=scope, keys=module.bind(scope), built=scope.context.built))

    def launches(self, cases: Sequence[Case]) -> list[Launch]:
        launches: list[Launch] = []
        for number, case in enumerate(cases):
            for launch in self._of_case(number, case):
                launches.append(launch)
                if len(launches) > MAX_LAUNCHES:
                    message = f"[{self._node.section}] has more than {MAX_LAUNCHES:,} launches, which is the limit"
                    raise ConfigError(message, self.scope.origin())
        return launches

    def missing(self, launch: Launch) -> bool:
        """Inside wrappers a program may exist where mttpy cannot look."""
        program = launch.case.executable
        if not program or program.startswith("-") or self.scope.has("wrappers"):
            return False
        root = self.scope.context.cwd
        return not (
            os.path.exists(os.path.join(root, program))
            or os.path.exists(os.path.join(root, launch.keys.wdir, program))
            or shutil.which(program, path=self.scope.context.env.get("PATH"))
        )

    def analyzer(self, keys: JobKeys) -> Implementation | None:
        if not keys.analyze_module:
            return None
        return self._registry.module(keys.analyze_module, "mtt_test_analyze", self.scope.origin("analyze_module"))

    def test_variables(self, executable: str, np: int | None) -> dict[str, str]:
        if self.is_step:
            return {}
        return {"MTT_TEST_EXECUTABLE": executable} | ({} if np is None else {"MTT_TEST_NP": str(np)})

    def _of_case(self, number: int, case: Case) -> Iterator[Launch]:
        name = case.name or os.path.basename(case.executable.rpartition(" -")[2]) or self._node.name
        program = self._folders.sub("", os.path.normpath(case.executable or name))
        test = Test(case.executable, case.key_prefix)
        for np_number, np_variant in enumerate(self._values(self.scope.replace(test=test), case, "np")):
            np = convert(self.scope, own_key(self.scope, case.key_prefix, "np"), np_variant.text, _process_count)
            env = {**self.scope.context.env, **self.test_variables(case.executable, np)}
            np_scope = self.scope.replace(test=Test(case.executable, case.key_prefix, np), env=env)
            argvs = self._values(np_scope, case, "argv")
            stable_argvs = self._stable(argvs, lambda scope: self._values(scope, case, "argv"), np_scope)
            for argv_number, argv in enumerate(argvs):
                text = argv.text.strip()
                scope = np_scope.replace(test=Test(case.executable, case.key_prefix, np, text))
                keys, timeout = self._job_keys(scope, case)
                if not keys.np_ok:
                    continue
                need = self._need(np, keys)
                variants = self.launcher.variants(scope)
                stable_variants = self._stable(variants, self.launcher.variants, scope)
                stable = stable_argvs[argv_number]
                identity = (program, np, self._scrub(stable.choices if stable.volatile else stable.text.split()))
                choices = (*np_variant.choices, *argv.choices)
                for variant_number, variant in enumerate(variants):
                    test_id = (*identity, self._scrub(stable_variants[variant_number].choices))
                    for repeat in range(1, keys.repeat + 1):
                        params = self._axes(choices, variant.choices, repeat if keys.repeat > 1 else 0)
                        job = Job(
                            self._id(test_id),
                            self._node.section,
                            name,
                            case.executable,
                            np,
                            text,
                            params,
                            need,
                            timeout,
                        )
                        yield Launch(job, case, keys, argv, variant, (number, np_number, argv_number, variant_number))

    def _values(self, scope: Scope, case: Case, key: str) -> Sequence[Variant]:
        if key in case.settings:
            return [Variant(case.settings[key])]
        found = scope.variants(own_key(scope, case.key_prefix, key))
        if key == "np" and len(found) == 1 and not found[0].text.strip():
            return [Variant("1")] if self.is_step else scope.evaluate("&env_max_procs()")
        return found

    def _stable(
        self, variants: Sequence[Variant], evaluate: Callable[[Scope], Sequence[Variant]], scope: Scope
    ) -> Sequence[Variant]:
        """The variants as they would be in any batch job."""
        if self._job_ids and any(job_id in f"{each}" for each in variants for job_id in self._job_ids):
            neutral = evaluate(scope.replace(env={**scope.context.env, **_ANY_JOB}, dry=True))
            if len(neutral) == len(variants):
                return neutral
        return variants

    def _scrub(self, parts: Sequence[object]) -> str:
        text = str(parts) if parts else ""
        return self._folders.sub("", text) if "/" in text else text

    def _id(self, identity: tuple[object, ...]) -> str:
        """A test that is listed again gets an id of its own."""
        first = digest(self._node.id, identity)
        occurrence = self._occurrences[first] = self._occurrences.get(first, 0) + 1
        return first if occurrence == 1 else digest(first, occurrence)

    def _axes(self, choices: Choices, command_choices: Choices, repeat: int) -> Mapping[str, str]:
        params = {**self._params}
        for axis, item in choices + command_choices:
            params[f"{axis}'" if axis in params else axis] = item.strip()
        if repeat:
            params["repeat"] = str(repeat)
        return params

    def _job_keys(self, scope: Scope, case: Case) -> tuple[JobKeys, float | None]:
        """Bound once for a group whose values are plain text, and for each test otherwise."""
        prefix = case.key_prefix
        if not case.settings and (known := self._constant.get(prefix)):
            return known
        keys = scope.bind(JobKeys, prefix)
        if given := case.settings.keys() & _SETTINGS:
            keys = keys.replace(**{key: convert(scope, key, case.settings[key], _SETTINGS[key]) for key in given})
        override = None if self.is_step else self._settings.per_test_timeout_global_override
        timeout = keys.timeout if override is None else override
        if timeout is None and not self.is_step:
            timeout = DEFAULT_TIMEOUT
        bound = keys, timeout if timeout and timeout > 0 else None
        if prefix not in self._constant and not case.settings:
            texts = "".join(self._section.get(own_key(scope, prefix, name), "") for name in JobKeys.declared())
            self._constant[prefix] = None if "&" in texts or "@" in texts else bound
        return bound

    def _need(self, np: int, keys: JobKeys) -> Need:
        if (np, keys) not in self._needs:
            whole_nodes = keys.whole_nodes
            if whole_nodes is None:
                whole_nodes = bool((analyzer := self.analyzer(keys)) and getattr(analyzer.plugin, "BENCHMARK", False))
            need = Need(np, keys.nodes, keys.ranks_per_node, keys.gpus, whole_nodes, self.alone, keys.lock)
            self._needs[np, keys] = need
        return self._needs[np, keys]


def _process_count(text: str) -> int:
    count = re.fullmatch(r"0*([1-9][0-9]{0,8})(\.0*)?", without_slip(text).strip())
    if not count:
        raise ValueError("expected a number of processes")
    return int(count[1])
