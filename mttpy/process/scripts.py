"""From MTT's command strings to argument lists."""

from __future__ import annotations

import os
import re
import shutil

FAILED_LINES_VARIABLE = "MTTPY_FAILED_LINES"
# Names a file of lines: `lost`, `tested`, `excused` or `skipped`, the status, and the command;
# or `ran`, two times, and the command.
RECORD_VARIABLE = "MTTPY_FAILED_BUILDERS"

_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
# With the rest of the line as arguments, these would never start the test. After any other, `;` is ordinary.
_PREAMBLES = (".", "cd", "date", "echo", "export", "hostname", "module", "set", "source", "ulimit", "umask", "unset")
_REPORT_FAILED_LINES = (
    """trap '_mttpy_failed=$? _mttpy_text=$BASH_COMMAND; """
    """if [[ $_mttpy_text = return*_status ]]; then _mttpy_text=${_mttpy_last-}; """  # it ran through `_mttpy_run`
    """else _mttpy_note lost $_mttpy_failed "$_mttpy_text"; fi; """  # as in an `eval`
    """printf "line %s failed with status %s: %.200s\\n" "$LINENO" $_mttpy_failed "${_mttpy_text%%$_mttpy_nl*}" """
    f""">>"${FAILED_LINES_VARIABLE}"' ERR; _mttpy_nl=$'\\n'; """
)


def is_script(text: str) -> bool:
    if "\n" in text or ">" in text or "|" in text or text.startswith("#!"):
        return True
    if "&&" not in text and "; " not in text:
        return False
    words = _WORD.findall(text)[:-1]
    if "&&" in words:
        return True
    return any(word.endswith(";") for word in words) and (words[0].rstrip(";") in _PREAMBLES or "=" in words[0])


def split_words(text: str) -> tuple[str, ...]:
    """Only double quotes group; every other shell character is ordinary."""
    if '"' not in text:
        return tuple(text.split())
    return tuple(word.replace('"', "") for word in _WORD.findall(text))


def default_shell() -> tuple[str, ...]:
    """Bash as `sh`: MTT files were written on systems where the two are one."""
    bash = shutil.which("bash", path=os.defpath)
    if bash:
        return (bash, "--posix")
    return ("/bin/sh",)


def prepare_script(text: str, shell: tuple[str, ...], report_failed_lines: bool) -> tuple[tuple[str, ...], str]:
    """The interpreter for a script, and the text to give it."""
    if text.startswith('"') and text.endswith('"') and text.count('"') - text.count('\\"') == 2:
        text = text[1:-1]
    first, _, rest = text.partition("\n")
    interpreter = _interpreter(first, shell)
    if report_failed_lines and "bash" in map(os.path.basename, interpreter[:2]):
        from .builders import FUNCTION, watching_builders

        # On the first line, in place of any `#!`, so that line numbers stay true.
        if first.startswith("#!"):
            text = f"\n{rest}"
        text = _REPORT_FAILED_LINES + FUNCTION + watching_builders(text)
    return interpreter, text + "\n"


def _interpreter(first_line: str, shell: tuple[str, ...]) -> tuple[str, ...]:
    """What the `#!` line names, with `shell` in place of `sh`."""
    if not first_line.startswith("#!"):
        return shell
    named = tuple(first_line.removeprefix("#!").strip().split(None, 1))
    if not named or named == ("/usr/bin/env", "sh"):
        return shell
    if named[0] in ("/bin/sh", "/usr/bin/sh"):
        return (*shell, *named[1:])
    return named
