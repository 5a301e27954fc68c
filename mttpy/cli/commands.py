"""mttpy's own commands, registered as any plugin's are."""

from __future__ import annotations

from mttpy.api import Subcommand, hookimpl

_SUMMARIES = {
    "run": "fetch, build and test (the default)",
    "check": "list an INI's mistakes without running it",
    "plan": "show what a run would do",
    "explain": "show where a value comes from",
    "submit": "run as a batch job",
    "results": "list a run's results",
    "triage": "group failures by cause",
    "compare": "show what changed between two runs",
    "history": "show one test over time",
    "report": "write or resend reports",
    "repro": "write a script that repeats one test",
    "bisect": "find the commit that broke a test",
    "baseline": "write a run's failures as a baseline file",
    "clean": "delete old runs and builds",
    "doctor": "show what this host has and lacks",
    "convert": "turn a file of another dialect into a native one",
    "plugins": "list the installed plugins",
    "help": "describe a module, funclet or key",
    "completion": "print the shell's completion script",
}


@hookimpl(trylast=True)
def mtt_subcommands() -> list[Subcommand]:
    return [Subcommand.from_module(name, summary, f"mttpy.cli.{name}") for name, summary in _SUMMARIES.items()]
