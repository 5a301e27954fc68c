"""A pass needs ranks that started, with the MPI under test."""

import os
import shutil
import subprocess

import pytest

from plugins.launch.ranks import AS_ROOT, LOOPBACK, mpi_prefix

PROGRAM = """
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1 && argv[1][0] == 'a') MPI_Abort(MPI_COMM_WORLD, 127);
    MPI_Finalize();
    return argc > 1 ? atoi(argv[1]) : 0;
}
"""
MPIS = ["system", "ompi5", "mpich"]


@pytest.fixture
def build(mtt, require):
    """`build(mpi)` makes ./t, and gives that MPI's prefix."""
    ssh = mtt.write("bin/ssh", "#!/bin/sh\necho no such host >&2\nexit 255\n")
    mtt.env |= AS_ROOT | LOOPBACK | {"OMPI_MCA_plm_rsh_agent": str(ssh), "PRTE_MCA_plm_ssh_agent": str(ssh)}
    mtt.env |= {"HYDRA_LAUNCHER": "ssh", "HYDRA_LAUNCHER_EXEC": str(ssh)}

    def build(mpi, *options):
        prefix = mpi_prefix(mpi, require) or "/usr"
        source = mtt.write("t.c", PROGRAM)
        env = os.environ | {"OMPI_CC": "gcc", "MPICH_CC": "gcc"}
        subprocess.run([f"{prefix}/bin/mpicc", source, "-o", mtt.folder / "t", *options], env=env, check=True)
        return prefix

    return build


def ini(prefix, details, run="simple_a:tests = ./t"):
    return f"""
[MPI get: m]
module = AlreadyInstalled
alreadyinstalled_dir = {prefix}
[MPI install: m]
module = Analyze::OMPI
mpi_get = m
[MPI Details: m]
{details}
[Test get: t]
module = Noop
[Test build: t]
module = Noop
test_get = t
[Test run: t]
test_build = t
np = 1
{run}
"""


def verdicts(ran):
    return [(test.status, test.cause) for test in ran.tests]


REFUSED = ("error", "launch_refused")


@pytest.mark.parametrize("mpi", MPIS)
def test_a_refusal_is_an_error_and_a_failure_is_not(mtt, build, mpi):
    prefix = build(mpi)
    wrong = ["--bogus", "--bind-to bogus", "-host nope.invalid", "-hostfile nope", "./nope"]
    if mpi != "mpich":
        wrong.append("-n 9999 true :")
    options = ", ".join(f'"{each}"' for each in wrong)
    run = f"simple_a:tests = {mtt.folder}/t\npass = &ne(&test_wexitstatus(), 0)\n"
    ran = mtt.run(ini(prefix, f"exec = mpirun &enumerate({options}) -n 1 &test_executable()", run))
    assert verdicts(ran) == [REFUSED] * len(wrong), ran.out
    ran = mtt.run(ini(prefix, "module = Mpirun", run + "argv = &enumerate(abort, 3, 77)"))
    assert [test.status for test in ran.tests] == ["pass", "pass", "skip"], ran.out


@pytest.mark.parametrize(
    ("details", "rule"),
    [
        ("module = Oshrun\noptions = --bogus", "xfail = known"),
        ("module = Mpirun\noptions = --bogus", "skipped = 1\nmerge_stdout_stderr = 0"),
        ("exec = mpirun -n 9999 &test_executable() || true", "timestamp = yes"),
        ("exec = /gone/mpirun &test_executable() | cat", "xfail = known"),
    ],
)
def test_no_rule_forgives_a_refusal(mtt, build, details, rule):
    ran = mtt.run(ini(build("system"), details, f"simple_a:tests = {mtt.folder}/t\n{rule}"))
    assert (ran.status, verdicts(ran)) == (1, [REFUSED])


MUST_FAIL = "pass = &and(&test_wifexited(), &ne(&test_wexitstatus(), 0))"


@pytest.mark.parametrize(
    ("launch", "rule"),
    [
        ("mpirun -q -n 9999 PROGRAM", MUST_FAIL),
        ("mpirun --cpu-set 9999 -n 1 PROGRAM", "xfail = known"),
        ("mpirun -n 1 env A=1 valgrnd PROGRAM", "skipped = 1"),
        ("<<EOT\nexport N=9999\nmpirun -n $N \\\n PROGRAM >out 2>&1\nEOT", MUST_FAIL),
    ],
)
def test_a_refusal_without_known_words(mtt, build, launch, rule):
    details = "exec = " + launch.replace("PROGRAM", "&test_executable()")
    assert verdicts(mtt.run(ini(build("system"), details, f"simple_a:tests = {mtt.folder}/t\n{rule}"))) == [REFUSED]


