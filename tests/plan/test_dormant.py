"""Sections whose parent is not there."""

import pytest

from mttpy.plan.parents import is_one_slip

NIGHT = """
[MPI Details: d]
exec = &test_executable()
[MPI Details: other]
exec = &test_executable()
[MPI get: nightly]
module = Noop
mpi_details = d
[MPI install: gcc]
mpi_get = nightly
module = Noop
[Test get: suite]
module = Noop
[Test build: suite]
test_get = suite
module = Noop
[Test run: good]
test_build = suite
np = 1
simple_a:tests = /bin/true
"""
OFF = "[Test run: off]\nsimple_a:tests = /bin/false\n"


def runs(ran):
    return [(test.section.removeprefix("Test run: "), test.status) for test in ran.tests]


def test_dormant_sections_are_warnings_and_the_rest_runs(mtt):
    text = NIGHT.replace("mpi_get = nightly", "mpi_get = released, nightly") + (
        "[MPI install: sun]\nmpi_get =\nmodule = ClusterTools\ncompiler_version = &get_sun_cc_version()\n"
        "[MPI install: spare]\nmodule = OMPI\n"
        "[Test build: npb]\ntest_get = npb\nmodule = NPB_OMPI_Tests\n"
        "[Test run: npb]\ntest_build = npb\nanalyze_module = SKaMPI\n"
        "[Test run: nbc]\ntest_build = removed\nanalyze_module = NBCBench\n"
        "[Test run: empty]\ntest_build =\nsimple_a:tests = /bin/false\n"
        "[Test run: base]\nnp = 1\n"
        "[Test run: user]\ninclude_section = Test run: base\ntest_build = suite\nsimple_a:tests = /bin/true\n"
    )
    ran = mtt.run(text)
    skipped = [(name, "skip") for name in ("npb", "nbc", "empty", "base")]
    assert (ran.status, sorted(runs(ran))) == (0, sorted([("good", "pass"), ("user", "pass"), *skipped])), ran.err
    assert ran.result("nbc").reason == "not run: it has no parent: there is no section [Test build: removed]"
    assert "test.ini:9: mpi_get: there is no section [MPI get: released]" in ran.err
    assert "[MPI install: spare] does not run: it has no mpi_get" in ran.err
    assert len(ran.err.splitlines()) == 7
    assert [mtt.command(command, "-f", "test.ini").status for command in ("check", "plan")] == [0, 0]


def test_what_only_a_skipped_get_leads_to_is_not_refused(mtt):
    lam = "[SKIP MPI get: lam]\n[MPI install: lam]\nmpi_get = lam\nmodule = LAM\n"
    ran = mtt.run(NIGHT + lam)
    assert (ran.status, sorted(runs(ran))) == (0, [("good", "pass"), ("good", "skip")]), ran.err
    ran = mtt.run(NIGHT + lam.replace("mpi_get = lam", "mpi_get = nightly"))
    assert (ran.status, "LAM is retired" in ran.err) == (2, True)


@pytest.mark.parametrize(
    "mistake",
    [
        OFF + "test_build = siute",
        OFF + "test_build = suite, suites",
        OFF + "test_build = suite other",
        OFF + "test_build = suite\nmpi_install = gc",
        OFF + "test_build = ibm\n[Test biuld: ibm]",
        OFF + "test_build = ibm\n[Build: ibm]",
        OFF + "test_build = ibm\n[Test build ibm]",
        OFF + "test_build = &shell('cat /dev/null; echo removed')",
        OFF + "test_build = removed\n[Step: native]\ncommand = true",
        OFF + "test_build = suite\nneeds = Test build: removed",
        "[Test build: ibm]\ntest_gte = suite\nmodule = Noop",
    ],
    ids=range(11),
)
def test_a_slip_stays_an_error(mtt, mistake):
    ran = mtt.run(f"{NIGHT}{mistake}\n")
    assert (ran.status, ran.results) == (2, [])


def test_a_build_that_an_earlier_file_should_have_left_is_an_error(mtt):
    assert mtt.run(NIGHT).status == 0
    later = "[Test run: a]\ntest_build = suite\nnp = 1\nsimple_a:tests = /bin/true\n"
    assert mtt.run(mtt.write("later.ini", later)).status == 0
    assert mtt.run(mtt.write("later.ini", later + OFF + "test_build = lost\n")).status == 2


def test_a_run_in_which_every_test_is_dormant_fails(mtt):
    assert mtt.run(NIGHT.replace("test_build = suite", "test_build = removed")).status == 1


@pytest.mark.parametrize("name", ["siute", "removed"])
@pytest.mark.parametrize("flag", ["--mpi-phases", "--section=mpi"])
def test_a_job_that_runs_in_parts_hears_of_a_bad_name_at_once(mtt, name, flag):
    ran = mtt.run(f"{NIGHT}{OFF}test_build = {name}\n", flag)
    assert (ran.status, f"[Test build: {name}]" in ran.err) == (0, True)


def test_a_section_that_is_switched_off_by_name_is_not_mentioned(mtt):
    text = f"{NIGHT}{OFF}test_build = siute\n"
    assert mtt.run(text, "--no-section", "off").err == ""
    assert mtt.run(text + "skip_section = 1\n").err == ""


def test_a_parent_that_an_unset_variable_was_to_name_is_mentioned(mtt):
    ran = mtt.run(NIGHT + "[MPI install: chosen]\nmpi_get = &getenv(NO_SUCH_VARIABLE)\nmodule = Noop\n")
    assert "[MPI install: chosen] does not run: it has an empty mpi_get" in ran.err


def test_one_slip():
    assert all(is_one_slip(word, "imb") for word in ("IMB", "ibm", "mib", "im", "mb", "imbb", "xmb", "i mb"))
    assert not any(is_one_slip(word, "imb") for word in ("i", "bmi", "imb-2", "osu", ""))
