"""Why a result is not a pass. Programs decide by this; a result's `reason` is for people."""

from typing import Literal

ResultCause = Literal[
    "",
    "exit_status",  # or its `pass` rule
    "signal",
    "time_limit",
    "output",  # an analyzer read it in the log
    "sanitizer",  # a sanitizer or valgrind reported a fault
    "subtests",
    "performance",  # its figures are worse than its reference or its history
    "plugin",  # a module, feature or service said that it failed
    "config",  # a mistake in the INI
    "cannot_run",  # it could not be started or judged
    "launch_refused",  # its launcher did not start the ranks
    "wrong_mpi",  # its program is linked to another MPI than the one under test
    "no_tests",  # the run tested nothing
    "not_applicable",  # the test or its module skipped it
    "not_wanted",  # by `when`, `requires` or `skip_section`
    "dependency",  # something that it needs did not pass, or is not there
    "already_run",  # with --only-new
    "maxfail",
    "stopped",
]
