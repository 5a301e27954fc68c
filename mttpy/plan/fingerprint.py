"""Digests of inputs. While one stays the same, a product is reused, or a resumed run keeps a result."""

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import (
    Case,
    Context,
    Install,
    Keys,
    MttError,
    Outcome,
    Scheduler,
    Scope,
    Source,
    digest,
    excerpt,
    find_section,
    parse_names,
)
from mttpy.config.binding import describe
from mttpy.config.ini.document import Document
from mttpy.extensions.registry import Module, Registry
from mttpy.process.secrets import is_secret_name, masked_urls
from mttpy.process.steering import steering_variables
from mttpy.store.contents import is_shell_script, quick_digest

from .called import LARGEST_SCRIPT, called_texts
from .environment import difference
from .graph import Node
from .mentions import job_prefixes, lasting, on_path, paths_read, settings_only, variables_read
from .scopes import with_environment
from .values import names_in

_COMPILER_VARIABLES = ("CC", "CXX", "FC", "F77", "F90", "OMPI_CC", "OMPI_CXX", "OMPI_FC", "MPICH_CC")
_FLAGS = ("CFLAGS", "CXXFLAGS", "CPPFLAGS", "FCFLAGS", "FFLAGS", "LDFLAGS", "LIBS")
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH")
_FLAG_VARIABLES = (*_FLAGS, *(f"OMPI_{name}" for name in _FLAGS), *_SEARCH_PATHS)
_COMPILERS = "cc c++ gcc g++ gfortran clang clang++ flang icc icpc icx icpx ifort ifx nvc nvcc pgcc xlc mpicc oshcc"
_NAMED_COMPILER = re.compile(rf"\b(?:{'|'.join(_COMPILER_VARIABLES)})=[\"']?([\w./+-]+)")
_SEARCHED_FOLDER = r"(?<![\w-])-(?:[IL]|isystem) ?(/\S+)"
_ANY_PREFIX = Path("/prefix")
_SHORTEST_TOKEN = 16
_MOST_SCRIPTS = 100


class BuildInputs(NamedTuple):
    fingerprint: str  # of all but the content of `paths`, which the build itself may turn out to write
    without_source: str  # the same without its source, but with the scripts and makefiles that its keys call
    paths: list[str]  # the files and folders outside its source that its keys name
    settings: set[str]  # those of them that may be a cache or a place for results, so that only code in them counts


