"""MiddlewareBuild and TestBuild sections."""

from __future__ import annotations

import os
import shlex

from mttpy.api import ConfigError

from .commands import SCRIPTS, whole_script
from .dialect import AS_BUILT, AS_FETCHED, Title
from .draft import OUTPUT_KEYS, Draft, Translation
from .gets import path
from .values import Options, Value

_GET_STAGES = {"MiddlewareBuild": "MiddlewareGet", "TestBuild": "TestGet"}
_GET_KEYS = {"MiddlewareBuild": "mpi_get", "TestBuild": "test_get"}
_LINKS = ("module", "setenv", "needs", "requires")


def autotools(translation: Translation, options: Options, in_place: bool = False) -> None:
    draft = _start(translation, options, "Autotools")
    draft.set("before_configure", _taken(draft, "shell_build_command"))
    if subdir := options.get("subdir"):
        above = translation.subdirs.get(options.title.key)
        if above:
            subdir = subdir.replaced(os.path.join(above.text, subdir.text))
        translation.subdirs[options.title.key] = subdir
    draft.set("subdir", translation.subdirs.get(options.title.key))
    draft.set("autogen", "yes" if options.get("autogen_cmd") else "no")
    draft.set("autogen_command", _words(options, "autogen_cmd"))
    draft.set("make_all_arguments", _words(options, "make_options"))
    if arguments := options.get("configure_options"):
        draft.set("configure_arguments", arguments.changed(_without_escapes))
    for link in translation.links(options, "dependencies"):
        install = mpi_install(translation, link, options)
        draft.add("needs", f"MPI install: {install}")
        draft.add("configure_arguments", f'"--with-{link.name}=&install_prefix("{install}")"')
    draft.set("make_clean", "yes")
    if not options.switch("build_in_place", in_place):
        draft.enable("make_install", options.title.stage == "TestBuild")
        draft.set("make_install_arguments", _words(options, "make_options"))
    elif options.title.stage == "MiddlewareBuild":
        raise ConfigError(f"{options}: build_in_place is not supported for middleware", options.origin)
    if variables := options.get("make_envars"):
        draft.set("make_environment", variables)
    translation.mtt.add("checkpoint_file", path(options, "checkpoint_file"))


def default(translation: Translation, options: Options) -> None:
    autotools(translation, options, in_place=True)


def shell(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "Shell")
    script = whole_script(options)
    draft.set("subdir", translation.subdirs.get(options.title.key))
    if "autogen" in draft.entries:
        draft.set("module", "Autotools")
        _chain(draft, "after_make", script)
    else:
        _chain(draft, "shell_build_command", script)
    if options.title.stage == "MiddlewareBuild" and "autogen" not in draft.entries:
        # pymtt takes the folder that the command ran in for the installation.
        draft.set("shell_install_in_place", "yes")


def mpi_install(translation: Translation, link: Title, user: Options) -> str:
    """The name of the native install for a middleware section. A get is used as it was fetched."""
    if link.stage == "MiddlewareBuild":
        return link.name
    get = translation.section(link)
    draft = translation.draft(f"MPI install: {link.name}{AS_FETCHED}", user.origin)
    draft.set("mpi_get", link.name)
    if get is None or translation.plugins.get(link.key) == "alreadyinstalled":
        draft.set("module", "Noop")
    else:
        draft.set("module", "Copytree")
    return link.name + AS_FETCHED


