"""Reads a shell script as far as mttpy needs: its commands, and how they are joined.

It never fails on wrong syntax, which the shell reports. tree-sitter-bash would not do: it rejects one in eight of
Debian's scripts, and reads `a && b >log | c` as `(a && b) | c`.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence

_NO_PARENTHESIS = r"""\\.|"[^"()\n]*"|'[^'\n]*'|[^()]"""
_PARENTHESES = rf"\((?:{_NO_PARENTHESIS}|\((?:{_NO_PARENTHESIS}|\([^()]*\))*+\))*+\)"
_BACKQUOTED = r"`(?:[^`\\]|\\[\s\S])*+`"
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t]+|\\\n|\#.*)
    |<<-?[ \t]*(?P<document>[^\s<;&|()>]+)
    |(?P<redirection>\d*(?:<<<|&>>?|[<>]&|>[>|]?|<)(?!\())
    |(?P<word>\[\[\s[\s\S]*?\s\]\]|(?=\(\(){_PARENTHESES}
        |(?:[$=@?*+<>]{_PARENTHESES}|\$\{{[^}}]*\}}|\$'(?:\\.|[^'\\])*'|'[^']*'|{_BACKQUOTED}|\\[\s\S]
        |"(?:\${_PARENTHESES}|{_BACKQUOTED}|\\[\s\S]|[^"\\])*+"|[^\s;&|()<>])+)
    |(?P<operator>;;&?|;&|&&|\|\||\|&|[\s\S])""",
    re.VERBOSE,
)
_SUBSTITUTION = rf"\\.|'[^']*'|\$(?!\(\()({_PARENTHESES})|({_BACKQUOTED})"
_ASSIGNMENT = re.compile(r"(\w+)\+?=")
_PIPES = ("|", "|&")
_LISTS = (*_PIPES, "&&", "||")

Word = re.Match[str]  # as written, with its place in the script


class ShellCommand:
    """A simple command, or a compound one, which has a `keyword` and is the `parent` of those in it."""

    def __init__(self, parent: ShellCommand | None, previous: ShellCommand | None, keyword: str = "") -> None:
        self.parent = parent
        self.keyword = keyword  # `else` for an `if` that has one, `function`, `$(`, or its first word
        self.previous = previous
        self.next: ShellCommand | None = None  # in the same list
        self.operator = ""  # that follows it
        self.assignments: list[Word] = []
        self.words: list[Word] = []  # without redirections
        self.script: list[ShellCommand] = []  # all its simple commands
        self.end = 0  # the place in that list of the first one after it
        self.is_condition = False  # of `if`, `while`, `until` or `!`
        self.files: list[str] = []  # what it is redirected to or from
        self.span = (0, 0)  # of a simple command in the text, with its redirections
        self.operator_end = 0  # in the text
        self.defines = ""  # the name of a function
        if previous:
            previous.next = self

    @property
    def start(self) -> int:
        return (self.assignments or self.words)[0].start()

    @functools.cached_property
    def texts(self) -> Sequence[str]:
        """Its words without their quotes."""
        return [unquoted(word[0]) for word in self.words]

    @property
    def name(self) -> str:
        if not self.words:
            return ""
        return unquoted(self.words[0][0])

    def variables(self) -> Iterator[tuple[str, str]]:
        """Each `NAME=value` before it or among its words, as for `export`, `env` and `mpirun -x`."""
        for word in (*self.assignments, *self.words):
            text = unquoted(word[0])
            if found := _ASSIGNMENT.match(text):
                yield found[1], text[found.end() :]

    def outwards(self) -> Iterator[ShellCommand]:
        """Itself, and then each compound command around it."""
        command: ShellCommand | None = self
        while command:
            yield command
            command = command.parent

    def is_inside(self, *keywords: str) -> bool:
        return any(each.keyword in keywords for each in self.outwards())

    def readers(self) -> list[ShellCommand]:
        """What `|` joins to it."""
        return list(self._joined_by(_PIPES))

    def rest_of_pipe(self) -> list[ShellCommand]:
        """The commands that its output goes through."""
        return [reader for each in self.outwards() for reader in each.readers()]

    def rest_of_list(self) -> list[ShellCommand]:
        """What `|`, `&&` and `||` join to it."""
        return list(self._joined_by(_LISTS))

    def parts(self) -> list[ShellCommand]:
        """The simple commands in it."""
        return [each for each in self.script[: self.end] if self in each.outwards()]

    @property
    def is_chained(self) -> bool:
        """`&&` follows its pipe."""
        return [self, *self.readers()][-1].operator == "&&"

    @property
    def is_in_background(self) -> bool:
        return self.job is not None

    @property
    def job(self) -> ShellCommand | None:
        """The command whose `&` puts this one in the background."""
        ends = ([each, *each.rest_of_list()][-1] for each in self.outwards())
        return next((each for each in ends if each.operator == "&"), None)

    @property
    def text(self) -> str:
        """As written, but for its redirections and spacing."""
        return " ".join(word[0] for word in (*self.assignments, *self.words))

    def _joined_by(self, operators: tuple[str, ...]) -> Iterator[ShellCommand]:
        command = self
        while command.operator in operators and command.next:
            command = command.next
            yield command


def unquoted(word: str) -> str:
    return word.replace('"', "").replace("'", "")


@functools.lru_cache(maxsize=16)  # each launch's script is read for its status, and twice for its linkage
def simple_commands(text: str) -> Sequence[ShellCommand]:
    """In the order of the text, also those in `$(...)`. The head of a `for` or `case` counts as one."""
    found: list[ShellCommand] = []
    _Reader(text, found, None).read(0, len(text))
    return found


class _Reader:
    def __init__(self, text: str, found: list[ShellCommand], parent: ShellCommand | None) -> None:
        self._text = text
        self._found = found
        self._parent = parent
        self._last: ShellCommand | None = None  # in the list that is being read
        self._open: ShellCommand | None = None  # the simple command that is being read
        self._expected = "command"  # or `pattern`, `function name`, `function body` or `file`
        self._in_condition = False
        self._negated = False
        self._function = ""  # whose body is expected
        self._redirected_from: int | None = None  # where a redirection before the command's first word starts

    def read(self, start: int, end: int) -> None:
        for token in _tokens(self._text, start, end):
            if self._expected == "pattern":
                self._take_pattern(token[0])
            elif token["document"]:
                self._take_redirection(token)
            elif token["redirection"]:
                self._expected = "file"
                self._take_redirection(token)
            elif token["operator"]:
                self._take_operator(token)
            elif self._expected == "file":
                self._expected = "command"
                self._take_redirection(token)
            elif self._expected == "function name":
                self._expected = "function body"
                self._function = token[0]
            elif self._open or not self._take_keyword(token[0]):
                self._take_word(token)

    def _take_pattern(self, word: str) -> None:
        if word in (")", "esac"):
            self._expected = "command"
            self._last = None
        if word == "esac":
            self._leave()

    def _take_redirection(self, token: Word) -> None:
        """Its operator, or its file."""
        command = self._last
        if command and not command.operator:
            command.span = (command.span[0], token.end())
            if token["word"]:
                command.files.append(unquoted(token[0]))
        elif self._redirected_from is None:
            self._redirected_from = token.start()

    def _take_operator(self, token: Word) -> None:
        operator = token[0]
        command = self._open
        if operator == "\n" and command and command.name == "case":  # its `in` is on the next line
            return
        self._open = None
        self._redirected_from = None
        if operator == "(" and command and len(command.words) == 1:  # `name() {`
            self._found.remove(command)
            self._last = command.previous
            self._function = command.name
            self._expected = "function body"
        elif self._expected == "function body":
            return
        elif operator == "(":
            self._enter("(")
        elif operator == ")":
            self._leave()
        elif self._last and not self._last.operator:
            self._last.operator = operator
            self._last.operator_end = token.end()
        if operator in (";;", ";&", ";;&"):
            self._expected = "pattern"

    def _take_keyword(self, word: str) -> bool:
        """False if it is none."""
        if word == "{" and self._expected == "function body":
            self._expected = "command"
            self._enter("function").defines = self._function
        elif word in ("{", "if", "while", "until", "for", "select", "case"):
            self._enter(word)
            self._in_condition = word in ("if", "while", "until")
            return word not in ("for", "select", "case")
        elif word in ("then", "do", "elif", "else"):
            self._last = None
            self._in_condition = word == "elif"
            if word in ("elif", "else") and self._parent:
                self._parent.keyword = "else"
        elif word in ("}", "fi", "done", "esac"):
            self._leave()
        elif word == "function":
            self._expected = "function name"
        elif word == "!":
            self._negated = True
        else:
            return word in ("time", "-p")
        return True

    def _take_word(self, word: Word) -> None:
        self._expected = "command"
        if self._open is None:
            self._open = self._begin()
            self._found.append(self._open)
            self._open.span = word.span()
            if self._redirected_from is not None:
                self._open.span = (self._redirected_from, word.end())
        command = self._open
        command.span = (command.span[0], word.end())
        if not command.words and _ASSIGNMENT.match(word[0]):
            command.assignments.append(word)
        else:
            command.words.append(word)
        if "$(" in word[0] or "`" in word[0]:
            self._read_substitutions(word, command)
        command.end = len(self._found)
        if word[0] == "in" and command.name == "case":
            self._open = None
            self._expected = "pattern"

    def _read_substitutions(self, word: Word, command: ShellCommand) -> None:
        for inner in re.compile(_SUBSTITUTION).finditer(self._text, word.start(), word.end()):
            if inner.lastindex:
                start, end = inner.span(inner.lastindex)
                _Reader(self._text, self._found, ShellCommand(command, None, "$(")).read(start + 1, end - 1)

    def _begin(self, keyword: str = "") -> ShellCommand:
        command = self._last = ShellCommand(self._parent, self._last, keyword)
        command.script = self._found
        command.is_condition = self._in_condition or self._negated
        self._negated = False
        return command

    def _enter(self, keyword: str) -> ShellCommand:
        self._parent = self._begin(keyword)
        self._last = None
        self._in_condition = False
        return self._parent

    def _leave(self) -> None:
        if self._parent:
            self._last = self._parent
            self._last.end = len(self._found)
            self._in_condition = self._last.is_condition
            self._parent = self._last.parent


def _tokens(text: str, position: int, end: int) -> Iterator[Word]:
    """Without blanks, comments and the text of here-documents."""
    terminators = []
    while token := _TOKEN.match(text, position, end):
        position = token.end()
        if token["document"]:
            terminators.append(unquoted(token["document"]).replace("\\", ""))
        if not token["blank"]:
            yield token
        while terminators and token[0] == "\n":
            last_line = re.compile(rf"^\t*{re.escape(terminators.pop(0))}\n|\Z", re.MULTILINE).search(text, position)
            assert last_line
            position = last_line.end()
