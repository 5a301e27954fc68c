"""Gets, installs and builds: the stages that make one product and give one result."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from pathlib import Path

from mttpy.api import (
    Built,
    Command,
    Install,
    Need,
    Outcome,
    Placement,
    Scope,
    Source,
    Stage,
    Step,
    digest,
    file_name,
    locked,
)
from mttpy.plan.environment import difference
from mttpy.plan.fingerprint import build_fingerprint
from mttpy.plan.graph import Node
from mttpy.plan.keys import ConductKeys, GetKeys, LabelKeys, ModuleKeys
from mttpy.plan.scopes import with_environment
from mttpy.plan.sections import MODULE_HOOKS
from mttpy.store.products import load_outcome, outcome_to_json, save_json
from mttpy.store.scratch import own, remove

from .failures import explain, outcome_of
from .ini_hooks import run_hook
from .install_extras import hide_other_mpis, write_variable_files
from .state import NO_SLOTS, Run, Task, unstarted
from .trees import copy_tree

_DONE = "product.json"  # written last, so a failed or half-done build has none
_COPIED = "copied"
_WORTH_A_FLUSH = 5.0  # seconds of work


class Producer:
    def __init__(self, run: Run, node: Node, scope: Scope) -> None:
        self._run = run
        self._node = node
        self._is_get = node.phase.endswith("_get")
        self._conduct = scope.bind(ConductKeys)
        self._step = run.step(scope, run.log_path(node), self._conduct)
        name = scope.bind(ModuleKeys).module
        self._module = run.project.registry.module(name, MODULE_HOOKS[node.phase], scope.origin("module"))

    def task(self) -> Task:
        estimate = self._run.estimate(self._node.id)
        self._run.listener.planned(1, estimate)
        return Task(self._produce, NO_SLOTS if self._is_get else Need(), estimate, first=True)

    def _produce(self, _: Placement) -> None:
        run, node, log = self._run, self._node, self._step.log
        result = unstarted(node)._replace(log=str(log), started=time.time())
        run.recorder.started(result, self._conduct.show_output)
        try:
            log.touch()
            outcome = self._get() if self._is_get else self._build()
            outcome = outcome._replace(
                inputs={each.id: run.outcomes[each.id].fingerprint for each in node.inputs.values()}
            )
            reused = not self._is_get and not outcome.changed
            info = self._info(outcome) | ({"reused": "yes"} if reused else {})
            result = result._replace(status="pass", exit_code=0, reason="reused" if reused else "", info=info)
        except Exception as error:
            result = explain(result, error, log, run.project.supervisor)
            outcome = outcome_of(result)
        context = self._step.context
        parents = tuple(parent.id for parent in node.parents)
        env = difference(context.env, context.host_env)
        run.recorder.stage(Stage(node.id, node.section, parents, 1, str(context.cwd), env, False, outcome.fingerprint))
        result = result._replace(duration=time.time() - result.started, notes=tuple(self._step.notes))
        run.recorder.result(run.recorder.results.get(node.id, result))  # a resume keeps the result of the real build
        run.outcomes[node.id] = outcome

    def _enter(self, **changes: object) -> Step:
        """Take on the node's folders, and then its environment, whose values may name them."""
        scope = self._step.scope.replace(**changes)
        scope = with_environment(scope, self._node, self._run.outcomes, self._run.project.registry)
        self._step = self._step._replace(scope=scope)
        return self._step

    def _get(self) -> Outcome:
        node = self._node
        earlier = self._run.shelf.get(node.id)
        if earlier and earlier.product and self._step.scope.bind(GetKeys).as_is and not self._run.settings.force:
            return earlier._replace(changed=False)
        self._run.shelf.discard(node.id)
        step = self._enter(cwd=own(self._step.context.scratch / "sources" / self._run.log_path(node).stem) / "work")
        step.workdir.mkdir(exist_ok=True)
        source: Source = self._module(step=step, keys=self._module.bind(step.scope))
        fingerprint = digest(source.identity, str(source.prefix))
        changed = earlier is None or earlier.fingerprint != fingerprint
        return Outcome("pass", source, source.path, changed=changed, fingerprint=fingerprint)

    def _build(self) -> Outcome:
        run, node, context = self._run, self._node, self._step.context
        project = run.project
        fingerprint = build_fingerprint(
            self._step.scope, node, self._module, run.outcomes, project.document, project.registry
        )
        area = "installs" if node.phase == "mpi_install" else "builds"
        name = f"{file_name(node.name)}-{node.id[:6]}-{fingerprint}"
        # A forced build stays out of the cache, where another job may be using the old one.
        cache = None if run.settings.force else context.cache
        folder = (cache or context.scratch) / area / name
        with locked(folder.with_name(f".{name}.lock"), self._wait) if cache else contextlib.nullcontext():
            outcome = None if run.settings.force else load_outcome(folder / _DONE)
            if outcome and self._is_intact(outcome, folder):
                self._step.write(f"Nothing has changed since {folder} was built.")
                own(folder)
            else:
                outcome = self._build_in(folder)._replace(fingerprint=fingerprint)
                record = {"outcome": outcome_to_json(outcome._replace(changed=False))}
                save_json(folder / _DONE, record, context.runner.redact)
        if isinstance(outcome.product, Install):
            self._link(folder, outcome.product)
        elif cache and isinstance(outcome.product, Built) and outcome.product.root.is_relative_to(folder):
            return self._private_copy(outcome, outcome.product, folder, context.scratch / area / name)
        return outcome

    def _is_intact(self, outcome: Outcome, folder: Path) -> bool:
        """An install with a `--prefix` of its own is overwritten by each other version of it."""
        prefix = outcome.product.prefix if isinstance(outcome.product, Install) else None
        if prefix is None or prefix.is_relative_to(folder) or prefix == self._source().prefix:
            return prefix is None or prefix.exists()
        latest = self._run.shelf.get(self._node.id)
        return prefix.exists() and latest is not None and latest.fingerprint == outcome.fingerprint

    def _wait(self, holder: str) -> None:
        self._step.context.say(f"[{self._node.section}] waits for {holder}, which is building the same")
        self._step.context.runner.sleep(1)

    def _build_in(self, folder: Path) -> Outcome:
        started = time.monotonic()
        self._run.shelf.discard(self._node.id)
        remove(folder)
        own(folder)
        product = self._install(folder) if self._node.phase == "mpi_install" else self._build_tests(folder)
        if time.monotonic() - started > _WORTH_A_FLUSH:  # lest a power loss leave the record without the files
            self._step.context.runner.run(Command(("sync", "-f", str(folder)), folder, self._step.env, timeout=60))
        return Outcome("pass", product, folder, changed=True)

    def _build_tests(self, folder: Path) -> Built:
        source, tree = self._source(), self._tree(folder)
        scope, registry = self._step.scope.replace(cwd=tree, workdir=tree), self._run.project.registry
        # The copy hooks are the get's, so only its keys apply to them.
        scope = with_environment(
            scope, self._node, self._run.outcomes, registry, [self._node.inputs["test_get"].section]
        )
        _copy(self._step._replace(scope=scope), source, tree)
        step = self._enter(cwd=tree, workdir=tree)
        built: Built = self._module(
            step=step, keys=self._module.bind(step.scope), source=source, mpi=step.context.install
        )
        return built

    def _install(self, folder: Path) -> Install:
        settings, document = self._run.settings, self._run.project.document
        fast = settings.fast_scratch not in (None, self._step.context.scratch)
        room = Path(settings.fast_scratch or "", f"mttpy-{digest(str(folder))}") if fast else folder / "src"
        source, tree, prefix = self._source(), self._tree(room), folder / "install"
        remove(room)
        own(room)
        step = self._enter(cwd=tree, workdir=tree, install=Install(prefix))
        with contextlib.ExitStack() as daemons:
            if fast and settings.delete_fast_scratch:
                daemons.callback(_leave_fast_scratch, room, folder / "rescued", settings.save_fast_scratch_files)
            problems = [run_hook(step.replace(cwd=room), document, "before_install", daemons).problem]
            _copy(step, source, tree)
            install: Install = self._module(step=step, keys=self._module.bind(step.scope), source=source, prefix=prefix)
            problems.append(run_hook(step.replace(install=install), document, "after_install").problem)
        step.notes.extend(filter(None, problems))
        write_variable_files(folder, install)
        hide_other_mpis(folder, install, step.env)
        return install._replace(version=install.version or source.version)

    def _source(self) -> Source:
        return self._step.context.source or Source(None, "")

    def _tree(self, parent: Path) -> Path:
        path = self._source().path
        return parent / (file_name(path.name) if path else "tree")

    def _private_copy(self, outcome: Outcome, built: Built, shared: Path, private: Path) -> Outcome:
        """Tests write into their build, so they do not run in the one that other jobs share."""
        if outcome.changed or not (private / _COPIED).exists():
            remove(private)
            copy_tree(shared / built.root.relative_to(shared).parts[0], own(private) / "tree", self._step.context)
            (private / _COPIED).touch()
        root = own(private).joinpath("tree", *built.root.relative_to(shared).parts[1:])
        return outcome._replace(product=built._replace(root=root), workdir=private)

    def _link(self, folder: Path, install: Install) -> None:
        """`installs/GET--INSTALL--VERSION`, where MTT's users look for it."""
        names = (self._node.inputs["mpi_get"].name, self._node.name, install.version or "unknown")
        link = self._step.context.scratch / "installs" / "--".join(map(file_name, names))
        with contextlib.suppress(OSError):
            link.parent.mkdir(exist_ok=True)
            if link.is_symlink():
                link.unlink()
            link.symlink_to(folder)

    def _info(self, outcome: Outcome) -> dict[str, str]:
        product, scope = outcome.product, self._step.scope
        assert product is not None
        info = {**product.info, "version": getattr(product, "version", ""), "description": self._conduct.description}
        if isinstance(product, Install):
            info |= {"prefix": str(product.prefix or ""), "mpi_get": self._node.inputs["mpi_get"].name}
            info["source_version"] = self._source().version
        if not self._is_get:
            info |= {
                name: text
                for each in (scope.at("MTT"), scope)
                for name, text in vars(each.bind(LabelKeys)).items()
                if text
            }
        return {name: str(text) for name, text in info.items() if text}


def _copy(step: Step, source: Source, tree: Path) -> None:
    hooks = step._replace(timeout=source.hook_timeout)
    if source.pre_copy.strip():
        hooks.shell(source.pre_copy, cwd=tree.parent)
    if source.path:
        copy_tree(source.path, tree, step.context)
    tree.mkdir(exist_ok=True)
    if source.post_copy.strip():
        hooks.shell(source.post_copy, cwd=tree)


def _leave_fast_scratch(room: Path, rescued: Path, names: tuple[str, ...]) -> None:
    for parent, _, files in os.walk(room):
        for name in set(files).intersection(names):
            target = rescued / Path(parent).relative_to(room)
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(parent, name), target)
    remove(room)
