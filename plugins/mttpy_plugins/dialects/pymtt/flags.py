"""pymtt's command line, rewritten as mttpy's."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mttpy.api import ConfigError, did_you_mean, read_ini_text

from .dialect import AS_BUILT, AS_FETCHED, AS_INSTALLED, title
from .reader import read

# Overrides that only the translation reads.
MERGE_KEY = "pymtt_merge"
LEFT_OUT_KEY = "pymtt_left_out"
HARASS_KEYS = {
    "harass_trigger": "trigger_scripts",
    "harass_stop": "stop_scripts",
    "harass_join_timeout": "join_timeout",
}

_SWITCHES = {
    "--dryrun": ["-n"],
    "--extraverbose": ["-v"],
    "--stop-on-fail": ["--maxfail", "1"],
    "--print-section-time": ["--print-phases-time"],
    "--timestamp": ["--print-phases-time", "--print-cmd-time"],
    "--ignore-loadpath-errors": [],
}
_RENAMED = {"--scratch-dir": "--scratch", "--duration": "--deadline"}
_OVERRIDES = {"--description": "description", "--log": "logfile", "-l": "logfile", **{f"--{k}": k for k in HARASS_KEYS}}
_NO_EFFECT = ("--base-dir", "--group-results", "--default-make-options", "--env-module-wrapper")
_SELECTING = ("-s", "--section", "--sections", "--skip-sections")
_WITH_VALUE = (*_RENAMED, *_OVERRIDES, *_NO_EFFECT, "-e", "--executor", *_SELECTING)
_REFUSED = {
    "--cleanup": "it would delete the results; see `mttpy clean`",
    "-c": "it would delete the results; see `mttpy clean`",
    "--loop": "call mttpy in a loop, or set repeat=N",
    "--plugin-dir": "see plugin_files",
    "--list-": "see `mttpy plugins`",
    "--elk_": "see the JSON reporter",
}
_LONG_FLAGS = (*_SWITCHES, *_WITH_VALUE, "--cleanup", "--clean-start", "--debug", "--plugin-dir")
_COMMANDS = ("run", "check", "plan", "convert", "explain")


def native(argv: Sequence[str], files: Sequence[str], environ: Mapping[str, str]) -> list[str] | None:
    """`files` are the pymtt files among the arguments. None for a command that takes none of pymtt's flags."""
    if argv[0].isalpha() and argv[0] not in (*_COMMANDS, *files):
        return None
    if argv[0] not in _COMMANDS[1:]:
        argv = [*argv, *shlex.split(environ.get("MTT_ARGS", ""))]
    words = iter(argv)
    rewritten: list[str] = []
    has_bare_file = False
    _refuse_packing_with_run_if(argv, files)
    for word in words:
        flag, equals, value = word.partition("=")
        flag = _in_full(flag)
        word = flag + equals + value
        if word in ("-f", "--file", "-o", "--output"):
            rewritten += [word, next(words, "")]
        elif word in files and has_bare_file:
            rewritten.append(_override(MERGE_KEY, os.path.abspath(word)))
        elif word in files:
            rewritten += ["-f", word]
            has_bare_file = True
        elif flag in _WITH_VALUE:
            rewritten += _with_value(flag, value if equals else _next(words, flag), files)
        else:
            for start, advice in _REFUSED.items():
                if word.startswith(start):
                    raise ConfigError(f"pymtt's {flag} is not supported: {advice}")
            rewritten += _SWITCHES.get(word, [word])
    return rewritten


def _refuse_packing_with_run_if(argv: Sequence[str], files: Sequence[str]) -> None:
    """Such a command may look at anything that the sections before it have done."""
    jobs = re.findall(r"(?<!\S)(?:-j ?|--jobs[= ])(\S+)", " ".join(argv))
    if jobs[-1:] in ([], ["1"]):
        return
    for file in files:
        for section in read(read_ini_text(Path(file)), file, lambda _: None):
            found = title(section.title)
            if "run_if" in section.options and found.stage != "Reporter" and "SKIP" not in found.marks:
                message = "run_if needs the sections to run in order, so leave out -j"
                raise ConfigError(message, section.options["run_if"].origin)


