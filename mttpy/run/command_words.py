"""What the text of a command says of its variables and programs. What only a shell could tell keeps a `$`."""

import re
from collections.abc import Mapping

# `-genv` and `-env` are MPICH's way.
_ASSIGNMENT = re.compile(r"""(?:(?<![\w-])(\w+)=|-g?env\s+(\w+)\s+)((?:"[^"\n]*"|'[^'\n]*'|[^\s;&|"'])*)""")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(:?[-+][^{}]*)?\}")
_COMMENT = re.compile(r"(?m)^\s*#.*")
_STATEMENT_END = re.compile(r"[\n;&|<>]")
_BRANCH = re.compile(r"(?m)(?:^|;)\s*(?:else|elif|esac)\b")
_PATH_LISTS = ("PATH", "LD_LIBRARY_PATH")


def statements(text: str) -> list[str]:
    return _STATEMENT_END.split(_COMMENT.sub("", text).replace("\\\n", " "))


def has_branches(text: str) -> bool:
    return bool(_BRANCH.search(text))


def after_assignments(text: str, env: Mapping[str, str]) -> dict[str, str]:
    variables = {"LD_LIBRARY_PATH": "", **env}
    for name, option_name, value in _ASSIGNMENT.findall(text):
        variables[name or option_name] = expanded(value, variables)
    return variables


def expanded(text: str, variables: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        if not found[3]:
            return variables.get(name, "$")
        if name in _PATH_LISTS:  # as in `/lib${PATH:+:$PATH}`
            return f":{variables.get(name, '')}:"
        return "$"

    return re.sub("[\"']", "", _VARIABLE.sub(value, text)).replace("`", "$")