def build_inputs(
    scope: Scope,
    node: Node,
    module: Module,
    outcomes: Mapping[str, Outcome],
    document: Document,
    registry: Registry,
    schedulers: Sequence[Scheduler],
) -> BuildInputs:
    """The product's folders are named after the fingerprint, so its values are evaluated with stand-ins for them."""
    context = scope.context
    source = context.source or Source(None, "")
    tree = source.path or context.scratch
    scope = scope.replace(cwd=tree, workdir=tree)
    if node.phase == "mpi_install":
        scope = scope.replace(install=Install(_ANY_PREFIX))
    scope = with_environment(scope, node, outcomes, registry)
    env, host_env = scope.context.env, context.host_env
    bound = module.bind(scope)
    secret = {info.name for info in describe(type(bound or Keys())) if info.secret}
    keys = repr({name: value for name, value in vars(bound or Keys()).items() if name not in secret})
    hooks = [scope.replace(dry=True).get(hook) for hook in ("before_install", "after_install")]
    text = "\n".join([*map(_as_text, vars(bound or Keys()).values()), source.pre_copy, source.post_copy, *hooks])
    called = called_texts(text, source.path, env)
    # Only what the INI adds counts, so that another login's PATH rebuilds nothing.
    edits = {
        name: value and value.replace(host_env.get(name, ""), "") for name, value in difference(env, host_env).items()
    }
    named = [*_NAMED_COMPILER.findall(keys), *(env.get(name, "").partition(" ")[0] for name in _COMPILER_VARIABLES)]
    wrappers = [find_section(scope.sections(), "wrapper", name) for name in names_in(scope, "wrappers")]
    inputs = (
        node.id,
        (module.plugin.entry.target, module.plugin.entry.version),
        keys,
        (source.pre_copy, source.post_copy),
        hooks,
        [(name, host_env.get(name)) for name in sorted(variables_read([text, *called], schedulers))],
        [[scope.at(each).replace(dry=True).get(key) for key in _own_keys(document, each)] for each in wrappers if each],
        sorted(edits.items()),
        [env.get(name) for name in (*_COMPILER_VARIABLES, *_FLAG_VARIABLES)],
        _program_identities([*_COMPILERS.split(), *named], env),
    )
    get = node.inputs.get("test_get") or node.inputs.get("mpi_get")
    parents = [outcomes[parent.id].fingerprint for parent in node.parents]
    other_parents = [outcomes[parent.id].fingerprint for parent in node.parents if parent is not get]
    covered = [source.path, source.prefix, _ANY_PREFIX, *_product_areas(context)]
    text += "".join(f"\n{name}={env[name]}" for name in _FLAG_VARIABLES if name in env)
    files = filter(os.path.isfile, paths_read("\n".join(called), env))
    searched = " ".join(re.findall(_SEARCHED_FOLDER, "\n".join(called)))
    paths = sorted({*paths_read(f"{text}\n{searched}", env), *files})
    paths = [path for path in paths if not _is_below(path, covered) and not _is_shared(path, context)]

    def digest_of(*parts: object) -> str:
        described = _without_credentials(repr(parts), host_env)
        if source.path:  # the same source in another scratch rebuilds nothing
            described = described.replace(str(tree), "")
        return digest(described)

    return BuildInputs(
        fingerprint=digest_of(*inputs, parents),
        without_source=digest_of(*inputs, other_parents, called),
        paths=paths,
        settings=settings_only(text, env),
    )


def _without_credentials(text: str, host_env: Mapping[str, str]) -> str:
    """Far less than is masked, since `-DNUM_PASS=2` only looks like a secret."""
    for name, value in host_env.items():
        if is_secret_name(name) and len(value) >= _SHORTEST_TOKEN and not value.startswith("/"):
            text = text.replace(value, "")
    return masked_urls(text)


def environment_fingerprint(document: Document, env: Mapping[str, str], schedulers: Sequence[Scheduler]) -> str:
    """Of the caller's variables that can change a verdict: those that the INI reads, and those that steer an MPI."""
    texts = (text for section in document.values() for text in section.values())
    names = variables_read(texts, schedulers) | lasting(steering_variables(env), job_prefixes(schedulers))
    return digest([(name, env.get(name)) for name in sorted(names)])


def programs_fingerprint(cases: Sequence[Case], context: Context) -> str:
    """Of test programs that mttpy did not build, and whose changes no source shows."""
    if any(folder and context.cwd.is_relative_to(folder) for folder in (context.scratch, context.cache)):
        return ""
    return digest([_file_identity(os.path.join(context.cwd, case.executable)) for case in cases if case.executable])


def inputs_fingerprint(
    texts: Mapping[str, Iterable[str]], cases: Sequence[Case], context: Context, schedulers: Sequence[Scheduler]
) -> str:
    """Of the files that commands name, and of what the scripts among them read. `texts` has the commands by `wdir`.

    Not of a hostfile: a resume may have other hosts.
    """
    covered = _product_areas(context)
    if _is_below(str(context.cwd), [context.scratch, context.cache]):
        covered.append(context.cwd)
    paths = set(_added_libraries(context))
    scripts = _test_scripts(cases, context.cwd)
    called = []
    for wdir, commands in texts.items():
        cwd = os.path.normpath(os.path.join(context.cwd, wdir))
        if _is_below(cwd, covered):
            cwd = ""
        text = "\n".join([*commands, *scripts])
        called += called_texts(text, None, context.env)
        paths.update(paths_read("\n".join([text, *called]), context.env, cwd))
    files = {path for path in paths if os.path.isfile(path) and not _is_below(path, covered)}
    if files:
        files -= {os.path.normpath(os.path.join(context.cwd, case.executable)) for case in cases}
    files.discard(context.env.get("MTT_TEST_HOSTFILE", ""))
    variables = [(name, context.host_env.get(name)) for name in sorted(variables_read([*scripts, *called], schedulers))]
    return digest(
        [quick_digest(path) for path in sorted(files)], called, _without_credentials(repr(variables), context.host_env)
    )