def _in_full(flag: str) -> str:
    """pymtt takes the start of a flag for the flag, if only one starts so."""
    if not flag.startswith("--") or flag in _LONG_FLAGS:
        return flag
    fitting = {each for each in _LONG_FLAGS if each.startswith(flag)} - {"--section"}
    return fitting.pop() if len(fitting) == 1 else flag


def _next(words: Iterator[str], flag: str) -> str:
    value = next(words, None)
    if value is None:
        raise ConfigError(f"{flag} needs a value")
    return value


def _override(key: str, value: str) -> str:
    return f"{key}={shlex.quote(value)}"


def _with_value(flag: str, value: str, files: Sequence[str]) -> list[str]:
    if flag in _RENAMED:
        return [_RENAMED[flag], value]
    if flag in _OVERRIDES:
        if _OVERRIDES[flag] == "logfile":
            value = os.path.abspath(value)
        return [_override(_OVERRIDES[flag], value)]
    if flag in ("-e", "--executor") and value.lower() != "sequential":
        raise ConfigError(f"pymtt's executor '{value}' is not supported; a native file has `matrix` for combinations")
    # `-s` is the scratch folder in mttpy and the sections in pymtt.
    if flag == "-s" and not ("*" in value or (title(value.partition(",")[0]).stage and "/" not in value)):
        return [flag, value]
    if flag == "--section" and not _names_titles(value, files):  # it is mttpy's own, with a pattern
        return [flag, value]
    if flag in _SELECTING:
        return _selection(value, files, keep=flag != "--skip-sections")
    return []


def _names_titles(listed: str, files: Sequence[str]) -> bool:
    """Only a reporter's title is the same in both dialects."""
    first = listed.partition(",")[0].strip()
    return title(first).stage not in ("", "Reporter") or bool(_matching(first, _titles(files)))


def _titles(files: Sequence[str]) -> list[str]:
    return [each.title for file in files for each in read(read_ini_text(Path(file)), file, lambda _: None)]


def _matching(wanted: str, titles: Sequence[str]) -> list[str]:
    glob = ".*".join(map(re.escape, re.split(r"\*+", wanted)))
    return [each for each in titles if re.fullmatch(glob, each) or title(each).key == title(wanted).key]


def _selection(listed: str, files: Sequence[str], keep: bool) -> list[str]:
    """Choose the native sections that the listed titles, which may hold `*`, become."""
    titles = _titles(files)
    named = []
    for wanted in map(str.strip, listed.split(",")):
        found = _matching(wanted, titles)
        if keep and not found:
            raise ConfigError(f"--sections: there is no section [{wanted}]{did_you_mean(wanted, titles)}")
        named += found
    patterns = ["^$"]
    for each in map(title, named):
        if not each.stage:
            continue
        patterns.append(f"^{_escaped(each.native)}$")
        if each.stage.endswith("Get"):
            patterns.append(f":.{_escaped(each.name + AS_FETCHED)}$")
        if keep and each.stage in ("TestBuild", "TestRun"):  # they cost nothing, or are needed
            patterns += [f"{_escaped(ending)}$" for ending in (AS_BUILT, AS_INSTALLED)]
    if not keep:
        return ["--no-section", " ".join(patterns), *(_override(LEFT_OUT_KEY, each) for each in named)]
    others = [each for each in titles if each not in named and not title(each).stage.endswith("Defaults")]
    return ["--section", " ".join(patterns), *(_override(LEFT_OUT_KEY, each) for each in others)]


def _escaped(name: str) -> str:
    """Spaces and `;` part the patterns of `--section`."""
    return re.sub(r"\W", ".", name)
