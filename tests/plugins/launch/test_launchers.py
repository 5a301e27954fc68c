import os
from pathlib import Path

import pytest

from mttpy_plugins.launch.keys import parse_settings
from plugins.launch.ranks import ini, mpi_prefix, passed, ranks


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("a=1 b=^x,y", {"a": "1", "b": "^x,y"}),
        ("a=1\n\n  a=2 c='x y' d=", {"a": "2", "c": "x y", "d": ""}),
        ("UCX_TLS rc,self\nB = two words", {"UCX_TLS": "rc,self", "B": "two words"}),
        ("", {}),
    ],
)
def test_settings(text, settings):
    assert parse_settings(text) == settings


@pytest.mark.parametrize("text", ["--mca btl self", "lonely", "a='open", "pml=ob1 x"])
def test_bad_settings(text):
    with pytest.raises(ValueError):
        parse_settings(text)


@pytest.mark.parametrize(
    ("mpi", "module"), [("system", "Mpirun"), ("system", "Oshrun"), ("ompi5", "Oshrun"), ("mpich", "Mpirun")]
)
def test_settings_reach_every_rank_and_lists_are_axes(mtt, require, mpi, module):
    prefix = mpi_prefix(mpi, require)
    details = (
        f"module = {module}\nmca = mpi_yield_when_idle=1\nhue = &enumerate(red, 'pale blue')\nenv = 'COLOUR=@hue@'"
    )
    tests = passed(mtt.run(ini(mtt, details, 'np = 2\nargv = "a  b" c', prefix)))
    assert [dict(test.params) for test in tests] == [{"hue": "red"}, {"hue": "pale blue"}]
    for test in tests:
        assert test.command.startswith(prefix)
        expected = (test.params["hue"], "" if mpi == "mpich" else "1", "a  b c")
        assert [rank[-3:] for rank in ranks(test)] == [expected] * 2


@pytest.mark.parametrize("mpi", ["system", "ompi5"])
def test_more_ranks_than_cores(mtt, require, mpi):
    np = len(os.sched_getaffinity(0)) + 1
    (test,) = passed(mtt.run(ini(mtt, "module = Mpirun", f"np = {np}", mpi_prefix(mpi, require)), "-j", "2"))
    assert len(ranks(test)) == np


def test_options_and_a_tests_own_arguments_come_before_the_program(mtt, require):
    require("mpirun")
    run = "np = 1\nmpi_extra_argv = -x COLOUR=green\nsimple_all:mpirun_args = --mca mpi_yield_when_idle 1"
    (test,) = passed(mtt.run(ini(mtt, "module = Mpirun\ncommand = nice mpirun\noptions = --bind-to none", run)))
    assert test.command.startswith("nice mpirun -n 1 --bind-to none ")
    assert [(rank.colour, rank.yields) for rank in ranks(test)] == [("green", "1")]


def test_a_secret_reaches_the_ranks_but_not_the_arguments(mtt, require):
    require("mpirun")
    program = '#!/bin/sh\n[ "$COLOUR" = "$SITE_TOKEN" ] && ! grep -qa "$COLOUR" /proc/$PPID/cmdline\n'
    path = ini(mtt, "module = Mpirun\nenv = COLOUR=&getenv(SITE_TOKEN)", "np = 1", program=program)
    passed(mtt.run(path, env={"SITE_TOKEN": "hunter2hunter2"}))


def test_a_missing_launcher_is_never_taken_from_path(mtt, require):
    require("oshrun")
    ran = mtt.run(ini(mtt, "module = Oshrun", "np = 1", mpi_prefix("mpich", require)))
    assert (ran.status, ran.tests[0].status) == (1, "error")
    assert "there is no oshrun" in ran.tests[0].reason


def test_intel_mpi_gets_its_hosts_in_a_machine_file(mtt):
    script = (
        '#!/bin/sh\n[ "$1" = --version ] && exec echo "Intel(R) MPI Library"\n[ "$3" = -machinefile ] && cat "$4"\n'
    )
    details = f"module = Mpirun\ncommand = {mtt.write('intel', script)}"
    (test,) = passed(mtt.run(ini(mtt, details, "np = 3", top="hostlist = a:1 b:2")))
    assert Path(test.log).read_text() == "a:1\nb:2\n"


def test_a_bad_setting_is_reported_with_its_line(mtt, require):
    require("mpirun")
    ran = mtt.run(ini(mtt, "module = Mpirun\nmca = --mca btl self", "np = 1"))
    assert ran.status == 2
    assert "test.ini:12" in ran.err and "expected NAME=value" in ran.err
