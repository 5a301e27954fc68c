"""MiddlewareGet and TestGet sections."""

from __future__ import annotations

import shlex

from mttpy.api import ConfigError

from .commands import SCRIPTS, whole_script
from .draft import OUTPUT_KEYS, Draft, Translation
from .values import Options, Value, called


def _start(translation: Translation, options: Options, module: str) -> Draft:
    draft = translation.start(options, module)
    options.accept(*OUTPUT_KEYS)
    if parent := translation.parent(options):
        draft.add("needs", parent.native)
    is_as_is = options.has("asis") or "ASIS" in options.title.marks
    if is_as_is and module not in ("OMPI_Snapshot", "AlreadyInstalled", "Noop"):
        draft.set("as_is", "yes")
    if module in ("SCM", "Download") and (subdir := options.get("subdir")):
        translation.subdirs[options.title.key] = subdir
    return draft


def git(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "SCM")
    draft.set("scm_module", "Git")
    url = options.require("url").unquoted()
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
    revision = branch or commit
    return revision and revision.unquoted()


def snapshot(translation: Translation, options: Options) -> None:
    draft = _start(translation, options, "OMPI_Snapshot")
    draft.set("ompi_snapshot_url", options.require("url").unquoted())
    draft.set("ompi_snapshot_version_file", path(options, "version_file"))
    draft.copy(options, mpi_name="mpi_name")


def tarball(translation: Translation, options: Options) -> None:
    _start(translation, options, "Download").set("download_url", options.require("url").unquoted())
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
    """pymtt runs it in the parent's folder. If that is a get's, this one goes on from a copy and takes its place."""
    parent = translation.parent(options)
    draft = _start(translation, options, "Shell")
    script = whole_script(options)
    works_in_parent = options.require("plugin").text.lower() in ("shell", "hostfile")
    if works_in_parent and parent and parent.stage.endswith("Get") and translation.has_folder(parent):
        lines = [shlex.join(["cp", "-a", called(f'&logged("{parent.native}", "location")') + "/.", "."])]
        if subdir := translation.subdirs.get(parent.key):
            translation.subdirs[options.title.key] = subdir
            lines.append(shlex.join(["cd", subdir.text]))
        first = script.replaced("\n".join(lines)).for_shell()
        script = script._replace(native=f"{first.native}\n{script.native}")
        if parent.stage == options.title.stage:
            replaced = [key for key, last in translation.changed_by.items() if last.key == parent.key]
            translation.changed_by |= dict.fromkeys([*replaced, parent.key], options.title)
    draft.set("shell_get_command", script)
    draft.load_modules(options)
    for link in translation.links(options, "middleware"):
        draft.add("needs", link.native)


def path(options: Options, key: str) -> Value | None:
    if value := options.get(key):
        return value.path()
    return None


PLUGINS = {
    **dict.fromkeys(SCRIPTS, shell),
    "Git": git,
    "OMPI_Snapshot": snapshot,
    "FetchTarball": tarball,
    "Copytree": copytree,
    "AlreadyInstalled": already_installed,
}
