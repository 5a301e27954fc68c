"""Funclets that read the run: the test, how it ended, and its hosts."""

import pytest

from mttpy import api
from mttpy.api import Built, ConfigError, Exit, Host, Install, Share
from mttpy_plugins.schedulers.allocation import mtt_allocation

SLURM = {"SLURM_JOBID": "7", "SLURM_TASKS_PER_NODE": "2(x2),1", "SLURM_NODELIST": "z[09-10],a"}
SHARE = api.Test("t", placement=(Share("z10", (0, 1)),))


def test_the_test_and_its_build(ini):
    value = "&test_np() &test_argv() &test_executable_abspath() &test_executable_basename() &test_prefix_pretty()"
    context = {"test": api.Test("./d/t", "", 4, "-x"), "built": Built(ini.folder), "install": Install(ini.folder / "p")}
    assert ini.values(value, **context) == [f"4 -x {ini.folder}/d/t t {ini.folder}/p"]


def test_a_groups_key_beats_the_sections(ini):
    text = "[cfg]\nv = &test_alloc() &test_ini_param(k) &mpi_details(net)\n[run]\nalloc = 1\ng:alloc = 2\nk = 3\n"
    scope = ini.scope(text + "g:mpi_details:net = ib\n", test=api.Test("t", "g:")).replace(section="run")
    assert scope.get("v") == "2 3 ib"


@pytest.mark.parametrize(("ended", "expected"), [(Exit(3), "1 3 0 0"), (Exit(None, 11), "0 0 1 11")])
def test_how_it_ended(ini, ended, expected):
    value = "&test_wifexited() &test_exit_status() &cmd_wifsignaled() &cmd_wtermsig()"
    assert ini.values(value, exit=ended) == [expected]


def test_a_script_in_a_rule_does_not_hide_the_tests_own_status(ini):
    value = "&executable(cfg, script)&cmd_wexitstatus() &test_wexitstatus()"
    assert ini.values(value, "script = exit 0", exit=Exit(3)) == ["0 3"]


def test_output_comes_from_the_log(ini):
    log = ini.write("t.log", "said &null()")
    ini.write("t.err", "complained")
    assert ini.values("&cmd_stdout() &cmd_stderr()", exit=Exit(0), log=log) == ["said &null() complained"]


def test_a_test_with_a_share_sees_only_that(ini):
    assert ini.values("&env_hosts() &env_hosts(3) &env_max_procs()", env=SLURM, test=SHARE) == ["z10,z10 z10:2 5"]
    assert ini.values("&hostlist()", "[MTT]\nhostlist = z09:2 z10:2", test=SHARE) == ["z10,z10"]
    ini.write("hosts", "z09 slots=2\nz10 slots=2\n")
    assert ini.values("&stringify(&cat(&hostfile()))", "[MTT]\nhostfile = hosts", test=SHARE) == ["z10z10"]


@pytest.mark.parametrize(
    ("env", "settings", "kind", "hosts"),
    [
        (SLURM, "max_np = 1", "SLURM", [("z09", 2), ("z10", 2), ("a", 1)]),
        ({"PBS_JOBID": "1", "PBS_ENVIRONMENT": "x", "PBS_NODEFILE": "nodes"}, "", "TM", [("b", 2), ("a", 1)]),
        ({"JOB_ID": "1", "PE_HOSTFILE": "nodes"}, "", "SGE", [("b", 6), ("a", 1)]),
        ({"LSB_JOBID": "1", "LSB_DJOB_HOSTFILE": "nodes"}, "", "LSF", [("b", 2), ("a", 1)]),
        ({}, "hostfile = file", "hostfile", [("n", 4), ("m", 2)]),
        ({}, "hostlist = b:2, a b", "hostlist", [("b", 3), ("a", 1)]),
    ],
)
def test_allocation(ini, env, settings, kind, hosts):
    ini.write("nodes", "b 4\na\nb 2\n")
    ini.write("file", "\ufeff# rack\r\nn slots=4 # slots=9\r\nm:2\r\n")
    allocation = mtt_allocation(ini.scope(f"[MTT]\n{settings}\n", env=env))
    assert (allocation.kind, allocation.hosts) == (kind, tuple(Host(*host) for host in hosts))


def test_no_source_is_no_allocation(ini):
    assert mtt_allocation(ini.scope("[MTT]\n")) is None


def test_a_stray_job_id_variable_does_not_hide_the_hostlist(ini):
    allocation = mtt_allocation(ini.scope("[MTT]\nhostlist = a:2\n", env={"JOB_ID": "ci-17"}))
    assert allocation.hosts == (Host("a", 2),)


@pytest.mark.parametrize(("value", "warns"), [("ofd", True), ("OFED", True), ("ompi5", False), ("scm", False)])
def test_a_switch_warns_once_of_a_likely_slip(ini, value, warns):
    scope = ini.scope(f"[cfg]\nv = &mtt_switch({value}, ofed, 1, ompi4, 2, default, 3)\n")
    assert [scope.get("v"), scope.get("v")] == ["3", "3"]
    assert [warning.endswith("did you mean 'ofed'?") for warning in ini.warnings] == [True] * warns


def test_a_retired_funclet_says_what_to_use(ini):
    with pytest.raises(ConfigError, match=r"&loadleveler_hosts\(\) is retired; use &env_max_procs"):
        ini.values("&loadleveler_hosts()")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("&eq(@empty@, 1) &eq(@empty@, '')", ["0 1"]),
        ("&enumerate_join(&getenv(UNSET), a)", ["a"]),
        ("&regexp(a1, '^[[:alpha:]](?<n>\\d)\\z')", ["1"]),
        ("&step(0.1, 0.3, 0.1)", ["0.1", "0.2", "0.3"]),
        ("&next_pwr(125, 5)", ["125"]),
        ("&create_hostlist('r[1-2]n[1,3]', 1)", ["r1n1:1 r1n3:1 r2n1:1 r2n3:1"]),
        ("&enumerate(x, eq, ompi-4.1.6, --flag, 'a'x2)", ["x", "eq", "ompi-4.1.6", "--flag", "aa"]),
    ],
)
def test_corners(ini, value, expected):
    assert ini.values(value) == expected
