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
    is_remote = ":" in url.text.partition("/")[0]
    draft.set("scm_url", url if is_remote else url.path())
    draft.set("scm_rev", _revision(options))
    draft.copy(options, scm_username="username", scm_password="password", scm_retries="retry")
    draft.set("scm_password_file", path(options, "pwfile"))
    draft.enable("scm_submodules", options.switch("recursive"))
    draft.load_modules(options)


def _revision(options: Options) -> Value | None:
    branch = options.get("branch")
    commit = options.get("commit")
    request = options.get("pr")
    if len([value for value in (branch, commit, request) if value]) > 1:
        raise ConfigError(f"{options} can have only one of branch, commit and pr", options.origin)
    if request:
        return request._replace(native=f"pull/{request.native}/head")
    return branch or commit


def snapshot(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "OMPI_Snapshot")
    draft.set("ompi_snapshot_url", options.require("url"))
    draft.set("ompi_snapshot_version_file", path(options, "version_file"))
    draft.copy(options, mpi_name="mpi_name")


def tarball(translation: Translation, options: Options) -> None:
    _start(translation, options, "Download").set("download_url", options.require("url"))
    command = options.get("cmd")
    if command and command.text != "wget":
        translation.warnings.append(f"{command.origin}: cmd is not used: mttpy downloads the file itself")


def copytree(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "Copytree")
    source = options.require("src")
    for folder in map(str.strip, source.text.split(",")):
        if folder:
            draft.add("copytree_directory", source.replaced(folder).path())
    draft.enable("copytree_nested", options.switch("preserve_directory"))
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
    if options.switch("shell_mode"):
        return text
    return text.script()


def path(options: Options, key: str) -> Value | None:
    if value := options.get(key):
        return value.path()
    return None


PLUGINS = {
    "Git": git,
    "OMPI_Snapshot": snapshot,
    "FetchTarball": tarball,
    "Copytree": copytree,
    "AlreadyInstalled": already_installed,
    "Shell": shell,
}