def _start(translation: Translation, options: Options, module: str) -> Draft:
    """pymtt builds in the parent's own folder. Here each build has a copy, so a parent's steps are repeated in it."""
    stage = options.title.stage
    parent = translation.parent(options)
    if parent and module == "Shell" and translation.plugins.get(parent.key) == "alreadyinstalled":
        translation.draft(options.title.native, options.origin).add("needs", parent.native)
        parent = None
    elif parent and parent.key in translation.built_by and translation.has_run_in(parent):
        parent = translation.built_by[parent.key]  # the run is to find what all these builds have made
    draft = translation.start(options, module)
    options.accept(*OUTPUT_KEYS)
    if parent is None and module == "Shell":
        empty = Title(_GET_STAGES[stage], f"nothing for {options.title.name}")
        translation.draft(empty.native, options.origin).set("module", "Noop")
        draft.set(_GET_KEYS[stage], empty.name)
    elif parent is None:
        raise ConfigError(f"the parent of {options} has no folder to build in", options.require("parent").origin)
    elif parent.stage == _GET_STAGES[stage]:
        draft.set(_GET_KEYS[stage], options.require("parent").replaced(parent.name))
        translation.gets[options.title.key] = parent
    elif stage == "TestBuild" and parent.stage.startswith("Middleware"):
        draft.set("test_get", _copy_of(translation, parent, options))
        parent = None  # the copy is of its `subdir` already
    else:
        earlier = translation.drafts.get(parent.native.lower())
        if parent.stage != stage or earlier is None or earlier is draft:
            problem = f"the parent of {options} must be a {_GET_STAGES[stage]} section, or a {stage} section above it"
            raise ConfigError(problem, options.require("parent").origin)
        _continue(draft, earlier, options, module)
        if parent.key in translation.gets:
            translation.gets[options.title.key] = translation.gets[parent.key]
    if parent and parent.key in translation.subdirs:
        translation.subdirs[options.title.key] = translation.subdirs[parent.key]
    _use_middleware(translation, options, draft)
    draft.load_modules(options)
    return draft


def _copy_of(translation: Translation, middleware: Title, user: Options) -> str:
    """The name of a native test get that copies the folder of a middleware section."""
    name = f"{middleware.stage} {middleware.name}{AS_BUILT}"
    get = translation.draft(f"Test get: {name}", user.origin)
    get.set("module", "Copytree")
    get.set("copytree_directory", translation.location(middleware, user.require("parent").origin))
    get.set("needs", translation.built_by.get(middleware.key, middleware).native)
    return name


def _continue(draft: Draft, earlier: Draft, options: Options, module: str) -> None:
    if module == "Autotools" and "autogen" in earlier.entries:
        raise ConfigError(f"{options}: an Autotools build of an Autotools build is not supported", options.origin)
    draft.entries = {key: entry for key, entry in earlier.entries.items() if key not in _LINKS} | draft.entries
    draft.entries.pop("shell_install_in_place", None)
    draft.add("needs", earlier.name)


def _use_middleware(translation: Translation, options: Options, draft: Draft) -> None:
    """The last one comes first on the paths, so it is the MPI under test."""
    links = translation.links(options, "middleware")
    installs = [mpi_install(translation, link, options) for link in links]
    is_test = options.title.stage == "TestBuild"
    if is_test and installs:
        draft.set("mpi_install", installs[-1])
    elif is_test and "mpi_install" not in draft.entries:
        draft.set("mpi_install", "none")
    for link, install in reversed(list(zip(links, installs, strict=True))):
        under_test = is_test and install == installs[-1]
        if not under_test:
            draft.add("needs", f"MPI install: {install}")
        if link.stage == "MiddlewareBuild":
            prefix = "&test_prefix()" if under_test else f'&install_prefix("{install}")'
            draft.add("prepend_path", f"CPATH {prefix}/include\nLIBRARY_PATH {prefix}/lib")


def _chain(draft: Draft, key: str, script: Value) -> None:
    if earlier := _taken(draft, key):
        script = script._replace(native=f"(\n{earlier.native}\n) || exit\n{script.native}")
    draft.set(key, script)


def _taken(draft: Draft, key: str) -> Value | None:
    entry = draft.entries.pop(key, None)
    if entry is None:
        return None
    return Value(text="", native=entry.text, origin=entry.origin)


def _words(options: Options, key: str) -> Value | None:
    value = options.get(key)
    return value and value.words()


def _without_escapes(text: str) -> str:
    """A native list of arguments has quotes, but no escapes. pymtt drops the double quotes that splitting leaves."""
    words = shlex.split(text)
    if "\\" not in text and '"' not in "".join(words):
        return text
    return shlex.join(word.replace('"', "") for word in words)


PLUGINS = {"Autotools": autotools, **dict.fromkeys(SCRIPTS, shell)}
