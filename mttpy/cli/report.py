"""Write reports of the latest run from its journal, or send what could not be sent. With no format, write HTML."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from mttpy.analysis.lookup import history_of
from mttpy.analysis.report import RunReport
from mttpy.api import OUTBOX, STDOUT, ConfigError, MttError, locked, write_atomically
from mttpy.extensions.plugin_hooks import PluginHooks
from mttpy.plan.options import Options
from mttpy.process.secrets import MASK
from mttpy.run.listener import WarningsTo
from mttpy.standalone import standalone
from mttpy.store.journal import read_run
from mttpy.store.scratch import find_run

from .arguments import add_scratch
from .terminal import Terminal

_MODULES = {"html": "HTMLReport", "junit": "JUnit", "json": "JSON", "csv": "CSV", "markdown": "Markdown"}
_REPORTER_FAILED = 3


def configure(parser: argparse.ArgumentParser) -> None:
    add_scratch(parser)
    add = parser.add_argument
    add("--run", metavar="ID", help="an earlier run")
    for name, module in _MODULES.items():
        add(f"--{name}", type=Path, metavar="FILE", help=f"write {module.removesuffix('Report')}; - is stdout")
    add("--resend", action="store_true", help="send the mail, posts and submissions that failed")
    add("-f", "--file", metavar="INI", help="with --resend: read the reporters' keys here, not from the run's INI")
    add("overrides", nargs="*", metavar="key=value", help="with --resend: set a key, such as smtp_host")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    if (args.file or args.overrides) and not args.resend:
        raise ConfigError("-f and key=value go with --resend; name the scratch folder with -s")
    targets = {module: getattr(args, name) for name, module in _MODULES.items() if getattr(args, name)}
    done = []
    if targets or not args.resend:
        done += _write(args, targets or {"HTMLReport": args.scratch / "report.html"}, terminal)
    if args.resend:
        done += _resend(args, terminal)
    return 0 if all(done) else _REPORTER_FAILED


def _write(args: argparse.Namespace, targets: dict[str, Path], terminal: Terminal) -> list[bool]:
    run = read_run(find_run(args.scratch, args.run))
    report = RunReport(run, history_of(args.scratch, run.info), PluginHooks(args.registry).launchers())
    text = "".join(f"[Reporter: {module}]\nmodule = {module}\n" for module in targets)
    done = []
    with standalone("report.ini", Options(scratch=args.scratch), text=text) as reporters:
        for module, path in targets.items():
            report.target = path if path == STDOUT else path.absolute()
            try:
                reporters.call("mtt_report", f"Reporter: {module}", report=report)
            except MttError as error:
                terminal.error(str(error))
                done.append(False)
                continue
            if STDOUT not in targets.values():
                terminal.print(f"Report: {report.target}")
    return done


def _resend(args: argparse.Namespace, terminal: Terminal) -> list[bool]:
    def busy(holder: str) -> None:
        raise MttError(f"{holder} is resending already")

    outbox = args.scratch / OUTBOX
    if not any(outbox.glob("[!.]*.json")):
        find_run(args.scratch)  # a mistyped folder must not look like success
        terminal.print("Nothing is waiting to be sent.")
        return []
    with locked(outbox / ".lock", busy):
        return [_resend_one(path, args, terminal) for path in sorted(outbox.glob("[!.]*.json"))]


def _resend_one(path: Path, args: argparse.Namespace, terminal: Terminal) -> bool:
    try:
        saved = json.loads(path.read_bytes())
        ini = Path(args.file or saved["ini"]).absolute()
        section = saved["section"]
        payload = saved["payload"]
        # An override that held a secret was saved masked, so it must be given again.
        overrides = [*(text for text in saved["overrides"] if MASK not in text), *args.overrides]
    except (ValueError, LookupError, TypeError) as error:
        terminal.error(f"{path} is not a saved report ({error})")
        return False
    try:
        with standalone(ini, Options(overrides, args.scratch), WarningsTo(terminal.warning)) as reporters:
            reporters.call("mtt_resend", section, payload=payload)
    except MttError as error:
        write_atomically(path, json.dumps(saved), mode=0o600)  # less any part that did go
        terminal.error(f"[{section}] {error}; it stays in {path}")
        return False
    path.unlink()
    terminal.print(f"Sent: [{section}] of run {saved.get('run')}")
    return True
