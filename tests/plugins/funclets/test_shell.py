"""Which commands are asked once, which each time, and which never in a dry run."""

import pytest

from mttpy.api import ConfigError
from mttpy_plugins.funclets.queries import stable_program

ENV = {"SLURM_JOB_ID": "7", "NAME": "evil", "WORDS": "a b"}


@pytest.mark.parametrize(
    "command",
    [
        "hostname -s",
        "uname -r | cut -d. -f1",
        "rpm -q  openmpi --queryformat='%{prefixes}' 2>/dev/null",
        "/opt/x/bin/ompi_info -V | awk '/Open MPI/ {print $3}'",
        "squeue -h -j $SLURM_JOB_ID -o %P",
        'squeue -o "%N %D" --noheader --jobs=${SLURM_JOB_ID}',
        "ofed_info -s 2>&1 | head -n 1 | sed -e 's/:$//' | tr -d ' '",
        "gcc --version | grep -o '[0-9.]*' | head -1",
    ],
)
def test_stable(command):
    assert stable_program(command, ENV)


@pytest.mark.parametrize(
    "command",
    [
        "date",
        "hostname new",
        "hostname $NAME",
        "hostname; touch x",
        "hostname\ntouch x",
        "hostname > x",
        "hostname || touch x",
        "hostname | tee x",
        "hostname | sort -o x",
        "hostname | grep x counter",
        "hostname | grep $WORDS",
        "hostname | head counter",
        "hostname | sed 's/a/b/w x'",
        "hostname | sed 's/a/date/e'",
        "hostname | awk '{system(\"date\")}'",
        "hostname | awk '{print > \"x\"}'",
        "hostname | awk '{print rand()}'",
        "echo $RANDOM",
        "echo $$",
        "echo *",
        'echo "$(date)"',
        "echo `date`",
        "X=1 hostname",
        "squeue -h -j $SLURM_JOB_ID -o %L",
        "squeue -h -j 8 -o %N",
        "squeue -h -o %P",
        "rpm -e openmpi",
        "rpm -q --pipe sh x",
        "rpm -q '%(touch x)'",
        "dpkg-query --help -i",
        "cat counter",
        "gcc x.c",
        "",
    ],
)
def test_not_stable(command):
    assert stable_program(command, ENV) is None


COUNTER = "#!/bin/sh\necho >> ${0%/*}/count; wc -l < ${0%/*}/count\n"


def test_a_query_runs_once_and_another_command_each_time(ini):
    query, other = (ini.write(f"{name}/{name}", COUNTER, executable=True) for name in ("ompi_info", "other"))
    scope = ini.scope(f"[cfg]\nquery = &shell('{query} -V')\nother = &shell('{other}')\n")
    assert [scope.variants("query")[0] for _ in range(2)] == [("1", (), False)] * 2
    assert [scope.variants("other")[0] for _ in range(2)] == [("1", (), True), ("2", (), True)]


def test_a_query_is_asked_again_once_its_program_is_built(ini):
    scope = ini.scope(f"[cfg]\nv = &shell('{ini.scratch}/bin/ompi_info -V')\n")
    assert scope.get("v") == ""
    ini.write("bin/ompi_info", "#!/bin/sh\necho 5.0\n", executable=True)
    assert scope.get("v") == "5.0"


def test_a_dry_run_changes_nothing(ini):
    kept = ini.write("kept", "a")
    value = (
        "&shell('echo asked') &shell('touch x') &create_file(x)&search_and_replace(a, b, kept) "
        "&perl('open F, \">x\"') &executable(cfg, script) &basename(&temp_filename())"
    )
    expected = 'asked $(touch x) 1 $(perl: open F, ">x") $([cfg] script) XXXXXXXX'
    assert ini.values(value, "script = touch x", dry=True) == [expected]
    assert (list(ini.scratch.iterdir()), kept.read_text()) == ([kept], "a")


def test_a_command_that_hangs_is_an_error_that_names_the_limit(ini):
    with pytest.raises(ConfigError, match=r"case.ini:2: .*`sleep 60` timed out.*shell_timeout"):
        ini.values("&shell('sleep 60')", "[MTT]\nshell_timeout = 0.1")