def test_a_trial_is_made_once_and_repeats_only_the_launch(mtt, build):
    mtt.write("check", f'#!/bin/sh\necho >>{mtt.folder}/starts\n"$@" >/dev/null\nexit 3\n')
    details = f"exec = mpirun -n 1 {mtt.folder}/check &test_executable() &test_argv() | wc -l >>{mtt.folder}/ends"
    run = f"simple_a:tests = {mtt.folder}/t\nargv = &enumerate(3, 4)\n{MUST_FAIL}"
    assert verdicts(mtt.run(ini(build("system"), details, run))) == [("pass", "")] * 2
    assert [(mtt.folder / name).read_text().count("\n") for name in ("starts", "ends")] == [3, 2]


@pytest.mark.parametrize(
    "before", ["mpirun -n 9999 &test_executable() ||", "echo 'a: error while loading shared libraries: b'\n"]
)
def test_the_refusal_of_another_command_does_not_count(mtt, build, before):
    details = f"exec = <<EOT\n{before} mpirun -n 1 &test_executable()\nEOT"
    assert verdicts(mtt.run(ini(build("system"), details, f"simple_a:tests = {mtt.folder}/t"))) == [("pass", "")]


@pytest.mark.parametrize(("tested", "cause"), [("mpich", "wrong_mpi"), ("system", "")])
def test_every_road_to_a_program_is_checked(mtt, build, require, tested, cause):
    here = mtt.folder
    build("system", "-shared", "-fPIC", "-Dmain=go")
    (here / "t").rename(here / "libgo.so")
    source = mtt.write("go.c", "int go(int, char **); int main(int c, char **v) { return go(c, v); }")
    subprocess.run(["gcc", source, here / "libgo.so", "-o", here / "indirect"], check=True)
    build("system")
    mtt.write("wrapped", f"#! /bin/sh\n# Generated by libtool (GNU libtool)\nexec {here}/.libs/wrapped\n")
    mtt.write("by_hand", '#!/bin/sh\nulimit -c 0\nexec "$(dirname "$0")/t" "$@"\n')
    (here / ".libs").mkdir()
    shutil.copy(here / "t", here / ".libs/wrapped")
    details = """exec = <<EOT
export LD_LIBRARY_PATH=/opt/extra/lib:$LD_LIBRARY_PATH
mpirun -n 1 &test_executable()
EOT"""
    run = f"""simple_a:tests = {here}/t {here}/indirect {here}/wrapped {here}/by_hand
[MPI Details: fixed]
exec = mpirun -n 1 {here}/t
[Test run: noop]
test_build = t
mpi_details = fixed
specify_module = Noop
[Step: s]
needs = MPI install: m
command = mpirun -n 1 {here}/t
"""
    ran = mtt.run(ini(mpi_prefix(tested, require) or "/usr", details, f"mpi_details = m\n{run}"))
    assert [each.cause for each in ran.results if each.phase in ("test_run", "step")] == [cause] * 6, ran.out


@pytest.mark.parametrize(("built", "tested"), [("system", "mpich"), ("mpich", "system"), ("ompi5", "system")])
def test_a_program_of_another_mpi_names_both(mtt, build, require, built, tested):
    build(built)
    prefix = mpi_prefix(tested, require) or "/usr"
    run = f"simple_a:tests = {mtt.folder}/t\nxfail = known"
    (test,) = mtt.run(ini(prefix, "module = Mpirun", run)).tests
    assert (test.status, test.cause) == ("error", "wrong_mpi")
    assert "libmpi.so" in test.reason and test.reason.endswith(prefix)
    without_install = f"[MPI Details: m]\nexec = {prefix}/bin/mpirun -n 1 ./t\n[Test run: t]\n{run}"
    assert verdicts(mtt.run(without_install)) == [("error", "wrong_mpi")]


def test_a_launch_in_a_branch_may_be_for_another_mpi(mtt, build, require):
    build("system")
    details = f"exec = <<EOT\nif false; then mpirun {mtt.folder}/t\nelse mpirun -n 1 &test_executable(); fi\nEOT"
    ran = mtt.run(ini(mpi_prefix("mpich", require), details, "simple_a:tests = /bin/true"))
    assert verdicts(ran) == [("pass", "")], ran.out


def test_the_launcher_of_another_mpi(mtt, build, require):
    details = f"exec = {mpi_prefix('mpich', require)}/bin/mpiexec -n 2 &test_executable()"
    (test,) = mtt.run(ini(build("system"), details, f"simple_a:tests = {mtt.folder}/t")).tests
    assert test.cause == "wrong_mpi"
    assert "Open MPI" in test.reason and "MPICH" in test.reason


