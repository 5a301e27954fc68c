"""Build with autogen, configure and make: an MPI, a library such as UCX, or a test suite."""

from __future__ import annotations

import os
import re
import shlex
import typing
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from mttpy.api import Built, Failed, Install, Keys, Script, Step, TimedOut, hookimpl, key, tail

from .inspection import CompilerKeys, SubdirKeys, described

_MOST_RESTARTS = 500


def parse_arguments(text: str) -> tuple[str, ...]:
    """Words that quotes group. A backslash is an ordinary character, except at a line's end."""
    words = shlex.shlex(text.replace("\\\n", " "), posix=True)
    words.whitespace_split = True
    words.commenters = ""
    words.escape = ""
    return tuple(words)


def parse_pattern(text: str) -> str:
    try:
        return re.compile(text.strip()).pattern
    except re.error as error:
        raise ValueError(f"expected a regular expression ({error})") from None


Arguments = Annotated[tuple[str, ...], parse_arguments]
Pattern = Annotated[str, parse_pattern]


class Recipe(CompilerKeys, SubdirKeys):
    before_configure: Script = key("Script run first.", default="")
    autogen: bool | None = key("Generate `configure` first; by default only if there is none.", default=None)
    autogen_command: Arguments = key("By default ./autogen.pl, ./autogen.sh or `autoreconf -i`.", default=())
    autogen_arguments: Arguments = key("Arguments for autogen.", default=())
    configure_script: str = key("The script, such as contrib/configure-release.", default="configure")
    configure_arguments: Arguments = key("Arguments for configure. `--prefix` is added unless given.", default=())
    vpath_mode: Literal["none", "relative", "absolute"] = key(
        "Build in a folder of its own, and name configure by this kind of path.", default="none"
    )
    make_environment: Arguments = key("`NAME=value` words, set for make only.", default=())
    make_clean: bool = key("Run `make clean` first.", default=False)
    before_make_all: Script = key("Script run before make. Its failure is only noted.", default="")
    make_target: Arguments = key("What make builds.", default=("all",))
    make_all_arguments: Arguments = key("Arguments for that make, such as `-j 8`.", default=())
    make_check: bool = key("Run `make check`.", default=False)
    make_install: bool = key("For a test suite: install it too, and run the tests from there.", default=False)
    make_install_arguments: Arguments = key("Arguments for `make install`.", default=())
    after_make: Script = key("Script run last, in the folder that is the build's result.", default="")
    restart_on_pattern: Pattern = key("Repeat a failed command whose output matches this.", default="")


class PrefixedKeys(Keys):
    """The keys of `Recipe` under a module's own prefix, which beats the plain name."""

    prefix: ClassVar[str]

    def __init_subclass__(cls, prefix: str) -> None:
        cls.prefix = prefix
        types: dict[str, Any] = typing.get_type_hints(Recipe, include_extras=True)
        cls.__annotations__ = cls.__annotations__ | {prefix + name: types[name] for name in Recipe.declared()}
        for name, declaration in Recipe.declared().items():
            setattr(cls, prefix + name, declaration._replace(aliases=(name,)))

    def recipe(self) -> Recipe:
        return Recipe(**{name: getattr(self, self.prefix + name) for name in Recipe.declared()})


class AutotoolsKeys(PrefixedKeys, prefix="autotools_"):
    pass


@hookimpl
def mtt_mpi_install(step: Step, keys: AutotoolsKeys, prefix: Path) -> Install:
    return install(step, keys.recipe(), prefix)


@hookimpl
def mtt_test_build(step: Step, keys: AutotoolsKeys) -> Built:
    recipe = keys.recipe()
    prefix = step.workdir / "installed" if recipe.make_install else None
    info = {"configure_arguments": shlex.join(recipe.configure_arguments)}
    folder = _prepare(step, recipe, prefix)
    try:
        return Built(_build(step, recipe, folder, prefix), info)
    except Failed as error:
        if prefix and not isinstance(error, TimedOut):  # whatever did build
            step.run("make", "-k", "install", *recipe.make_install_arguments, cwd=folder, check=False)
        return Built(_result(recipe, folder, prefix), info, error)


