SUITE = """
[Test run: {name}]
simple_all:tests = {program}
np = 1
argv = &enumerate("put", "get", "'a #b'")
setenv = BAD {bad}
"""


def test_the_file_excuses_the_runs_failures_and_no_others(mtt):
    program = mtt.write("t", '#!/bin/sh\ncase "$BAD$ALSO" in *"$1"*) exit 1;; esac\n')
    ini = SUITE.format(name="one", program=program, bad="put,get,a #b")
    ini += SUITE.format(name="two", program=program, bad="put")
    assert mtt.run(ini).status == 1
    assert mtt.command("baseline", "-s", mtt.scratch, "-o", "known.txt").status == 0
    assert "t np=1 argv=put=FAIL\n" in (mtt.folder / "known.txt").read_text()
    known = mtt.run(ini, "baseline=known.txt")
    assert (known.status, known.view.counts()) == (0, {"pass": 2, "xfail": 4})
    assert mtt.run(ini, "baseline=known.txt", env={"ALSO": "get"}).status == 1


def test_sub_results_and_flaky_tests(mtt):
    tap = mtt.write("tap", "#!/bin/sh\necho 1..2; echo ok 1 fine; echo not ok 2 broken\n")
    once = mtt.write("once", f"#!/bin/sh\n! mkdir {mtt.folder}/tried\n")
    ini = f"[Test run: a]\nsimple_a:tests = {tap}\nanalyze_module = TAP\n[Test run: b]\nsimple_a:tests = {once}\n"
    mtt.run(ini, "np=1", "--retries", "1")
    lines = mtt.command("baseline", "-s", mtt.scratch).out.splitlines()
    assert lines[1:] == ["broken np=1=FAIL", "once np=1=INTERMITTENT"]


def test_what_a_baseline_cannot_hold_is_said(mtt):
    ini = "[Test run: a]\nsimple_a:tests = ./missing false false\nnp = 1\n"
    mtt.run(ini)
    assert "a baseline cannot allow for [Test run: a] missing" in mtt.command("baseline", "-s", mtt.scratch).err
    mtt.run(ini, "--maxfail", "1")
    stopped = mtt.command("baseline", "-s", mtt.scratch)
    assert (stopped.status, stopped.out) == (2, "")
