"""From an INI file and options to a `Project`. Nothing is written."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import ConfigError, Context, MttError, OnMistake, did_you_mean, read_ini_text
from mttpy.config.ini import loader
from mttpy.config.ini.document import Document, refuse
from mttpy.config.ini.overrides import parse_overrides
from mttpy.config.language.scope import Evaluator
from mttpy.extensions.registry import Registry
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
from mttpy_plugins.dialects.pymtt.dialect import is_pymtt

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
    options = options._replace(cwd=cwd, env=dict(os.environ if options.env is None else options.env))
    supervisor = Supervisor(stop or Stop(), Secrets())
    try:
        if not dry:
            supervisor.warm_up()
        supervisor.secrets.add_environment(options.env or {})
        path = cwd / "stdin.ini" if str(ini) == STDIN else cwd / ini if text is not None else find_ini(ini, cwd)
        if text is None:
            text = read_ini_text(Path("/dev/stdin") if str(ini) == STDIN else path)
        supervisor.secrets.add_urls(" ".join((text, *options.overrides)))
        yield _project(_parse(text, path, options, report), options, supervisor, listener, dry, evaluator)
    except MttError as error:
        error.message = supervisor.secrets.redact(error.message)
        raise
    finally:
        supervisor.close()


def _parse(text: str, path: Path, options: Options, report: OnMistake) -> Document:
    env = options.env or {}
    overrides, program = parse_overrides(options.overrides, env), Path(sys.argv[0])
    if is_pymtt(text):
        from mttpy_plugins.dialects.pymtt import translate

        return translate.load(text, path, overrides, program, env, report)
    return loader.load(text, path, overrides, program, report)


def _project(
    document: Document,
    options: Options,
    supervisor: Supervisor,
    listener: Listener,
    dry: bool,
    evaluator_class: type[Evaluator],
) -> Project:
    assert options.cwd and options.env is not None
    redact, warned = supervisor.secrets.redact, set()

    def warn(text: str) -> None:
        if text not in warned:
            warned.add(text)
            listener.warning(redact(text))

    registry = Registry(warn)
    scratch = Path(os.path.abspath(options.cwd / (options.scratch or DEFAULT_SCRATCH)))
    context = Context(
        scratch,
        options.cwd,
        options.env,
        supervisor.runner,
        warn,
        lambda text: listener.detail(redact(text)),
        dry,
        host_env=options.env,
    )
    learn_written_secrets(document, supervisor.secrets)
    for warning in document.warnings:
        warn(warning)
    evaluator = evaluator_class(document, registry.funclets)
    start = evaluator.scope("MTT", context).bind(StartKeys)
    if start.scratch and not options.scratch:
        scratch = Path(os.path.abspath(start.scratch))
    for name in start.plugin_files:
        registry.add_file(document.path.parent / name, document["MTT"].entries["plugin_files"].origin)
    restarts = []
    if start.restart_file and (not dry or start.restart_file.exists()):
        restarts = read_checkpoint(start.restart_file, document["MTT"].entries["restart_file"].origin)
    shelf = ProductStore(scratch, [folder.parents[1] for folder in restarts])
    borrowed = borrowed_sections(document, shelf, options.inherit_installs)
    if borrowed:
        document = Document([*borrowed, *document.values()], document.path, document.overrides)
        evaluator = evaluator_class(document, registry.funclets)
    cwd = scratch if scratch.is_dir() or not dry else options.cwd
    scope = evaluator.scope("MTT", context._replace(scratch=scratch, cwd=cwd, product_names=shelf.names))
    selection = Selection(options.sections, options.no_sections, options.phases, frozenset(s.name for s in borrowed))
    selection = selection._replace(awaits_restart=bool(start.restart_file and not restarts))
    return Project(document, registry, supervisor, scope, options, selection, shelf, restarts)
