"""Funclets of Perl MTT whose product or service is gone. Each says what to use."""

from __future__ import annotations

from mttpy.api import Funclet, funclet


def _retired(names: str, advice: str) -> Funclet:
    name, *aliases = names.split()
    return funclet(name, aliases=aliases, retired=advice)(lambda: None)


schedulers = _retired(
    "alps_job alps_max_procs alps_hosts loadleveler_job loadleveler_max_procs loadleveler_hosts",
    "use &env_max_procs() and &env_hosts(), with [MTT] hostfile or hostlist",
)
versions = _retired(
    "get_pathcc_version get_sun_cc_version get_absoft_version MPI::CrayMPI::get_version MPI::HPMPI::get_version "
    "MPI::ScaliMPI::get_version OS::Solaris::get_release SVK::get_mirrored_from_r_number",
    "write the version, or ask the program with &shell()",
)
maintenance = _retired(
    "MPI::ClusterTools::setup_shell_scripts_for_wrappers get_codecov Icc_codecov::get_codecov_result check_ib_errors "
    "InfiniBand::check_ipoib_connectivity SSH::refresh_known_hosts_file MPI::OMPI::remove_sessions_directory",
    "do it in a hook or a [Step] section",
)
traces = _retired("vampir_trace_files_exist", "look for the files with &find()")


@funclet()
def get_report_data(field: str) -> None:
    """Always empty: it served the retired GDS reporter."""
