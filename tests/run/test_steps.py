from pathlib import Path

import pytest

from support import statuses

CONDITIONS = """
[Step: work]
command = exit @code@
[Step: on success]
needs = work
command = true
[Step: on failure]
needs = on success
when = Failure
command = true
[Step: always]
when = always
command = true
[Step: on change]
needs = work
when = changed
command = true
[Step: by funclet]
when = &eq(@code@, 0)
command = true
"""


@pytest.mark.parametrize("jobs", ["1", "auto"])
def test_conditions(mtt, jobs):
    def ran(code):
        return {test.name for test in mtt.run(CONDITIONS, f"code={code}", "-j", jobs).tests if test.started}

    assert ran(0) == {"work", "on success", "always", "on change", "by funclet"}
    assert ran(0) == {"work", "on success", "always", "by funclet"}
    assert ran(1) == {"work", "on failure", "always"}


def test_each_cell_of_a_matrix_is_judged_alone_and_followed_by_its_own(mtt):
    ran = mtt.run("""
        [axes]
        matrix = os, cuda
        os = &enumerate(rhel, ubuntu)
        cuda = &enumerate(11, 12)
        matrix_exclude = os=rhel cuda=12
        [Step: build]
        include_section = axes
        command = [ @os@-@cuda@ != ubuntu-11 ]
        [Step: test]
        include_section = axes
        needs = build
        command = true
    """)
    assert [f"{test.label} {test.status}" for test in ran.tests] == [
        "build os=rhel cuda=11 pass",
        "build os=ubuntu cuda=11 fail",
        "build os=ubuntu cuda=12 pass",
        "test os=rhel cuda=11 pass",
        "test os=ubuntu cuda=11 skip",
        "test os=ubuntu cuda=12 pass",
    ]


def test_an_unmet_requirement_skips_with_its_reason(mtt):
    ran = mtt.run("""
        [Step: gpu]
        requires = a GPU: &gt(0, 1)
        command = false
        [Step: tool]
        requires = no-such-program
        command = false
        [Step: met]
        requires = sh
        requires = a shell: 1
        command = true
    """)
    assert ran.status == 0
    assert [test.reason for test in ran.tests] == [
        "requires a GPU",
        "requires no-such-program, which is not on PATH",
        "",
    ]


def test_needs_in_a_circle_is_a_mistake(mtt):
    ran = mtt.run("[Step: a]\nneeds = b\ncommand = true\n[Step: b]\nneeds = a\ncommand = true\n")
    assert (ran.status, "need each other" in ran.err, ran.results) == (2, True, [])


def test_fail_fast_cancels_a_sibling(mtt):
    ini = "[MTT]\nhostlist = localhost:2\n"
    ini += "[Step: slow]\ncommand = sleep 300\n[Step: bad]\nfail_fast = yes\ncommand = false\n"
    assert statuses(mtt.run(ini, "-j", "2").tests) == {"bad": "fail", "slow": "cancelled"}


def test_a_sections_time_limit_covers_all_its_tests(mtt):
    ran = mtt.run("[Step: slow]\nsection_timeout = 0.3\ncommand = sleep &enumerate(300, 301)\n")
    assert [(test.status, "section_timeout" in test.reason) for test in ran.tests] == [("timeout", True)] * 2


def test_timestamps(mtt):
    ran = mtt.run("[Step: a]\ntimestamp = yes\ncommand = printf 'one\\ntw'; sleep .05; echo o\n")
    lines = [line.split("Z ") for line in Path(ran.result("a").log).read_text().splitlines()]
    assert [(len(stamp), text) for stamp, text in lines] == [(29, "one"), (29, "two")]


def test_with_jobs_builds_overlap_and_a_suite_starts_when_its_own_build_ends(mtt):
    ran = mtt.run(
        f"""
        [MTT]
        hostlist = localhost:2
        [Test get: none]
        module = Noop
        [Test build: slow]
        test_get = none
        module = Shell
        section_timeout = 30
        shell_build_command = until [ -e {mtt.folder}/tested ]; do sleep .02; done
        [Test build: quick]
        test_get = none
        module = Noop
        [Test run: quick]
        test_build = quick
        simple_all:tests = touch
        np = 1
        argv = {mtt.folder}/tested
        """,
        "-jauto",
    )
    assert ran.status == 0


@pytest.mark.parametrize(
    "key", ["lock = switch", "run_alone = yes", "[MPI Details: d]\nexec = ./a\nafter_each_exec = true"]
)
def test_what_must_not_overlap_does_not(mtt, key):
    mtt.write("a", "#!/bin/sh\nmkdir held && sleep .05 && rmdir held")
    ini = f"[MTT]\nhostlist = localhost:4\n[Test run: x]\nsimple_all:tests = a\nnp = 1\nrepeat = 4\n{key}\n"
    assert mtt.run(ini, "-j", "4").view.counts() == {"pass": 4}


def test_a_section_narrows_an_axis_that_it_inherits(mtt):
    ran = mtt.run("""
        [Test get: none]
        module = Noop
        [Test build: both]
        test_get = none
        module = Noop
        matrix = flavour
        flavour = &enumerate(debug, fast)
        [Test run: one]
        test_build = both
        matrix = flavour
        flavour = fast
        simple_all:tests = /bin/true
    """)
    assert [test.params for test in ran.tests] == [{"flavour": "fast"}]
