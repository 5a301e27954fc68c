"""MTTDefaults, Profile, Environ and Reporter sections."""

from __future__ import annotations

from mttpy.api import ConfigError

from .draft import OUTPUT_KEYS, Draft, Translation
from .gets import path
from .values import Options

_PROFILE_KEYS = ("kernelname", "kernelrelease", "kernelversion", "machinename", "processortype", "nodename")


def defaults(translation: Translation, options: Options) -> None:
    mtt = translation.mtt
    restart = path(options, "restart_file")
    if restart:
        translation.restarts = True
    mtt.set("restart_file", restart)
    options.accept("scratch", "organization", "time", "submit_group_results", "force", *OUTPUT_KEYS)
    mtt.set("logfile", path(options, "logfile"))
    mtt.set("scratch", path(options, "scratchdir") or path(options, "scratch"))
    mtt.copy(options, description="description")
    mtt.enable("trial", options.switch("trial"))
    translation.platform = options.get("platform") or translation.platform
    executor = options.get("executor")
    if executor and executor.text.lower() != "sequential":
        problem = f"the executor '{executor.text}' is not supported; a native file has `matrix` for combinations"
        raise ConfigError(problem, executor.origin)


def profile(translation: Translation, options: Options) -> None:
    """mttpy records the host's facts in any case."""
    options.accept(*_PROFILE_KEYS)


def environ(translation: Translation, options: Options) -> None:
    variables = {}
    for option in options.raw.options.values():
        if option.key.lower() not in ("plugin", "parent", "run_if"):
            value = variables[option.key] = options.exactly(option)
            if "\n" in value.text or len(option.key.split()) > 1:
                raise ConfigError("a variable's name must be one word, and its value one line", value.origin)
            line = value._replace(native=f"{option.key} {value.native}")
            if options.title.stage in ("MTTDefaults", "Profile"):
                translation.mtt.add("setenv", line)
            else:
                translation.exported.append(line)
    options.export(variables)


def watchdog(translation: Translation, options: Options) -> None:
    translation.mtt.set("deadline", options.require("timeout"))


def log_debugger(translation: Translation, options: Options) -> None:
    translation.warnings.append(f"{options.origin}: LogInterpolationDebug has no effect")


def _reporter(translation: Translation, options: Options, module: str) -> Draft:
    draft = translation.draft(options.title.native, options.origin)
    draft.set("module", module)
    if options.has("run_if"):
        draft.set("skip_section", f"&eq({translation.run_if(options)}, 0)")
    return draft


def text_file(translation: Translation, options: Options) -> None:
    draft = _reporter(translation, options, "TextFile")
    keys = ("filename", "summary_footer", "detail_header", "detail_footer", "textwrap")
    draft.copy(options, **{f"textfile_{key}": key for key in keys})


def junit(translation: Translation, options: Options) -> None:
    draft = _reporter(translation, options, "JUnit")
    draft.copy(options, file="filename")
    options.accept("textwrap")


def database(translation: Translation, options: Options) -> None:
    draft = _reporter(translation, options, "MTTStorage")
    draft.set("mttstorage_url", options.require("url"))
    draft.copy(options, **{f"mttstorage_{key}": key for key in ("username", "password", "hostname", "platform")})
    draft.set("mttstorage_platform", translation.platform)
    draft.set("mttstorage_password_file", path(options, "pwfile"))
    draft.enable("mttstorage_dry_run", options.switch("dryrun"))
    options.accept("realm", "email", "debug_filename", "keep_debug_files", "debug_server", "debug_screen")


REPORTERS = {"TextFile": text_file, "JunitXML": junit, "IUDatabase": database, "LogInterpolationDebug": log_debugger}
