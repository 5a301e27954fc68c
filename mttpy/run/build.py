"""Gets, installs and builds: the stages that make one product and give one result."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from mttpy.api import (
    Built,
    Cancelled,
    Command,
    Failed,
    Install,
    MttError,
    Need,
    Outcome,
    Placement,
    Result,
    Scope,
    Source,
    Stage,
    Step,
    TimedOut,
    digest,
    file_name,
    locked,
)
from mttpy.extensions.specs import module_hook
from mttpy.plan.environment import difference
from mttpy.plan.fingerprint import BuildInputs, build_inputs
from mttpy.plan.graph import Node
from mttpy.plan.keys import GetKeys, LabelKeys, ModuleKeys, ProgressKeys
from mttpy.plan.scopes import with_environment
from mttpy.process.scripts import RECORD_VARIABLE
from mttpy.schedule.scheduler import NO_SLOTS, Task
from mttpy.store.build_sources import SOURCES, last_build, note_sources, source_digests
from mttpy.store.contents import altered_file, path_digest, path_stamp, remove_new_files, write_manifest
from mttpy.store.products import FAILURES_INFO, load_outcome
from mttpy.store.scratch import MARK, UPDATED, own, remove

from . import verdict
from .ccache import lead_debuggers_to, with_ccache
from .context import Run, outcome_of, unstarted
from .copy_tree import copy_tree
from .incremental import (
    NeedsCleanBuild,
    changed_files,
    check_compiled,
    check_copied,
    check_linked,
    update_tree,
    wait_until_later,
)
from .ini_scripts import run_script
from .install_extras import hide_other_mpis, write_variable_files

_DONE = "product.json"  # written last, so a failed or half-done build has none
_DONE_BY_UPDATE = "update.json"  # in its place, where only --incremental looks
_NOT_CLEAN = "not a clean build: --incremental updated an earlier one"
_COPIED = "copied"
_WORTH_A_FLUSH = 5.0  # seconds of work


class Build:
    """One get, install or test build."""

    def __init__(self, run: Run, node: Node, scope: Scope, outcomes: Mapping[str, Outcome]) -> None:
        self._run = run
        self._node = node
        self._outcomes = outcomes
        self._products = run.project.products
        self._is_get = node.phase.endswith("_get")
        self._keys = scope.bind(ProgressKeys)
        self._step = run.step(node, scope)
        self._recipe = run.recipe(node)
        self._failure: Failed | None = None  # of a part of the build
        name = scope.bind(ModuleKeys).module
        self._module = run.project.registry.module(name, module_hook(node.phase) or "", scope.origin("module"))

    def task(self) -> Task:
        """Its work records the result, and returns the outcome."""
        estimate = self._run.earlier.duration(self._node.id)
        self._run.recorder.planned(1, estimate)
        return Task(self._work, NO_SLOTS if self._is_get else Need(), estimate, first=True)

    def _work(self, _: Placement) -> Outcome:
        run = self._run
        result = unstarted(self._node)._replace(log=str(self._step.log), started=time.time())
        if install := self._step.context.install:
            result = result._replace(mpi_version=install.version)
        run.recorder.started(result, self._keys.show_output)
        try:
            self._step.log.touch()
            outcome = self._get() if self._is_get else self._build()
            inputs = {each.id: self._outcomes[each.id].fingerprint for each in self._node.inputs.values()}
            outcome = outcome._replace(inputs=inputs)
            result = verdict.by_success(result)._replace(info=self._info(outcome))
            if self._failure:
                result = verdict.by_error(result, self._failure, self._step, run.limits)
            elif not self._is_get and not outcome.changed:
                result = result._replace(reason="reused", info={**result.info, "reused": "yes"})
            if "incremental" in result.info:
                result = result._replace(reason=_NOT_CLEAN)
        except Exception as error:
            result = verdict.by_error(result, error, self._step, run.limits)
            outcome = outcome_of(result)
        self._record(result, outcome)
        return outcome

    def _record(self, result: Result, outcome: Outcome) -> None:
        recorder = self._run.recorder
        context = self._step.context
        stage = Stage(
            id=self._node.id,
            section=self._node.section,
            parents=tuple(parent.id for parent in self._node.parents),
            cwd=str(context.cwd),
            env=difference(context.env, context.host_env),
            fingerprint=outcome.fingerprint,
        )
        recorder.stage(stage)
        result = result._replace(duration=time.time() - result.started, notes=tuple(self._step.notes))
        recorder.result(recorder.results.get(result.id, result))  # a resume keeps the result of the real build

    def _enter(self, **changes: object) -> Step:
        """Take on the node's folders, and then its environment, whose values may name them."""
        scope = self._step.scope.replace(**changes)
        scope = with_environment(scope, self._node, self._outcomes, self._run.project.registry)
        self._step = self._step._replace(scope=scope)
        return self._step

    def _get(self) -> Outcome:
        node = self._node
        earlier = self._products.get(node.id, lambda recipe: recipe.digest == self._recipe.digest)
        if earlier and earlier.product and self._step.scope.bind(GetKeys).as_is and not self._run.settings.force:
            return earlier._replace(changed=False)
        self._discard()
        folder = self._step.context.scratch / "sources" / self._run.log_path(node).stem
        while self._products.holds(node.id, folder):  # another INI's source of the same name
            folder = folder.with_name(f"{folder.name}+")
        step = self._enter(cwd=own(folder) / "work")
        step.workdir.mkdir(exist_ok=True)
        source: Source = self._module(step=step)
        fingerprint = digest(source.identity, str(source.prefix))
        changed = earlier is None or earlier.fingerprint != fingerprint
        return Outcome("pass", source, workdir=source.path, changed=changed, fingerprint=fingerprint)

    def _discard(self) -> None:
        self._products.discard(self._node.id, self._run.project.document.path, self._recipe)

    def _build(self) -> Outcome:
        node = self._node
        context = self._step.context
        project = self._run.project
        schedulers = project.hooks.schedulers()
        inputs = build_inputs(
            self._step.scope, node, self._module, self._outcomes, project.document, project.registry, schedulers
        )
        area = "installs" if node.phase == "mpi_install" else "builds"
        name = f"{file_name(node.name)}-{node.id[:6]}-{inputs.fingerprint}"
        private = context.scratch / area / name
        folder = (context.cache or context.scratch) / area / name
        # A forced or updated build stays out of the cache, where another job may be using the old one.
        if self._run.settings.force or (self._may_update and not (folder / _DONE).exists()):
            folder = private
        if folder == private:
            outcome = self._reused(folder / _DONE, inputs) or self._update(folder, inputs)
            outcome = outcome or self._build_anew(folder, inputs)
            folder = outcome.workdir or folder
        else:
            with locked(folder.with_name(f".{name}.lock"), self._wait):
                outcome = self._reused(folder / _DONE, inputs) or self._build_anew(folder, inputs)
                if isinstance(outcome.product, Built) and outcome.product.root.is_relative_to(folder):
                    outcome = self._private_copy(outcome, outcome.product, folder, private)
        lead_debuggers_to(folder)
        if isinstance(outcome.product, Install):
            self._link(folder, outcome.product)
        elif not outcome.changed:
            self._run.remove_old_output(outcome)
        return outcome

    def _reused(self, record: Path, inputs: BuildInputs) -> Outcome | None:
        folder = record.parent
        earlier = load_outcome(record)
        is_current = earlier and earlier.fingerprint == _fingerprint(inputs, earlier)
        if earlier and is_current and not self._run.settings.force and self._is_intact(earlier, folder):
            self._step.write(f"Nothing has changed since {folder} was built.")
            own(folder)
            return earlier
        return None

    def _build_anew(self, folder: Path, inputs: BuildInputs) -> Outcome:
        return self._made(folder / _DONE, inputs, partial(self._build_in, folder))

    def _made(self, record: Path, inputs: BuildInputs, make: Callable[[], Install | Built]) -> Outcome:
        """Call `make`, and leave what a later run needs to reuse or update its product."""
        before = {path: path_stamp(path) for path in inputs.paths}
        started = time.monotonic()
        folder = record.parent
        self._discard()
        try:
            outcome = Outcome("pass", make(), workdir=folder, changed=True)
        finally:
            self._builders_record.unlink(missing_ok=True)
        if time.monotonic() - started > _WORTH_A_FLUSH:  # lest a power loss leave the record without the files
            self._step.context.runner.run(Command(("sync", "-f", str(folder)), folder, self._step.env, timeout=60))
        edited = self._edited({path: before[path] for path in _named(inputs, outcome)})
        outcome = outcome._replace(fingerprint=_fingerprint(inputs, outcome, edited))
        if not edited and (source := self._source().path):
            note_sources(folder, _setting(inputs), source_digests(source))
        if self._failure:  # the next run tries again
            reason = str(self._failure)
            return outcome._replace(status="fail", reason=reason, fingerprint=digest(outcome.fingerprint, "in part"))
        self._products.save(record, outcome._replace(changed=False))
        return outcome

    @property
    def _may_update(self) -> bool:
        wanted = self._run.project.options.incremental and not self._run.settings.force
        return wanted and self._source().path is not None

    def _update(self, new: Path, inputs: BuildInputs) -> Outcome | None:
        """With --incremental: the section's last build, brought up to date. None if a `new` one is needed."""
        last = self._may_update and last_build(new, _setting(inputs))
        if not last:
            return None
        folder, sources = last
        record = folder / _DONE_BY_UPDATE
        inputs = inputs._replace(fingerprint=digest(inputs.fingerprint, "updated"))  # so what rests on it differs too
        step = self._step
        try:
            update = partial(self._update_in, folder, inputs, sources)
            return self._reused(record, inputs) or self._made(record, inputs, update)
        except NeedsCleanBuild as reason:
            step.notes[:] = [f"built from nothing: {reason}"]
            step.write(step.notes[0])
            self._step = step
            self._failure = None
            return None

    def _update_in(self, folder: Path, inputs: BuildInputs, before: Mapping[str, str]) -> Install | Built:
        from .build_failures import builder_failures

        source = self._source()
        assert source.path
        tree = self._tree(self._top(folder))
        now = source_digests(source.path)
        changed = changed_files(tree, source, before, now)
        if path := altered_file(folder):
            raise NeedsCleanBuild(f"{path} has changed since it was built")
        wait_until_later(folder / SOURCES, self._step.context.runner)
        (own(folder) / UPDATED).touch()
        for record in (_DONE, _DONE_BY_UPDATE, SOURCES):
            (folder / record).unlink(missing_ok=True)
        if self._node.phase == "test_build":
            remove_new_files(folder, tree)
        touched = update_tree(tree, source.path, changed, now)
        self._step = self._step.replace(updating=True)
        try:
            product = self._product_in(folder)
            error: Exception | None = self._failure
        except (Cancelled, TimedOut):
            raise
        except (MttError, OSError) as raised:
            error = raised
        compile_failed = builder_failures(self._builders_record, self._step.log, tree).any_failed
        if error and compile_failed:  # no test runs, since a compiler that fails leaves the old program in place
            note_sources(folder, _setting(inputs), now)
            self._step.notes.append(_NOT_CLEAN)
            raise error
        if error or compile_failed:
            raise NeedsCleanBuild(f"in the last build's tree, {error or 'a compile failed'}")
        check_compiled(tree, touched)
        check_copied(tree, changed, before)
        if self._node.phase == "test_build":  # libtool makes archives that most of an install's programs do not hold
            check_linked(tree, since=(folder / UPDATED).stat().st_mtime_ns)
        return product._replace(info={**product.info, "incremental": "yes"})

    def _edited(self, stamps: Mapping[str, str]) -> list[str]:
        """The named files that someone changed during the build.

        One that is new, or changed last time too, is the build's own output.
        """
        changed = [path for path, stamp in stamps.items() if path_stamp(path) != stamp]
        name = f"written-{self._node.id}"
        outputs = {*self._products.recall(name), *(path for path in changed if not stamps[path])}
        if changed:
            self._products.remember(name, sorted({*outputs, *changed}))
        return [path for path in changed if path not in outputs]

    def _is_intact(self, outcome: Outcome, folder: Path) -> bool:
        """Tests write into their build, and an install with a `--prefix` of its own is overwritten by others."""
        if path := altered_file(folder):
            self._step.write(f"{path} has changed since it was built.")
            return False
        prefix = getattr(outcome.product, "prefix", None)
        return prefix is None or prefix.exists()

    def _wait(self, holder: str) -> None:
        self._step.context.say(f"[{self._node.section}] waits for {holder}, which is building the same")
        self._step.context.runner.sleep(1)

    def _build_in(self, folder: Path) -> Install | Built:
        remove(folder)
        return self._product_in(own(folder))

    def _product_in(self, folder: Path) -> Install | Built:
        if self._node.phase == "mpi_install":
            return self._install(folder)
        return self._build_tests(folder)

    def _top(self, folder: Path) -> Path:
        """What holds the tree of the build in this folder."""
        if self._node.phase == "test_build":
            return folder
        fast_scratch = self._run.settings.fast_scratch
        if fast_scratch in (None, self._step.context.scratch):
            return folder / "src"
        return Path(fast_scratch or "", f"mttpy-{digest(str(folder))}")

    def _with_ccache(self, step: Step, folder: Path) -> Step:
        if self._source().path is None:
            return step
        return with_ccache(step, folder, self._top(folder), self._run.project.document[self._node.section].values())

    @property
    def _builders_record(self) -> Path:
        return self._step.log.with_suffix(".failed-builders")

    def _watched(self, step: Step) -> Step:
        return step.replace(env={**step.env, RECORD_VARIABLE: str(self._builders_record)})

    def _check_builders(self, error: Failed | None, log: Path | None = None, tree: Path | None = None) -> list[str]:
        """A failure of a compiler or make leaves the rest of the product usable. Any other does not.

        Returns all that failed, harmless or not.
        """
        if not error and not self._step.log.stat().st_size:  # no command ran
            return []
        from .build_failures import builder_failures

        failures = builder_failures(self._builders_record, log, tree)
        if error and not failures.any_failed:
            raise error
        self._failure = error
        if failures.lost:
            self._failure = Failed(failures.lost[0], error.exit_code if error else None)
            self._step.notes.extend(failures.lost[1:20])
        return failures.seen

    def _build_tests(self, folder: Path) -> Built:
        source = self._source()
        tree = self._tree(folder)
        registry = self._run.project.registry
        scope = self._step.scope.replace(cwd=tree, workdir=tree)
        # The copy hooks are the get's, so only its keys apply to them.
        scope = with_environment(scope, self._node, self._outcomes, registry, [self._node.inputs["test_get"].section])
        _copy(self._watched(self._step._replace(scope=scope)), source, tree)
        step = self._with_ccache(self._watched(self._enter(cwd=tree, workdir=tree)), folder)
        built: Built = self._module(step=step, source=source, mpi=step.context.install)
        if built.error and (isinstance(built.error, TimedOut) or not built.root.is_dir()):
            raise built.error
        failures = self._check_builders(built.error, step.log, tree)
        if built.root.is_relative_to(folder):
            write_manifest(folder, tree)
        seen = self._run.project.supervisor.secrets.redact("\n".join(failures[:1000]).replace(str(folder), ""))
        return built._replace(error=None, info={**built.info, FAILURES_INFO: seen})

    def _install(self, folder: Path) -> Install:
        began = (folder / MARK).stat().st_ctime_ns  # by the file system's clock
        settings = self._run.settings
        document = self._run.project.document
        build_folder = self._top(folder)
        fast = build_folder.parent != folder
        source = self._source()
        tree = self._tree(build_folder)
        prefix = folder / "install"
        if not self._step.context.updating:
            remove(build_folder)
        own(build_folder)
        step = self._watched(self._enter(cwd=tree, workdir=tree, install=Install(prefix)))
        with contextlib.ExitStack() as daemons:
            if fast and settings.delete_fast_scratch:
                daemons.callback(
                    _leave_fast_scratch, build_folder, folder / "rescued", settings.save_fast_scratch_files
                )
            problems = [run_script(step.replace(cwd=build_folder), document, "before_install", daemons).problem]
            _copy(step, source, tree)
            install: Install = self._module(step=self._with_ccache(step, folder), source=source, prefix=prefix)
            problems.append(run_script(step.replace(install=install), document, "after_install").problem)
        step.notes.extend(filter(None, problems))
        self._check_builders(None)  # without the log, in which a large project shows failures that it gets over
        if install.prefix and install.prefix != source.prefix:
            write_manifest(folder, install.prefix, began)
        write_variable_files(folder, install)
        hide_other_mpis(folder, install, step.env, self._run.project.hooks.launchers())
        return install._replace(version=install.version or source.version)

    def _source(self) -> Source:
        return self._step.context.source or Source(None, "")

    def _tree(self, parent: Path) -> Path:
        path = self._source().path
        if path is None:
            return parent / "tree"
        return parent / file_name(path.name)

    def _private_copy(self, outcome: Outcome, built: Built, shared: Path, private: Path) -> Outcome:
        """Tests write into their build, so they do not run in the one that other jobs share."""
        copied = private / f"{_COPIED}-{digest(str(private), outcome.fingerprint)}"
        if outcome.changed or not copied.exists() or altered_file(private):
            remove(private)
            copy_tree(shared / built.root.relative_to(shared).parts[0], own(private) / "tree", self._step.context)
            write_manifest(private, private / "tree")
            copied.touch()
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
        product = outcome.product
        assert product is not None
        info = {**product.info, "version": getattr(product, "version", ""), "description": self._keys.description}
        if isinstance(product, Install):
            info |= {"prefix": str(product.prefix or ""), "mpi_get": self._node.inputs["mpi_get"].name}
            info["source_version"] = self._source().version
        if not self._is_get:
            for scope in (self._step.scope.at("MTT"), self._step.scope):
                info |= {name: text for name, text in vars(scope.bind(LabelKeys)).items() if text}
        return {name: str(text) for name, text in info.items() if text and name != FAILURES_INFO}


