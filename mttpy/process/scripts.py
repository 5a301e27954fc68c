"""From MTT's command strings to argument lists."""

from __future__ import annotations

import os
import re
import shutil

FAILED_LINES_VARIABLE = "MTTPY_FAILED_LINES"

_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_REPORT_FAILED_LINES = (
    f"""trap 'printf "line %s failed with status %s: %.200s\\n" "$LINENO" "$?" "${{BASH_COMMAND%%$_mttpy_nl*}}" """
    f""">>"${FAILED_LINES_VARIABLE}"' ERR; _mttpy_nl=$'\\n'; """
)


def is_script(text: str) -> bool:
    return "\n" in text or ">" in text or "|" in text or text.startswith("#!")


def split_words(text: str) -> tuple[str, ...]:
    """Only double quotes group; every other shell character is ordinary."""
    if '"' not in text:
        return tuple(text.split())
    return tuple(word.replace('"', "") for word in _WORD.findall(text))


def default_shell() -> tuple[str, ...]:
    """Bash as `sh`: MTT files were written on systems where the two are one."""
    bash = shutil.which("bash", path=os.defpath)
    return (bash, "--posix") if bash else ("/bin/sh",)


def prepare_script(text: str, shell: tuple[str, ...], report_failed_lines: bool) -> tuple[tuple[str, ...], str]:
    """The interpreter for a script, and the text to give it."""
    if text.startswith('"') and text.endswith('"') and text.count('"') - text.count('\\"') == 2:
        text = text[1:-1]
    first, _, rest = text.partition("\n")
    interpreter = shell
    if first.startswith("#!") and (named := tuple(first[2:].strip().split(None, 1))):
        if named[0] in ("/bin/sh", "/usr/bin/sh"):
            interpreter = (*shell, *named[1:])
        elif named != ("/usr/bin/env", "sh"):
            interpreter = named
    if report_failed_lines and "bash" in map(os.path.basename, interpreter[:2]):
        # On the first line, so that line numbers stay true.
        text = _REPORT_FAILED_LINES + (f"\n{rest}" if first.startswith("#!") else text)
    return interpreter, text + "\n"
