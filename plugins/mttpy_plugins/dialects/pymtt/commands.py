"""The plugins that come down to one script, and so fit in any stage."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable

from mttpy.api import ConfigError

from .draft import OUTPUT_KEYS, Translation
from .values import FALSE, Options, Value, called, hidden

_COMPARISON = re.compile(r"(\S+)\s+([<>]=?|=)\s+(\d+(?:\.\d+)?)([%G]?)")
_MEMORY = {"total": "total", "free": "free", "used": "total - free"}


def script(options: Options) -> Value:
    """What the section's plugin runs."""
    plugin = options.require("plugin").text.lower()
    return next(write for name, write in SCRIPTS.items() if name.lower() == plugin)(options)


def expected_failure(options: Options) -> int | None:
    """The exit status that a Shell section must have; 0 for any failure, and None if it must succeed."""
    code = options.get("fail_returncode")
    fails = options.get("fail_test")
    if fails is None or fails.text.lower() in FALSE:  # pymtt takes any text for yes
        return None
    return code.number() if code else 0


def whole_script(options: Options) -> Value:
    """With its allocation and its expected failure, for which only a run section has keys."""
    value = script(options)
    text = value.native
    wanted = expected_failure(options)
    if wanted is not None:
        comparison = f"-eq {wanted}" if wanted else "-ne 0"
        text = f'status=0\n(\n{text}\n) || status=$?\ntest "$status" {comparison}'
    allocate = options.get("allocate_cmd")
    release = options.get("deallocate_cmd")
    if allocate and release:
        trap = release.script().changed(shlex.quote)
        text = f"{allocate.script().native} || exit\ntrap {trap.native} EXIT\n{text}"
    return value._replace(native=text)


def step(translation: Translation, options: Options) -> None:
    """In a stage that has no native kind of its own."""
    draft = translation.start(options, "")
    options.accept(*OUTPUT_KEYS)
    draft.set("command", whole_script(options))
    draft.set("wdir", "&scratch_root()")
    draft.load_modules(options)
    if options.require("plugin").text.lower() != "checkprofile":  # which prepares nothing
        translation.preparations.append(draft.name)


def _shell(options: Options) -> Value:
    options.accept("asis_target")
    command = options.require("command")
    if not options.switch("shell_mode"):
        return command.script()
    if re.fullmatch(r'"[^"]*"', command.text):
        return command.unquoted()
    return command


def _copy(options: Options) -> Value:
    source = options.require("src")
    paths = [source.replaced(each.strip()).path().text for each in source.text.split(",") if each.strip()]
    links = "-H" if options.switch("preserve_symlinks") else "-L"
    return source.replaced(shlex.join(["cp", "-Rp", links, *map(os.path.expanduser, paths), "."])).for_shell()


def _already_installed(options: Options) -> Value:
    program = options.get("exec")
    if program is None:
        return _written(options, "true")
    name = shlex.quote(program.text)
    return _written(options, f"command -v {name} || {{ echo there is no {name} on PATH; exit 1; }}")


def _pip(options: Options) -> Value:
    """`cmd` lists programs, of which the first on PATH is used."""
    package = shlex.quote(options.require("pkg").unquoted().text)
    programs = _setting(options, "cmd", "pip").split()
    found = " || ".join(f"command -v {shlex.quote(each)}" for each in programs)
    pip = f'{_sudo(options)}"$pip"'
    place = "--user " if options.switch("userloc", True) else ""
    return _written(options, f"pip=$({found})\n{pip} show {package} || {pip} install {place}{package}")


def _rpm(options: Options) -> Value:
    package = options.require("rpm").unquoted().text
    query = shlex.join([*_setting(options, "query", "rpm -q").split(), package])
    install = shlex.join([*_setting(options, "install", "rpm -i").split(), package])
    return _written(options, f"{_sudo(options)}{query} || {_sudo(options)}{install}")


def _hostfile(options: Options) -> Value:
    """Without a parent the file goes to the scratch, unless the section is a get."""
    name = options.require("hostfile").text
    if not options.get("parent") and not options.title.stage.endswith("Get"):
        name = os.path.join(called("&scratch_root()"), name)
    if not options.get("nodeuse_ratio"):
        options.require("nodelist")
    defaults = {
        "nodelist": "",
        "nodeuse_ratio": "1",
        "nodestatus_cmd": "sinfo -N -h",
        "nodename_column": "0",
        "nodestatus_column": "3",
        "idle_status_string": "idle",
    }
    arguments = ", ".join(hidden(_setting(options, key, default)) for key, default in defaults.items())
    nodes = called(f"&idle_nodes_first({arguments})")
    return _written(options, f"echo {shlex.quote(nodes)} | tr , '\\n' > {shlex.quote(name)}")


def _check_profile(options: Options) -> Value:
    lines = []
    for folder, operator, wanted in _comparisons(options, "diskspace", "/var >= 5%"):
        lines.append(f"have=$(df -P {shlex.quote(folder)} | awk 'NR == 2 {{ print 100 - $5 }}')")
        lines.append(_check(f"% free in {folder}", operator, wanted))
    for kind, operator, wanted in _comparisons(options, "memory", "free >= 1G"):
        if kind not in _MEMORY:
            raise ConfigError(f"memory: expected free, used or total, not {kind!r}", options.require("memory").origin)
        read = "/^MemTotal:/ { total = $2 } /^MemFree:/ { free = $2 }"
        lines.append(f"have=$(awk '{read} END {{ print ({_MEMORY[kind]}) / 1048576 }}' /proc/meminfo)")
        lines.append(_check(f"G of {kind} memory", operator, wanted))
    return _written(options, "\n".join(["set -e", *lines]))


def _comparisons(options: Options, key: str, example: str) -> list[tuple[str, str, str]]:
    value = options.get(key)
    if value is None:
        return []
    comparisons = []
    for text in map(str.strip, value.text.split(",")):
        match = _COMPARISON.fullmatch(text)
        if not match or match[4] not in ("", example[-1]):
            raise ConfigError(f"{key}: expected checks such as `{example}`, not {text[:60]!r}", value.origin)
        comparisons.append((match[1], match[2], match[3]))
    return comparisons


def _check(what: str, operator: str, wanted: str) -> str:
    said = shlex.quote(f"{what}; it must be {operator} {wanted}")
    operator = "==" if operator == "=" else operator
    return f'echo "$have"{said}\nawk -v have="$have" \'BEGIN {{ exit !(have != "" && have {operator} {wanted}) }}\''


def _sudo(options: Options) -> str:
    return "sudo " if options.switch("sudo") else ""


def _setting(options: Options, key: str, default: str) -> str:
    value = options.get(key)
    return value.unquoted().text if value else default


def _written(options: Options, text: str) -> Value:
    return options.require("plugin").replaced(text).for_shell()


SCRIPTS: dict[str, Callable[[Options], Value]] = {
    "Shell": _shell,
    "Copy": _copy,
    "AlreadyInstalled": _already_installed,
    "Pip": _pip,
    "FetchRPM": _rpm,
    "Hostfile": _hostfile,
    "CheckProfile": _check_profile,
}
