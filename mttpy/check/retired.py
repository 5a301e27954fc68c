"""Modules and keys of Perl MTT that mttpy does without. One that a plugin provides is never looked up here."""

from __future__ import annotations

import re

_AUTOTOOLS = "use `module = Autotools`, or `Shell`"
MODULES = {
    "lam_snapshot": "use `module = Download`",
    **dict.fromkeys(["lam", "mvapich2", "clustertools", "ftb"], _AUTOTOOLS),
    "analyze::hpmpi": "use `module = Analyze::MPICH` for any MPI that is installed already",
    "npb_ompi_tests": "use `module = Shell`",
    **dict.fromkeys(["skampi", "nbcbench", "fluent", "openfoam", "pamcrash"], "use `analyze_module = Regex`"),
    "hplgds": "use `analyze_module = HPL`",
    "mttlockserver": "delete the section: mttpy locks its scratch and cache itself",
    **dict.fromkeys(["parsabletextfile", "inifile", "mttgds", "mttmongodb"], "use `module = JSON` or `CSV`"),
    "irc": "use `module = Webhook`",
}

# Setting one of these earns a warning.
KEYS = {
    "scratch_url|dbase_url|submit_.*_to_gds": "use a JSON or Webhook reporter",
    "codecov_.*": "collect coverage in a [Step] section",
    "intel_env_module": "use `env_module`",
    "hpl_num_of_floating_point_ops_per_cycle": "the HPL analyzer reports GFLOP/s",
    "xml_dir": "use a JUnit reporter",
}

# These are accepted in silence: what they asked for is now always so, or they never did anything.
WITHOUT_EFFECT = {
    "save_stdout_on_(success|pass)|std(out|err)_save_lines": "all output is kept in logs",
    "merge_stdout_stderr": "outside tests, the two always share a log",
    "drain_timeout|docommand_sleep": "mttpy does not poll",
    "textwrap": "messages are not wrapped",
    "submit_group_results|(report|submit|submit_results)_after_(each_result|n_results)|reports_per_job": (
        "each result is journalled at once"
    ),
    "trim_save_(successful|failed)": "`keep_runs` and `keep_builds` say what is kept",
    "print_timestamp": "`timestamp` puts the time before each line",
    "product_install_dir": "Perl MTT ignored it too",
    "start_time|local_username|terminate_file_url": "reports no longer show it",
}


def advice(table: dict[str, str], key: str) -> str | None:
    for pattern, text in table.items():
        if re.fullmatch(pattern, key):
            return text
    return None
