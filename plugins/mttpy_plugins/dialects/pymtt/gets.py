"""MiddlewareGet and TestGet sections."""

from __future__ import annotations

from mttpy.api import ConfigError

from .draft import OUTPUT_KEYS, Draft, Translation
from .values import Options, Value


def _start(translation: Translation, options: Options, module: str) -> Draft:
    draft = translation.start(options, module)
    options.accept(*OUTPUT_KEYS)
    if parent := translation.parent(options):
        draft.set("needs", parent.native)
    if "ASIS" in options.title.marks and module not in ("OMPI_Snapshot", "AlreadyInstalled", "Noop"):
        draft.set("as_is", "yes")
    if module in ("SCM", "Download") and (subdir := options.get("subdir")):
        translation.subdirs[options.title.key] = subdir
    return draft


def git(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "SCM")
    draft.set("scm_module", "Git")
    url = options.require("url")
    draft.set("scm_url", url if ":" in url.text.partition("/")[0] else url.path())
    branch, commit, request = options.get("branch"), options.get("commit"), options.get("pr")
    if sum(map(bool, (branch, commit, request))) > 1:
        raise ConfigError(f"{options} can have only one of branch, commit and pr", options.origin)
    draft.set("scm_rev", request._replace(native=f"pull/{request.native}/head") if request else branch or commit)
    draft.copy(options, scm_username="username", scm_password="password", scm_retries="retry")
    draft.set("scm_password_file", path(options, "pwfile"))
    draft.set("scm_submodules", "yes" if options.switch("recursive") else None)
    draft.load_modules(options)


def snapshot(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "OMPI_Snapshot")
    draft.set("ompi_snapshot_url", options.require("url"))
    draft.set("ompi_snapshot_version_file", path(options, "version_file"))
    draft.copy(options, mpi_name="mpi_name")


def tarball(translation: Translation, options: Options) -> None:
    _start(translation, options, "Download").set("download_url", options.require("url"))
    if (command := options.get("cmd")) and command.text != "wget":
        translation.warnings.append(f"{command.origin}: cmd is not used: mttpy downloads the file itself")


def copytree(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "Copytree")
    source = options.require("src")
    for folder in filter(None, map(str.strip, source.text.split(","))):
        draft.add("copytree_directory", source.replaced(folder).path())
    draft.set("copytree_nested", "yes" if options.switch("preserve_directory") else None)
    options.accept("preserve_symlinks")


def already_installed(translation: Translation, options: Options) -> None:
    program = options.get("exec")
    draft = _start(translation, options, "AlreadyInstalled" if program else "Noop")
    draft.set("alreadyinstalled_program", program)
    draft.load_modules(options)


def shell(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "Shell")
    draft.set("shell_get_command", command(options))
    draft.load_modules(options)


def command(options: Options) -> Value:
    """The script for a section of the Shell plugin."""
    options.accept("asis_target")
    text = options.require("command")
    return text if options.switch("shell_mode") else text.script()


def path(options: Options, key: str) -> Value | None:
    value = options.get(key)
    return value and value.path()


PLUGINS = {
    "Git": git,
    "OMPI_Snapshot": snapshot,
    "FetchTarball": tarball,
    "Copytree": copytree,
    "AlreadyInstalled": already_installed,
    "Shell": shell,
}