def _test_scripts(cases: Sequence[Case], folder: Path) -> list[str]:
    """A large suite is not opened: its programs have a fingerprint of their own."""
    if len(cases) > _MOST_SCRIPTS:
        return []
    paths = {os.path.join(folder, case.executable) for case in cases}
    return [excerpt(path, LARGEST_SCRIPT) for path in sorted(paths) if is_shell_script(path)]


def helper_texts(scope: Scope, document: Document, sections: Sequence[str]) -> list[str]:
    """The `env_importer` of the sections, and all values of the services and wrappers that they name."""
    texts = [_dry_value(scope, document, each, "env_importer") for each in sections]
    lists = [
        _dry_value(scope, document, each, key)
        for each in sections
        for key in document[each]
        if key.endswith(("services", "wrappers"))
    ]
    for name in parse_names(",".join(lists)):
        for kind in ("service", "wrapper"):
            if helper := find_section(scope.sections(), kind, name):
                texts += section_texts(scope, document, helper)
    return texts


def section_texts(scope: Scope, document: Document, section: str) -> list[str]:
    return [_dry_value(scope, document, section, key) for key in _own_keys(document, section)]


def _dry_value(scope: Scope, document: Document, section: str, key: str) -> str:
    try:
        return scope.at(section).replace(dry=True).get(key)
    except MttError:  # it has variants, or is known only in a test
        return document[section].get(key, "")


def _added_libraries(context: Context) -> list[str]:
    """In the folders that the INI puts on `LD_LIBRARY_PATH`. The MPI has a fingerprint of its own."""
    added, inherited = (set(env.get("LD_LIBRARY_PATH", "").split(":")) for env in (context.env, context.host_env))
    covered = [*_product_areas(context), getattr(context.install, "prefix", None)]
    folders = [folder for folder in added - inherited if folder.startswith("/") and not _is_below(folder, covered)]
    return [path for folder in folders for path in glob.glob(f"{glob.escape(folder)}/*.so*")]


def _as_text(value: object) -> str:
    if isinstance(value, tuple | list):
        return " ".join(map(str, value))
    return str(value)


def _product_areas(context: Context) -> list[Path | None]:
    """What lies there has a fingerprint of its own, or belongs to one run."""
    return [context.cache, *(context.scratch / area for area in ("installs", "builds", "runs", "tmp"))]


def _is_below(path: str, folders: Sequence[Path | None]) -> bool:
    return f"{path}/".startswith(tuple(os.path.join(folder, "") for folder in folders if folder))


def _is_shared(path: str, context: Context) -> bool:
    """A folder that others write to all the time."""
    busy = [context.scratch, context.cache, "/tmp", "/var/tmp", "/dev/shm", *map(context.env.get, ("HOME", "TMPDIR"))]
    return any(Path(folder).is_relative_to(path) for folder in busy if folder)


def _own_keys(document: Document, section: str) -> list[str]:
    return [key for key in document[section] if not key.lower().startswith(("ini_", "program_"))]


def _program_identities(names: Sequence[str], env: Mapping[str, str]) -> list[tuple[str, object]]:
    found = on_path(set(names), env)
    found |= {name: name for name in names if "/" in name}
    return [(name, _file_identity(path)) for name, path in sorted(found.items())]


def _file_identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
