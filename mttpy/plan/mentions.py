"""The variables and files that commands read, as far as their text shows it."""

import glob
import itertools
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from mttpy.api import Scheduler

_OF_ANY_LOGIN = ("HOSTNAME", "TMPDIR", "TMP", "TEMP", "PWD", "OLDPWD", "PATH", "SHLVL", "SHELL", "TERM", "_")
_READ_VARIABLE = re.compile(
    r"""(?:getenv\s*\(["'\s]*|\$ENV\{["'\s]*|printenv\s+|\bifn?def\s+|\$[{(]?[#!]?)([A-Za-z_]\w*)"""
)
_EXPANSION = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=?]([^}]*))?\}")
_ASSIGNMENT = re.compile(r"""(?:^|[\s;])(\w+)=["']?([^\s;"']+)""")
_WORD = re.compile(r"[^\s;&|()<>=,:`]+")
_SETTING = re.compile(r"""=["'\\]*/[^\s;&|()<>]*""")
_ENTERED = re.compile(r"(?:\bcd|\bpushd|\s-C|--?wdir|--chdir)[ =]+(/[^\s;&|()<>]+)")
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_WORTH_A_LISTING = 500  # names to look for
_QUOTED_PATH = re.compile(r"""["'](/[^"'\n]* [^"'\n]*)["']""")
_OUTPUT = re.compile(
    r"(?:>[>|]?\s*|\s-o\s+|(?i:\bprefix|install_prefix|destdir)[= ])([^\s;&|()<>]+)"
    r"|\b(?:tee|touch|mkdir|rm)\s([^\n;&|()<>]+)"
    r"|\b(?:cp|mv|ln|rsync)\s[^\n;&|()<>]*\s([^\s;&|()<>]+)"
)


def variables_read(texts: Iterable[str], schedulers: Sequence[Scheduler]) -> set[str]:
    return lasting({name for text in texts for name in _READ_VARIABLE.findall(text)}, job_prefixes(schedulers))


def job_prefixes(schedulers: Sequence[Scheduler]) -> list[str]:
    return [prefix for each in schedulers for prefix in each.variable_prefixes]


def lasting(names: Iterable[str], prefixes: Sequence[str]) -> set[str]:
    """Without the variables that differ for each login or batch job."""
    of_the_job = tuple(prefixes)
    return {name for name in names if name not in _OF_ANY_LOGIN and not name.startswith(of_the_job)}


def paths_read(text: str, env: Mapping[str, str], cwd: str = "") -> list[str]:
    """The words that may be paths or programs on `PATH`, but for those that it plainly writes.

    Relative ones count in `cwd`, and in the folders that it enters.
    """
    text = _expanded(text, env).replace("\0", " ")
    quoted = _QUOTED_PATH.findall(text)
    text = text.replace('"', "").replace("'", "")
    outputs = {word for groups in _OUTPUT.findall(text) for word in " ".join(groups).split()}
    words = {*_WORD.findall(text), *quoted} - outputs
    paths = set(on_path(words, env, _SYSTEM_PROGRAMS).values())
    folders = {cwd, *_ENTERED.findall(text)}
    # Most arguments of a large suite are no files.
    if os.path.isdir(cwd) and os.access(cwd, os.R_OK) and folders == {cwd}:
        names = set(os.listdir(cwd))
        words = {word for word in words if "/" in word or "*" in word or word.removeprefix("@") in names}
    for folder, word in itertools.product(folders, words):
        path = os.path.join(folder, re.sub(r"^-[A-Za-z](?=/)|^@", "", word))
        if "$" in path or not path.startswith("/") or path.startswith(("/dev/", "/proc/", "/sys/")):
            continue
        if folder != cwd and os.path.isdir(path):  # such as `..`
            continue
        if "*" not in path:
            paths.add(os.path.normpath(path))
        elif "/" in path.partition("*")[0].lstrip("/"):  # not a comment in C
            paths.update(glob.glob(path))
    return sorted(paths)


def settings_only(text: str, env: Mapping[str, str]) -> set[str]:
    """The paths that stand only in a `NAME=/path`, which may as well say where to write."""
    return set(paths_read(text, env)).difference(paths_read(_SETTING.sub("=", _expanded(text, env)), env))


def on_path(names: Collection[str], env: Mapping[str, str], but_in: Collection[str] = ()) -> dict[str, str]:
    """Where `PATH` finds those of the names that it does."""
    found: dict[str, str] = {}
    for folder in dict.fromkeys(env.get("PATH", "").split(":")):
        if folder.startswith("/") and folder not in but_in and os.access(folder, os.R_OK) and os.path.isdir(folder):
            candidates = names if len(names) < _WORTH_A_LISTING else filter(names.__contains__, os.listdir(folder))
            for name in candidates:
                path = f"{folder}/{name}"
                if name not in found and "/" not in name and os.access(path, os.F_OK) and os.path.isfile(path):
                    found[name] = path
    return found


def _expanded(text: str, env: Mapping[str, str]) -> str:
    values = {name: value for name, value in env.items() if name not in _OF_ANY_LOGIN}

    def value_of(match: re.Match[str]) -> str:
        return values.get(match[1] or match[2]) or match[3] or "$"

    text = re.sub(r"(?<![^\s=])~(?=/)", "$HOME", text)
    for name, value in _ASSIGNMENT.findall(text):
        values[name] = _EXPANSION.sub(value_of, value)[:4096]
    return _EXPANSION.sub(value_of, text)
