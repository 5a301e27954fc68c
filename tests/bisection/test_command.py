"""On real repositories. The tests draw their chances from a counter, so that every run of this file is the same."""

import re
import signal

from support import commit, stack, take_lines

COUNTED = "#!/bin/sh\necho >>{folder}/count; n=$(wc -l <{folder}/count)\n{text}\n"


def project(mtt, run="", build="cp source program"):
    repository = mtt.folder / "repository"
    ini = stack(mtt, build, f"module = SCM\nscm_module = Git\nscm_url = {repository}", run)

    def change(title, text):
        return commit(repository, title, source=COUNTED.format(folder=mtt.folder, text=text))

    return ini, change


def bisect(mtt, failed, *words):
    return mtt.command("bisect", failed.id, "-s", mtt.scratch, *words)


def test_a_failure_that_strikes_one_time_in_three_after_a_lucky_night(mtt):
    ini, change = project(mtt, "fail_fast = yes\nwhen = changed")
    change("good", "true")
    mtt.run(ini)
    change("innocent", "true")
    culprit = change("the race", "[ $((n % 3)) != 0 ]")
    assert mtt.run(ini).status == 0
    change("later", "[ $((n % 3)) != 0 ] # later")
    failed = mtt.run(ini).result("program")
    take_lines(mtt.folder / "made")
    found = bisect(mtt, failed)
    *_, confidence, verdict = found.out.splitlines()
    assert verdict == f"The first bad commit of [Test get: suite] is {culprit} the race"
    assert re.fullmatch(r"Confidence 99.\d%: 0 of \d\d tries failed before, and \d+ of \d+ after.", confidence)
    assert take_lines(mtt.folder / "made").count("build") == 4


def test_a_perf_regression(mtt):
    keys = "analyze_module = Regex\nregex_pattern = (?P<latency>[0-9]+) us\nregex_unit = us\nperf_regression = yes"
    ini, change = project(mtt, keys)
    change("fast", 'echo "$((100 + n % 5)) us"')
    for _ in range(5):
        mtt.run(ini)
    change("innocent", 'echo "$((100 + n % 5)) us" # still')
    culprit = change("the extra copy", 'echo "$((120 + n % 5)) us"')
    change("later", 'echo "$((120 + n % 5)) us" # still')
    failed = mtt.run(ini).result("program")
    assert failed.cause == "performance"
    again = mtt.command("repro", failed.id, "-s", mtt.scratch, "--run")
    assert (again.status, "regression: latency" in again.out) == (1, True)
    *_, confidence, verdict = bisect(mtt, failed).out.splitlines()
    assert verdict.endswith(f"{culprit} the extra copy")
    assert re.search(r"latency got (18|19|20|21|22)% worse", confidence)


def test_a_failed_build_from_a_named_commit(mtt):
    ini, change = project(mtt, build="./source && cp source program")
    good = change("good", "true")
    change("innocent", "true # still")
    culprit = change("the typo", "false")
    change("later", "false # still")
    failed = mtt.run(ini).result("suite", "test_build")
    assert "name a good commit with --good" in bisect(mtt, failed).err
    assert "--good nonesuch: no source has such a commit" in bisect(mtt, failed, "--good", "nonesuch").err
    assert bisect(mtt, failed, "--good", good[:8]).out.endswith(f"{culprit} the typo\n")


def test_a_failure_that_does_not_return_blames_nothing(mtt):
    ini, change = project(mtt, "repeat = 2")
    good = change("good", "true")
    change("once", "[ $n != 2 ]")
    passed, _ = mtt.run(ini).tests
    found = bisect(mtt, passed, "--good", good, "--max-repeats", "8")
    assert (found.status, found.out) == (1, "")
    assert "does not fail again with the same commits (0 of 8 failed)" in found.err


def test_a_signal_ends_it(mtt):
    ini, change = project(mtt)
    good = change("good", "true")
    change("bad", f"[ $n = 1 ] && exit 1\nkill $(cat {mtt.folder}/pid); sleep 20")
    failed = mtt.run(ini).result("program")
    process = mtt._spawn(("bisect", failed.id, "-s", mtt.scratch, "--good", good), {})
    mtt.write("pid", str(process.pid))
    assert mtt.wait(process).status == 128 + signal.SIGTERM


def test_an_earlier_failure_of_another_kind_is_not_taken_for_this_one(mtt):
    ini, change = project(mtt)
    good = change("good", "true")
    for number in range(5):
        change("a crash", f"kill -SEGV $$ # {number}")
    change("mended", "true # again")
    culprit = change("the wrong sum", "echo error: wrong sum; exit 1")
    failed = mtt.run(ini).result("program")
    assert bisect(mtt, failed, "--good", good).out.endswith(f"{culprit} the wrong sum\n")
