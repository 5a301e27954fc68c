"""From a pymtt file to native sections. Every key keeps the line that the user wrote it on."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mttpy.api import (
    ConfigError,
    IniFile,
    OnMistake,
    Origin,
    Override,
    Translated,
    did_you_mean,
    read_ini_text,
)

from . import builds, commands, gets, logged, runs, settings
from .dialect import STAGES
from .draft import OUTPUT_KEYS, Translation
from .flags import HARASS_KEYS, LEFT_OUT_KEY, MERGE_KEY
from .reader import Raw, RawSection, read
from .values import Book, Options, literal

_STEPS = dict.fromkeys(commands.SCRIPTS, commands.step)
# By stage, what translates each plugin. `Default` and the stage's name is the one for a section without `plugin`.
_PLUGINS: dict[str, Mapping[str, Callable[[Translation, Options], None]]] = {
    "MTTDefaults": {"DefaultMTTDefaults": settings.defaults, "Watchdog": settings.watchdog, **_STEPS},
    "BIOS": _STEPS,
    "Firmware": _STEPS,
    "Provision": _STEPS,
    "Profile": {"DefaultProfile": settings.profile, **_STEPS},
    "MiddlewareGet": gets.PLUGINS,
    "MiddlewareBuild": builds.PLUGINS,
    "TestGet": gets.PLUGINS,
    "TestBuild": {**builds.PLUGINS, "DefaultTestBuild": builds.default},
    "LauncherDefaults": {**runs.DEFAULTS, **_STEPS},
    "TestRun": runs.PLUGINS,
    "Reporter": settings.REPORTERS,
}
# pymtt allows the keys of MTTDefaults in every section, and reads them only there.
_ONLY_IN_DEFAULTS = ("trial", "scratchdir", "platform", "organization", "executor", "restart_file")
# Older versions of pymtt allowed the last three.
_WITHOUT_EFFECT = (
    *("asis", "description", "time", *OUTPUT_KEYS),
    *("save_stdout_on_success", "save_stdout_on_pass", "report_after_n_results"),
)


def translate(file: IniFile) -> Translated:
    """An override may name a pymtt key, or else is left for the native sections.

    The mistakes in a get, build or run stay with its section, so that a run can keep going without it.
    """
    path, text, overrides, environ, report = file
    book = Book(_merged(text, path, overrides, report), overrides, environ)
    stages = sorted(_stages(book, report), key=lambda options: list(STAGES).index(options.title.stage))
    translation = Translation(stages, Origin(str(path)))
    book.logged = functools.partial(logged.look_up, translation)
    translation.mtt.set("scratch", literal(os.path.abspath("mttscratch")))
    left_out = {override.value for override in overrides if override.key == LEFT_OUT_KEY}
    stopped = False
    for options in stages:
        stopped |= "STOP" in options.title.marks and "SKIP" not in options.title.marks
        # A get or build that the command line leaves out is still translated, so that its last product is found.
        is_left_out = options.raw.title in left_out
        if stopped or "SKIP" in options.title.marks or (is_left_out and not STAGES[options.title.stage]):
            _skip(translation, options)
            continue
        try:
            _translate(translation, options)
            problems = options.unsupported()
        except ConfigError as error:
            problems = [error]
            translation.drafts.pop(options.title.native.lower(), None)
            if is_left_out:
                _skip(translation, options)
        if problems and not is_left_out:
            _fail(translation, options, problems, report)
    unused = [
        each for each in overrides if each not in book.used and each.key not in (MERGE_KEY, LEFT_OUT_KEY, *HARASS_KEYS)
    ]
    return Translated([draft.section() for draft in translation.drafts.values()], unused, translation.warnings)


def _merged(text: str, path: Path, overrides: Sequence[Override], report: OnMistake) -> list[RawSection]:
    """pymtt reads the files of one command line as one, and a later key beats an earlier."""
    more = [Path(override.value) for override in overrides if override.key == MERGE_KEY]
    merged: dict[str, RawSection] = {}
    harassment = {}
    for override in overrides:
        if key := HARASS_KEYS.get(override.key):
            harassment[key] = Raw(key, override.value, override.origin)
    if harassment:
        origin = Origin("--harass_trigger")
        harassment["plugin"] = Raw("plugin", "Harasser", origin)
        merged[""] = RawSection("LauncherDefaults:harasser from the command line", origin, harassment)
    for file, content in [(path, text), *((file, read_ini_text(file)) for file in more)]:
        for section in read(content, str(file), report):
            merged.setdefault(section.title, section).options.update(section.options)
    return list(merged.values())


def _stages(book: Book, report: OnMistake) -> list[Options]:
    """The sections that are steps. Others only hold values for `${...}`."""
    stages = []
    seen: dict[tuple[str, str], Options] = {}
    for options in book.sections.values():
        title = options.title
        head = options.raw.title.partition(":")[0].strip()
        if "SKIP" in title.marks:
            if title.stage:
                stages.append(options)
        elif title.stage and title.marks <= {"ASIS", "STOP"}:
            if (first := seen.setdefault(title.key, options)) is options:
                stages.append(options)
            else:
                report(ConfigError(f"{options} has the same name as {first} at {first.origin}", options.origin))
        elif title.stage or ":" in options.raw.title or "plugin" in options.raw.options:
            hint = "; a title may start with ASIS, SKIP or STOP" if title.stage else did_you_mean(head, STAGES)
            report(ConfigError(f"'{head[:60]}' is not a stage{hint}", options.origin))
    return stages


def _fail(translation: Translation, options: Options, problems: Sequence[ConfigError], report: OnMistake) -> None:
    if _is_step(options):
        translation.draft(options.title.native, options.origin).errors = problems
    else:  # defaults concern every section, and a run must not go unreported
        translation.skipped.add(options.title.key)
        for problem in problems:
            report(problem)


def _is_step(options: Options) -> bool:
    return STAGES[options.title.stage] not in ("", "Reporter")


def _skip(translation: Translation, options: Options) -> None:
    title = options.title
    if title.key not in translation.plugins:
        translation.skipped.add(title.key)
    if _is_step(options):
        translation.draft(f"SKIP {title.native}", options.origin)


def _translate(translation: Translation, options: Options) -> None:
    stage = options.title.stage
    named = options.get("plugin")
    plugins = {**_PLUGINS[stage], "Environ": settings.environ}
    plugin = named.text if named else f"Default{stage}"
    function = next((function for name, function in plugins.items() if name.lower() == plugin.lower()), None)
    if function is None:
        origin = options.require("plugin").origin
        hint = did_you_mean(plugin, plugins) or f"; {stage} has {', '.join(plugins)}"
        raise ConfigError(f"the plugin {plugin[:60]!r} is not supported{hint}", origin)
    options.accept("parent")
    translation.skipped.discard(options.title.key)
    function(translation, options)
    translation.plugins[options.title.key] = plugin.lower()
    if get := translation.gets.get(options.title.key):
        translation.built_by[get.key] = options.title
    logged.wait_for_logged(translation, options)
    for option in options.unasked(_ONLY_IN_DEFAULTS):
        translation.warnings.append(f"{option.origin}: {option.key} has an effect only in [MTTDefaults], as in pymtt")
    options.accept(*_ONLY_IN_DEFAULTS, *_WITHOUT_EFFECT)