def _named(inputs: BuildInputs, outcome: Outcome) -> list[str]:
    """A named folder that is the product itself, such as an `installdir`, is where tests write."""
    root = str(getattr(outcome.product, "root", ""))
    return [path for path in inputs.paths if path != root]


def _fingerprint(inputs: BuildInputs, outcome: Outcome, edited: Sequence[str] = ()) -> str:
    """With files that were `edited` meanwhile, it fits no later run."""
    contents = [path_digest(path, only_code=path in inputs.settings) for path in _named(inputs, outcome)]
    return digest(inputs.fingerprint, [*contents, *edited])


def _setting(inputs: BuildInputs) -> str:
    """A digest of all that must stay the same for a build to be updated."""
    contents = [path_digest(path, only_code=path in inputs.settings) for path in inputs.paths]
    return digest(inputs.without_source, contents)


def _copy(step: Step, source: Source, tree: Path) -> None:
    if step.context.updating:
        return
    hooks = step._replace(timeout=source.hook_timeout)
    if source.pre_copy.strip():
        hooks.shell(source.pre_copy, cwd=tree.parent)
    if source.path:
        copy_tree(source.path, tree, step.context)
    tree.mkdir(exist_ok=True)
    if source.post_copy.strip():
        hooks.shell(source.post_copy, cwd=tree)


def _leave_fast_scratch(build_folder: Path, rescued: Path, names: tuple[str, ...]) -> None:
    for parent, _, files in os.walk(build_folder):
        for name in set(files).intersection(names):
            target = rescued / Path(parent).relative_to(build_folder)
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(parent, name), target)
    remove(build_folder)