def test_libraries_are_listed_once_and_a_linked_prefix_is_the_same(mtt, build):
    (mtt.folder / "link").symlink_to(build("ompi5"))
    mtt.write("bin/ldd", f'#!/bin/sh\necho "$1" >>{mtt.folder}/asked\nexec {shutil.which("ldd")} "$@"\n')
    mtt.write("script", "#!/bin/sh\n# libmpi.so\n")
    run = f"simple_a:tests = {mtt.folder}/t {mtt.folder}/script /bin/true\nargv = &enumerate(0, 00)"
    run += f"\nprepend_path = PATH {mtt.folder}/bin"
    assert verdicts(mtt.run(ini(mtt.folder / "link", "module = Mpirun", run))) == [("pass", "")] * 6
    assert (mtt.folder / "asked").read_text() == f"{mtt.folder}/t\n/bin/true\n"


@pytest.mark.parametrize("text", [None, "# none today\n"])
def test_a_missing_or_empty_hostfile(mtt, text):
    if text:
        mtt.write("hosts", text)
    ran = mtt.run(f"[MTT]\nhostfile = {mtt.folder}/hosts\n[Step: s]\ncommand = true\n")
    assert ran.status != 0
    assert "test.ini:2: hostfile: " in ran.out + ran.err


@pytest.mark.parametrize("mpi", MPIS)
def test_an_mpi_that_cannot_start_passes_no_test_that_must_fail(mtt, build, mpi):
    run = f"simple_a:tests = {mtt.folder}/t\nargv = 3\npass = &ne(&test_wexitstatus(), 0)"
    text = ini(build(mpi), "module = Mpirun", run)
    assert verdicts(mtt.run(text)) == [("pass", "")]
    broken = {"OMPI_MCA_pml": "nothing", "FI_PROVIDER": "nothing", "UCX_TLS": "nothing"}
    assert verdicts(mtt.run(text, env=broken)) == [REFUSED]


def test_a_variant_of_a_modules_key(mtt, build):
    details = "module = Mpirun\nmca = btl=self\nmca:other = btl=self,tcp"
    (test,) = mtt.run(ini(build("system"), details, f"simple_a:tests = {mtt.folder}/t\nmpi_details_exec = other")).tests
    assert (test.status, "self,tcp" in test.command) == ("pass", True)


@pytest.mark.parametrize(
    ("script", "launcher"),
    [
        ("mpirun -np 2 ./t", "exec = &test_executable()"),
        ('if test -n "$DEBUG"; then exec gdb ./t; else exec ./t; fi', "module = Mpirun"),
    ],
)
def test_another_mpis_program_is_seen_behind_a_driver_or_a_branch(mtt, build, script, launcher):
    prefix = build("mpich")
    build("system")
    mtt.write("driver", f"#!/bin/sh\n{script}\n".replace("./t", f"{mtt.folder}/t"))
    assert mtt.run(ini(prefix, launcher, f"simple_a:tests = {mtt.folder}/driver")).result("driver").cause == "wrong_mpi"


@pytest.mark.parametrize("script", ["cd {}; mpirun -np 2 ./t", "for t in {}/t; do mpirun -np 2 $t; done"])
def test_and_in_a_step_that_enters_a_folder_or_loops(mtt, build, script):
    prefix = build("mpich")
    build("system")
    step = f"[Step: s]\nneeds = MPI install: m\ncommand = {script.format(mtt.folder)}\n"
    assert mtt.run(ini(prefix, "module = Mpirun") + step).result("s").cause == "wrong_mpi"


def test_a_silent_refusal_is_seen_after_a_hostfile_was_written(mtt, build):
    script = "exec = <<X\nmkdir -p out\nhostname >hosts\nmpirun --nope -np 2 &test_executable() >out/log 2>&1\nX"
    ran = mtt.run(ini(build("system"), script, f"simple_a:tests = {mtt.folder}/t\npass = &ne(&test_wexitstatus(), 0)"))
    assert ran.tests[0].cause == "launch_refused"


def test_a_program_in_the_callers_folder_does_not_stand_for_the_builds(mtt, build):
    ran = mtt.run(ini(build("system"), "module = Mpirun", f"simple_a:tests = ./t\n{MUST_FAIL}"))
    assert ran.tests[0].reason.startswith("./t does not exist in ")


@pytest.mark.parametrize("mpi", MPIS)
def test_a_launcher_that_only_prints_its_usage_has_refused(mtt, build, mpi):
    details = "exec = mpirun -np 2 -h localhost &test_executable()"
    assert verdicts(mtt.run(ini(build(mpi), details, f"simple_a:tests = {mtt.folder}/t"))) == [REFUSED]
