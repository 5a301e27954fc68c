"""From an INI file and options to a `Project`. Nothing is written."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import ConfigError, Context, IniFile, MttError, OnMistake, did_you_mean, read_ini_text
from mttpy.config.ini import loader
from mttpy.config.ini.document import Document, refuse
from mttpy.config.ini.overrides import parse_overrides
from mttpy.config.language.scope import Evaluator
from mttpy.extensions.funclets import Funclets
from mttpy.extensions.plugin import Misdeclared
from mttpy.extensions.plugin_hooks import PluginHooks
from mttpy.extensions.registry import Registry
from mttpy.plan.allocation import allocate
from mttpy.plan.borrowing import borrowed_sections
from mttpy.plan.keys import StartKeys
from mttpy.plan.options import Options
from mttpy.plan.project import Project
from mttpy.plan.secrets import learn_written_secrets
from mttpy.plan.sections import Selection
from mttpy.process.secrets import Secrets
from mttpy.process.stop import Stop
from mttpy.process.supervisor import Supervisor
from mttpy.run.listener import Listener
from mttpy.store.checkpoint import read_checkpoint
from mttpy.store.products import ProductStore
from mttpy.store.scratch import DEFAULT_SCRATCH

STDIN = "-"


def find_ini(name: str | Path, cwd: Path) -> Path:
    """A bare name that is no file here means the shipped INI of that name."""
    path = Path(os.path.abspath(cwd / name))
    if path.exists() or "/" in str(name):
        return path
    folder = Path(importlib.import_module("mttpy.ini").__file__ or "").parent
    shipped = {each.name: each for each in folder.glob("*.ini")}
    if found := shipped.get(str(name)) or shipped.get(f"{name}.ini"):
        return found
    hint = did_you_mean(str(name), [*shipped, *(each.name for each in cwd.glob("*.ini"))])
    raise ConfigError(f"there is no file {name} here, and none of that name ships with mttpy{hint}")


@contextlib.contextmanager
def open_project(
    ini: str | Path,
    options: Options,
    listener: Listener,
    *,
    stop: Stop | None = None,
    text: str | None = None,
    dry: bool = False,
    report: OnMistake = refuse,
    evaluator: type[Evaluator] = Evaluator,
) -> Iterator[Project]:
    """`text` stands in for the file's content. A `report` that does not raise hears of every syntax error.

    An `MttError` that leaves the block has its secrets masked.
    """
    cwd = options.cwd or Path.cwd()
    env = dict(os.environ if options.env is None else options.env)
    options = options._replace(cwd=cwd, env=env)
    supervisor = Supervisor(stop or Stop(), Secrets())
    try:
        if not dry:
            supervisor.warm_up()
        supervisor.secrets.add_environment(env)
        path, text = _read(ini, cwd, text)
        supervisor.secrets.add_urls(" ".join((text, *options.overrides, *options.against)))
        if options.against or options.in_gate:  # the other side's are in no section, but on record
            for override in parse_overrides([*options.overrides, *options.against], {}):
                supervisor.secrets.add_environment({override.key: override.value})
        context = _first_context(options, supervisor, listener, dry)
        registry = _registry(options, context)
        file = IniFile(
            path=path, text=text, overrides=parse_overrides(options.overrides, env), env=env, on_mistake=report
        )
        yield _project(_parse(file, registry), registry, options, supervisor, context, evaluator)
    except MttError as error:
        error.message = supervisor.secrets.redact_message(error.message)
        raise
    finally:
        supervisor.close()


def scratch_folder(options: Options) -> Path:
    """Unless the INI names another."""
    return Path(os.path.abspath(Path(options.cwd or "", options.scratch or DEFAULT_SCRATCH)))


def _read(ini: str | Path, cwd: Path, text: str | None) -> tuple[Path, str]:
    if text is not None:
        return cwd / ini, text
    if str(ini) == STDIN:
        return cwd / "stdin.ini", read_ini_text(Path("/dev/stdin"))
    path = find_ini(ini, cwd)
    return path, read_ini_text(path)


def _first_context(options: Options, supervisor: Supervisor, listener: Listener, dry: bool) -> Context:
    """Every warning and detail passes through here, and is masked."""
    assert options.cwd and options.env is not None
    warned: set[str] = set()

    def warn(text: str) -> None:
        if text not in warned:
            warned.add(text)
            listener.warning(supervisor.secrets.redact_message(text))

    def say(text: str) -> None:
        listener.detail(supervisor.secrets.redact_message(text))

    return Context(
        scratch=scratch_folder(options),
        cwd=options.cwd,
        env=options.env,
        runner=supervisor.runner,
        warn=warn,
        say=say,
        dry=dry,
        host_env=options.env,
    )


def _registry(options: Options, context: Context) -> Registry:
    """A plugin that cannot be imported here may be meant for other runs. One with a wrong hook would go unnoticed."""
    registry = (options.registry or Registry()).for_project()
    for problem in registry.broken:
        if isinstance(problem, Misdeclared):
            raise ConfigError(problem.message)
        context.warn(problem.message)
    return registry


def _parse(file: IniFile, registry: Registry) -> Document:
    program = Path(sys.argv[0])
    if translated := PluginHooks(registry).dialect(file):
        sections, overrides, warnings = translated
        return loader.assemble(sections, file.path, overrides, program, warnings, file.on_mistake)
    return loader.load(file.text, file.path, file.overrides, program, file.on_mistake)


def _project(
    document: Document,
    registry: Registry,
    options: Options,
    supervisor: Supervisor,
    context: Context,
    evaluator_class: type[Evaluator],
) -> Project:
    hooks = PluginHooks(registry)
    funclets = Funclets(registry)
    context = context._replace(find_allocation=lambda scope: allocate(hooks, scope.replace(dry=True)))
    learn_written_secrets(document, supervisor.secrets, context.env)
    for warning in document.warnings:
        context.warn(warning)
    evaluator = evaluator_class(document, funclets)
    first = evaluator.scope("MTT", context)
    start = first.bind(StartKeys)
    if start.scratch and not options.scratch:
        context = context._replace(scratch=Path(os.path.abspath(start.scratch)))
    for name in start.plugin_files:
        registry.add_file(document.path.parent / name, first.origin("plugin_files"))
    restarts = []
    if start.restart_file and (not context.dry or start.restart_file.exists()):
        restarts = read_checkpoint(start.restart_file, first.origin("restart_file"))
    products = ProductStore(context.scratch, [folder.parents[1] for folder in restarts], supervisor.secrets.mask)
    borrowed = borrowed_sections(document, products, options.inherit_installs)
    if borrowed:
        document = Document(
            [*borrowed, *document.values()], document.path, document.overrides, missing=document.missing
        )
        evaluator = evaluator_class(document, funclets)
    if context.scratch.is_dir() or not context.dry:
        context = context._replace(cwd=context.scratch)
    selection = Selection(
        only=options.sections,
        without=options.no_sections,
        phases=options.phases,
        borrowed=frozenset(section.name for section in borrowed),
        awaits_restart=bool(start.restart_file and not restarts),
    )
    return Project(
        document=document,
        registry=registry,
        funclets=funclets,
        supervisor=supervisor,
        scope=evaluator.scope("MTT", context._replace(product_names=products.names)),
        options=options,
        selection=selection,
        products=products,
        restarts=restarts,
    )
