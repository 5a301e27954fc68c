"""The line of a failure's output that says most, and a form of it that is the same wherever that error occurs."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from mttpy.api import FAILURES, Launcher, Result, RunView, excerpt, one_line, plain

_BYTES_IN_ALL = 24 * 2**20  # shared among the failures, so that a run with thousands is triaged quickly too
_PASSES_SAMPLED = 40
_LONGEST_LINE = 240

# Most telling first. Within a rank, the first line wins: later errors tend to follow from it.
_RANKS = (
    ("assertion", "stack smashing", "double free", "sanitizer", "symbol lookup", "undefined reference", "what():"),
    ("error", "fatal", "caught signal", "signal: ", "segmentation", "not found", "no such", "denied", "exception"),
    ("fail", "cannot", "could not", "unable to", "abort", "invalid", "mismatch", "corrupt", "not ok", "on signal"),
    ("not available", "no available", "unsupported", "not supported", "not enough", "refused", "wrong", "expected",
     "killed"),
)  # fmt: skip
# Traces of a script, stack frames, and what make says after any failure. Plugins add what their launchers say.
_NOISE = (
    r"^(\++|\$|>) |^\[ ?\d+\] |^#?\d+ +(0x|/)|^make(\[\d+\])?: |^checking |^configure: warning|-w(no-)?error"
    r"|non-zero (exit code|status)|\b(0|no) (errors?|fail)|(errors?|fail(ed|ures)?) *[:=] *0\b|^[\W_]*$|^\[\.\.\. "
    r"|^-- (looking for|performing test|could not find|check for|detecting) "  # CMake's probes
)
_PREFIX = re.compile(
    r"^(?:\s*(?:\[(?=[^\]]*\d)[^\]\s]*(?:[.:,]|\d{4})[^\]\s]*(?: +:\d[^\]\s]*)?\]"
    r"(?:<std\w+>)?:?|\d{4}-\d\d-\d\dT[\d:.]+Z?))+"
)
_VOLATILE = (
    (re.compile(r"(?<![\w.])(?:\.\.)?(?:/[\w.+@-]+){3,}/"), "…/"),
    (re.compile(r"\b0x[0-9a-fA-F]{5,}\b|\b(?=[a-f]*\d)[0-9a-f]{12,}\b"), "<address>"),
    (re.compile(r"(?<=/tmp)[.]?\w{6,10}\b"), "…"),
    (re.compile(r"\b\w{3} \w{3} \d\d? \d\d:\d\d:\d\d( [A-Z]+)* \d{4}\b"), "<time>"),
    (re.compile(r"(\b\d{4}-\d\d-\d\d[T ])?\b\d\d:\d\d:\d\d([.,]\d+)?Z?|\b1\d{9}\.\d+"), "<time>"),
    (re.compile(r"(?i)(?:(?<=\bpid[ =:])|(?<=\bpid: )|(?<===))\d{2,}\b"), "<pid>"),
    (re.compile(r"(?:(?<=\bon node )|(?<=\bon host ))[\w.-]*\w"), "<host>"),
)
# Decimal or hexadecimal, unless it says which error this is.
_NUMBER = re.compile(
    r"(?<!\d)(?<!status )(?<!code )(?<!signal )(?<!errno )(?<!\.[ch]:)(?:\b(?:0x|(?=[a-f]*\d))[\da-f]+\b|\d+)"
)


class Signature(NamedTuple):
    key: str  # equal for failures of one kind
    line: str  # for people


def signatures(run: RunView, launchers: Sequence[Launcher]) -> Mapping[str, Signature]:
    """The signature of each failure, by id."""
    failures = [result for result in run.results if result.status in FAILURES]
    limit = max(2048, min(65536, _BYTES_IN_ALL // max(1, len(failures))))
    reader = _LogReader(run, launchers)
    found = {}
    for result in failures:
        line = reader.telling_line(result, limit)
        found[result.id] = Signature(f"{result.status} {_key(line, result.name)}", line)
    return found


def common_line(lines: Sequence[str]) -> str:
    """One line for several of the same signature: the words in which they differ are left out."""
    split = [line.split(" ") for line in dict.fromkeys(lines)]
    if any(len(words) != len(split[0]) for words in split):
        return lines[0]
    return " ".join(_common_word(words) for words in zip(*split, strict=True))


def _common_word(words: Sequence[str]) -> str:
    if len(set(words)) == 1:
        return words[0]
    shapes = {re.sub(r"\d+(\.\d+)?", "N", word) for word in words}
    if len(shapes) == 1:
        return shapes.pop()
    return "…"


def _key(line: str, name: str) -> str:
    if len(name) > 2:
        line = line.replace(name, "<name>")
    return _NUMBER.sub("#", line)


def _cleaner(hosts: Sequence[str]) -> Callable[[str], str]:
    names = {name for host in hosts if len(host) > 1 for name in (host, host.partition(".")[0])}

    @functools.lru_cache(maxsize=4096)
    def clean(line: str) -> str:
        line = " ".join(_PREFIX.sub("", plain(line[: 4 * _LONGEST_LINE])).split())
        for pattern, mask in _VOLATILE:
            line = pattern.sub(mask, line)
        line = re.sub(r"[\w.-]*\w", lambda word: "<host>" if word[0] in names else word[0], line)
        return one_line(line, _LONGEST_LINE)

    return clean


class _LogReader:
    def __init__(self, run: RunView, launchers: Sequence[Launcher]) -> None:
        self._clean = _cleaner([*run.info.hosts, run.info.host])
        self._noise = [re.compile(_NOISE), *(re.compile(each.noise) for each in launchers if each.noise)]
        self._help_texts = [re.compile(each.help_text, re.DOTALL) for each in launchers if each.help_text]
        self._harmless = self._said_by_passing_tests(run.results)

    def telling_line(self, result: Result, limit: int) -> str:
        reason = self._clean(result.reason.strip().partition("\n")[0])
        judged_by_mttpy = result.status != "fail" or not (result.exit_code or result.signal)
        if result.cause == "sanitizer":  # the reason has the report's first frame
            return reason
        if result.cause == "output" and result.exit_code == 1 and reason:  # as a failed assertion of GoogleTest
            return reason
        if result.parent or (reason and judged_by_mttpy):  # a sub-result may share its log with others
            return reason
        text = self._output(result, limit)
        if alarm := self._first_telling(_alarming(text, _RANKS), result):
            return alarm
        last = self._first_telling(_last_lines(text), result)
        if last and reason:
            return f"{last} ({reason})"
        return last or reason

    def _first_telling(self, lines: Iterator[str], result: Result) -> str:
        for line in map(self._clean, lines):
            is_noise = any(pattern.search(line.lower()) for pattern in self._noise)
            if not is_noise and _key(line, result.name) not in self._harmless:
                return line
        return ""

    def _said_by_passing_tests(self, results: Sequence[Result]) -> set[str]:
        """However alarming it sounds, a line that passing tests print too explains nothing."""
        passed = [result for result in results if result.status == "pass" and result.log and not result.parent]
        keys = set()
        for result in passed[:: len(passed) // _PASSES_SAMPLED + 1]:
            text = self._output(result, 8192)
            keys |= {_key(self._clean(line), result.name) for line in (*_alarming(text, _RANKS), *_last_lines(text))}
        return keys

    def _output(self, result: Result, limit: int) -> str:
        """Each of a launcher's framed help texts is cut to its first sentence, on one line."""
        text = "".join("\n" + excerpt(path, limit) for path in (result.files.get("stderr"), result.log) if path)
        for help_text in self._help_texts:
            text = help_text.sub(_first_sentence, text)
        return text


def _first_sentence(help_text: re.Match[str]) -> str:
    sentence = re.split(r"(?<=[.!])\s|\n\n", help_text[1], maxsplit=1)[0]
    return " ".join(sentence.split())


def _last_lines(text: str) -> Iterator[str]:
    return (line for line in reversed(text.rsplit("\n", 12)[-12:]) if not line.startswith("+"))


def _alarming(text: str, ranks: Sequence[Sequence[str]]) -> Iterator[str]:
    """The lines that hold a word of alarm, by rank."""
    lowered = text.encode("ascii", "replace").lower().decode()  # keeps each character in its place
    for words in ranks:
        starts = set()
        for word in words:
            place = lowered.find(word)
            for _ in range(20):
                if place < 0:
                    break
                starts.add(lowered.rfind("\n", 0, place) + 1)
                place = lowered.find(word, place + 1)
        for start in sorted(starts):
            yield text[start : start + 4 * _LONGEST_LINE].partition("\n")[0]
