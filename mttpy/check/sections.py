"""The mistakes within one section."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mttpy.api import TITLES, ConfigError, Heading, heading, parse_names
from mttpy.api.keys import Needs
from mttpy.api.values import reveal
from mttpy.config import binding
from mttpy.config.ini.document import PREDEFINED, REFERENCE, Document
from mttpy.config.language.scope import IniScope
from mttpy.config.language.template import is_final
from mttpy.extensions.registry import Registry
from mttpy.plan.parents import PARENT_KEYS, Parents
from mttpy.plan.sections import PHASES
from mttpy.plan.values import check_condition

from .declarations import Declarations, Declared
from .problem import Problem, typo_hint, warning
from .rehearsal import UNKNOWN, Rehearsal
from .scripts import ScriptChecker, is_read_by_a_shell

_SAMPLE = 50  # of a key's variants, this many are converted, and a few go to the shell
_SCRIPT_SAMPLE = 2
_VERDICTS = ("pass", "skipped")
_PROSE = re.compile("description|subject|header|footer|xfail|output|pattern|regex")
# The keys that name other sections, and the kind that each names.
_LINKS: dict[str, str] = {
    **{str(phase): phase for phase in PHASES[:4]},
    "mpi_details": "mpi_details",
    "services": "service",
    "wrappers": "wrapper",
    "needs": "step",
}
# Other phases may have these keys too, as Perl MTT allowed, but do not follow them.
_FOLLOWED_ONLY_IN = {key: kind for kind, key in PARENT_KEYS.items()}


class Names:
    """What one section may refer to in the others."""

    def __init__(self, document: Document, parents: Parents) -> None:
        self.parents = parents
        texts = (section.get(key, "") for section in document.values() for key in ("matrix", "ports", "capture"))
        # Matrix axes, services' ports and captured output reach a section only at run time.
        self.variables = {"host", "instance", *re.findall(r"\w+", " ".join(texts).lower())}
        self.sections: dict[str, set[str]] = defaultdict(set)  # by kind, the short names in lower case
        for found in map(heading, document):
            self.sections[found.kind].add(found.name.lower())


class SectionCheck:
    """Rehearses a section's values. `read` collects every key that they use, in any section."""

    def __init__(self, found: Heading, scope: IniScope, registry: Registry, names: Names) -> None:
        self.heading = found
        self.read: set[tuple[str, str]] = set()
        self.counts: dict[str, int] = {}  # how many values each rehearsed key certainly has
        self._names = names
        self._axes = [axis for axis in parse_names(scope.raw.get("matrix", "").lower()) if scope.has(axis)]
        self.scope = scope.replace(variables=dict.fromkeys(self._axes, UNKNOWN))
        self.declarations = Declarations(found, self.scope, registry)

    @functools.cached_property
    def references(self) -> set[str]:
        """The names that stand between two @ in any of its values."""
        return set(re.findall(REFERENCE, "\n".join(self.scope.raw.values()).lower()))

    def is_computed(self, key: str) -> bool:
        return re.search("[&@]", self.scope.raw.get(key, "")) is not None

    def problems(self, scripts: ScriptChecker, unwanted: Sequence[str] = ()) -> Iterator[Problem]:
        """In the keys that something reads, less the `unwanted`."""
        if errors := self.scope.raw.errors:
            yield from (Problem.of(error, self.scope.origin()) for error in errors)
            return
        yield from self.declarations.problems
        for key, entry in self.scope.raw.entries.items():
            declared = self.declarations.of(key)
            if entry.origin is not PREDEFINED and key not in unwanted:
                if key in self._axes:
                    yield from self.rehearse(key, None)[1]
                elif declared:
                    yield from self._check_key(key, declared, scripts)
        for info in self.declarations.required:
            if not any(key.rpartition(":")[2] in (info.name, *info.aliases) for key in self.scope.raw):
                yield Problem.of(binding.missing(self.scope, info, None), self.scope.origin())

    def is_pasted(self, key: str) -> bool:
        declared = self.declarations.of(key)
        return declared is not None and declared.info.paste

    def rehearse(self, key: str, moment: Needs | None) -> tuple[list[str], list[Problem]]:
        """The key's values, as far as they can be known, and what is wrong with them."""
        scope = self.scope
        entry = scope.raw.entries[key]
        self.read.add((scope.section, key))
        if is_final(entry.text):
            return [entry.text], []
        rehearsal = Rehearsal(scope.evaluator, scope, moment)
        try:
            text = entry.text
            if self.is_pasted(key):
                # Names that the section lacks stay as variables, so that the rehearsal meets them.
                text = scope.evaluator.pasted(scope.raw, key, sorted(self.references.difference(scope.raw)))
                self.read.update((scope.section, name) for name in re.findall(REFERENCE, entry.text.lower()))
            texts = rehearsal.run(key, text, entry.origin)[0]
        except ConfigError as error:
            message = f"{key}: {error.message}"
            if error.origin:  # it names its key already
                message = error.message.removeprefix(f"[{scope.section}] ")
            rehearsal.problems.append(Problem(error.origin or entry.origin, message))
            texts = [UNKNOWN]
        self.read |= rehearsal.read
        self.counts[key] = len(texts)
        for name, origin in rehearsal.undefined:
            if name.lower() not in self._names.variables and (hint := self._meant_by(name)):
                rehearsal.problems.append(warning(origin, f"@{name}@ is not a key of its section{hint}"))
        return [reveal(text) for text in texts[:_SAMPLE]], rehearsal.problems

    def _meant_by(self, variable: str) -> str:
        """An undefined variable is nothing, which files rely on, so only a likely mistake is worth a word."""
        if variable in self.scope.at("MTT").raw:
            return f", so it is empty; write &get_ini_val(mtt, {variable}) for the one in [MTT]"
        return typo_hint(variable, self.scope.raw)

    def _check_key(self, key: str, declared: Declared, scripts: ScriptChecker) -> Iterator[Problem]:
        texts, problems = self.rehearse(key, declared.moment)
        yield from problems
        info = declared.info
        unfit = self._unfit(key, info, texts)
        if unfit and info.may_be_variable and self.scope.is_variable(info.name):
            yield warning(unfit.origin, binding.only_a_variable(info.name))
            return
        if info.never_variable and self.heading.kind in PHASES and self.scope.is_variable(info.name):
            message = f"the file reads '{info.name}' as a variable, but it is a key of mttpy; rename the variable"
            yield Problem(self.scope.origin(key), message)
        yield from self._check_stray_text(key, info, texts)
        if info.type == "script":
            for text in texts[:_SCRIPT_SAMPLE]:
                if problem := scripts.check(key, self.scope.raw.entries[key], text):
                    yield problem
        if unfit:
            yield unfit
        elif key in _LINKS and _FOLLOWED_ONLY_IN.get(key) in (None, self.heading.kind):
            known = [text for text in texts if UNKNOWN not in text]
            for name in parse_names(",".join(known)):
                yield from self._check_link(key, name)

    def _unfit(self, key: str, info: binding.KeyInfo, texts: Sequence[str]) -> Problem | None:
        """Why the key cannot take these values."""
        origin = self.scope.origin(key)
        if len(texts) > 1 and not (info.several or info.lists or self.heading.kind == "mpi_details"):
            return Problem(origin, f"{key} takes one value, but is a list")
        try:
            for text in texts:
                if UNKNOWN not in text:
                    binding.convert(self.scope, info, key, text)
        except ConfigError as error:
            return Problem(origin, error.message.removeprefix(f"[{self.scope.section}] "), kind=type(error))
        return None

    def _check_stray_text(self, key: str, info: binding.KeyInfo, texts: Sequence[str]) -> Iterator[Problem]:
        origin = self.scope.origin(key)
        raw = self.scope.raw[key]
        is_verdict = info.name in _VERDICTS
        in_shell = info.type == "script" and any(is_read_by_a_shell(key, text) for text in texts)
        if is_verdict or key == "when":
            try:
                check_condition(self.scope.raw, key)
            except ConfigError as error:
                yield Problem.of(error, origin)
                return
        if (is_verdict or info.type in binding.NUMERIC_TYPES) and any(map(_ends_unopened, texts)):
            yield warning(origin, f"{key}: the last ) closes nothing")
        elif not (in_shell or _PROSE.search(key)) and "\n" not in raw and re.search(r"\s#\s", raw):
            yield warning(origin, f"{key}: what follows # is part of the value; a comment needs a line of its own")

    def _check_link(self, key: str, name: str) -> Iterator[Problem]:
        named = heading(name)
        kind = _LINKS[key]
        short = name
        if key == "needs" and named.kind:
            kind = named.kind
            short = named.name
        names = self._names.sections[kind]
        restarting = kind in (*PHASES, "step") and self.scope.at("MTT").has("restart_file")
        if short.lower() in names or short.lower() in ("all", "none") or restarting or kind not in TITLES:
            return
        parents = self._names.parents
        if key not in PHASES or not parents.was_removed(self.scope, kind, short):
            yield Problem.of(parents.no_section(self.scope, key, kind, short), self.scope.origin(key))


def _ends_unopened(text: str) -> bool:
    return text.rstrip().endswith(")") and "(" not in text
