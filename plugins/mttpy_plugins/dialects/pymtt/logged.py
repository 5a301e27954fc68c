"""`${LOG:Stage_name.field}`: what pymtt has logged of an earlier section."""

from __future__ import annotations

import re

from mttpy.api import ConfigError, Origin, did_you_mean

from .draft import MODULE_KEYS, Translation
from .values import Options, called

_CALL = re.compile(r'&logged\("([^"]*)", "(\w+)')
_VERDICTS = ("status", "result")
_FIELDS = "status, result, location, hash, stdout, stdout.N, section, parameters.KEY and options.KEY"


def look_up(translation: Translation, reference: str, origin: Origin) -> str:
    """The text, which stands for a call if only the run can tell it."""
    options, field = _section_and_field(translation, reference, origin)
    title = options.title
    group, _, key = field.partition(".")
    if field == "section":
        return f"{title.stage}:{options.raw.title.partition(':')[2]}".removesuffix(":")
    if field == "options.scratchdir":
        return called("&scratch_root()")
    if group in ("parameters", "options") or field in ("parent", "middleware"):
        return _setting(translation, options, key or field, origin, with_inherited=group == "options")
    if field == "location":
        return called(translation.location(title, origin))
    if field == "status" and not translation.native_name(title):  # it only sets defaults
        return "0"
    plugin = translation.plugins[title.key]
    has_output = plugin == "shell" and title.stage == "TestRun"
    is_known = (
        (field in _VERDICTS and translation.native_name(title))
        or (field == "hash" and plugin == "git")
        or (has_output and re.fullmatch(r"stdout(\.(\d{1,9}|length|size))?", field))
    )
    if not is_known:
        raise ConfigError(f"${{LOG:...}}: mttpy has no '{field[:60]}' for {options}; it knows {_FIELDS}", origin)
    if group == "stdout":
        translation.draft(title.native, options.origin).set("capture", "stdout")
    return called(f'&logged("{translation.native_name(title)}", "{field}")')


def wait_for_logged(translation: Translation, options: Options) -> None:
    """Make a section need those whose log it reads."""
    draft = translation.drafts.get(options.title.native.lower())
    if draft is None:
        return
    entries = list(draft.entries.values())
    for name in draft.lines("mpi_details"):
        entries += translation.drafts[f"MPI Details: {name}".lower()].entries.values()
    calls = [call for entry in entries for call in _CALL.findall(entry.text)]
    if calls and options.title.stage == "Reporter":
        raise ConfigError(f"{options}: a reporter cannot read another section's log or folder", options.origin)
    required = draft.lines("needs")
    awaited = list(dict.fromkeys(section for section, _ in calls if section not in required))
    for section in awaited:
        draft.add("needs", section)
    is_command = options.title.stage == "TestRun" and translation.plugins[options.title.key] == "shell"
    if is_command and any(field in _VERDICTS and section in awaited for section, field in calls):
        # It is there to react to a failure, but its own parents must still have passed.
        draft.set("when", "always")
        conditions = [f'[{each}] to pass: &logged("{each}", "result")' for each in required]
        draft.set("requires", "\n".join([*conditions, *draft.lines("requires")]))


def _section_and_field(translation: Translation, reference: str, origin: Origin) -> tuple[Options, str]:
    """A section's name may hold dots too."""
    earlier = {_log_name(each): each for each in translation.translated()}
    for name in sorted(earlier, key=len, reverse=True):
        if reference.startswith(f"{name}."):
            return earlier[name], reference.removeprefix(f"{name}.")
    name = reference.partition(".")[0]
    hint = did_you_mean(name, earlier) or "; write ${LOG:Stage_name.field}"
    raise ConfigError(f"${{LOG:{reference[:80]}}} names no field of a section that runs before this one{hint}", origin)


def _log_name(options: Options) -> str:
    return options.raw.title.removeprefix("ASIS").strip().replace(":", "_")


def _setting(translation: Translation, options: Options, key: str, origin: Origin, with_inherited: bool) -> str:
    """Its `options` list the modules of its middleware and, for a launcher, of its build, before its own."""
    givers = [options]
    if with_inherited and key in MODULE_KEYS:
        parent = translation.parent(options)
        if options.title.stage == "TestRun" and parent and (build := translation.section(parent)):
            givers.insert(0, build)
        middleware = map(translation.section, translation.links(givers[0], "middleware"))
        givers[:0] = filter(None, middleware)
    values = [value.text for each in givers if (value := each.get(key.lower()))]
    if not values:
        raise ConfigError(f"${{LOG:...}}: {options} does not set '{key[:60]}'", origin)
    return " ".join(values)