def install(step: Step, recipe: Recipe, prefix: Path, kind: str = "") -> Install:
    result = _build(step, recipe, _prepare(step, recipe, prefix), prefix)
    return described(step, result, recipe, kind, shlex.join(recipe.configure_arguments))


def _prepare(step: Step, recipe: Recipe, prefix: Path | None) -> Path:
    """Autogen and configure. Returns the folder to run make in."""
    top = folder = recipe.top(step)
    if recipe.vpath_mode != "none":
        folder = top / f"build_vpath_{recipe.vpath_mode}"
    if step.context.updating and any(folder.glob("*[Mm]akefile")):
        return folder
    if recipe.before_configure:
        step.shell(recipe.before_configure, cwd=top)
    missing = not (top / "configure").exists() and any(top.glob("configure.[ai][cn]"))
    if recipe.autogen or (recipe.autogen is None and (missing or recipe.autogen_command)):
        _run(step, recipe, top, *(recipe.autogen_command or _autogen(top)), *recipe.autogen_arguments)
    folder.mkdir(exist_ok=True)
    _configure(step, recipe, top, folder, prefix)
    return folder


def _build(step: Step, recipe: Recipe, folder: Path, prefix: Path | None) -> Path:
    """Make, and install if there is a prefix. Returns the folder that holds the result."""
    _make(step, recipe, folder, install=prefix is not None)
    result = _result(recipe, folder, prefix)
    if not any(result.glob("*")):  # or else an MPI's tests would run with whatever PATH holds
        raise Failed(f"the build installed nothing in {result}")
    if recipe.after_make:
        step.shell(recipe.after_make, cwd=result)
    return result


def _result(recipe: Recipe, folder: Path, prefix: Path | None) -> Path:
    if prefix:
        return _own_prefix(recipe.configure_arguments) or prefix
    return folder


def _configure(step: Step, recipe: Recipe, top: Path, folder: Path, prefix: Path | None) -> None:
    """A source that has a makefile and no configure script is left as it is."""
    no_script = recipe.configure_script == "configure" and not (top / "configure").exists()
    if no_script and any(top.glob("*[Mm]akefile")):
        return
    start = {"none": ".", "relative": "..", "absolute": str(top)}[recipe.vpath_mode]
    script = os.path.join(start, recipe.configure_script.removeprefix("./"))
    arguments = list(recipe.configure_arguments)
    if prefix and not _own_prefix(recipe.configure_arguments):
        arguments.append(f"--prefix={prefix}")
    _run(step, recipe, folder, script, *arguments)


def _make(step: Step, recipe: Recipe, folder: Path, install: bool) -> None:
    env = dict(step.env)
    for word in recipe.make_environment:
        name, _, value = word.partition("=")
        env[name] = value
    step = step.replace(env=env)
    if recipe.make_clean and not step.context.updating:
        step.run("make", "clean", cwd=folder, check=False)
    if recipe.before_make_all.strip():
        ended = step.shell(recipe.before_make_all, cwd=folder, check=False)
        if not ended.ok:
            step.notes.append(f"before_make_all: {ended.describe()}")
    _run(step, recipe, folder, "make", *recipe.make_target, *recipe.make_all_arguments)
    if recipe.make_check:
        _run(step, recipe, folder, "make", "check", "VERBOSE=1")
    if install:
        _run(step, recipe, folder, "make", "install", *recipe.make_install_arguments)


def _autogen(top: Path) -> tuple[str, ...]:
    for name in ("autogen.pl", "autogen.sh"):
        if (top / name).is_file():
            return (f"./{name}",)
    return ("autoreconf", "-i")


def _own_prefix(arguments: tuple[str, ...]) -> Path | None:
    joined = "\0".join(arguments)
    given = re.findall(r"(?:^|\0)--prefix[=\0]([^\0]+)", joined)
    return Path(given[-1]) if given else None


def _run(step: Step, recipe: Recipe, folder: Path, *argv: str) -> None:
    for restarts_left in range(_MOST_RESTARTS, -1, -1):
        try:
            step.run(*argv, cwd=folder)
            return
        except Failed:
            if not restarts_left or not recipe.restart_on_pattern:
                raise
            output = tail(step.log, 2**20).rpartition(f"$ {shlex.join(argv)}\n")[2]
            if not re.search(recipe.restart_on_pattern, output, re.IGNORECASE):
                raise
