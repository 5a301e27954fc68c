import json
import shutil

from plugins.report.small_site import site


def lines(ran):
    assert ran.status == 0, ran.err
    return [json.loads(line) for line in ran.out.splitlines()]


def ids(tests, tls):
    return sorted(test.id for test in tests if test.params["tls"] == tls)


def test_two_nights_in_different_scratches(mtt):
    ini = site(mtt, settings=f"history = {mtt.folder}/history\nflavour = old")
    first = mtt.run(ini, env={"BAD": "rc"})
    tests = first.tests
    assert "all 3 tests with `tls=rc` fail: ERROR no such transport" in first.out
    assert "nothing to compare" in mtt.command("compare", "-s", mtt.scratch).err
    (cause,) = lines(mtt.command("triage", "-s", mtt.scratch, "--json"))
    assert (cause["count"], cause["when"], sorted(cause["ids"])) == (3, {"tls": "rc"}, ids(tests, "rc"))

    shutil.rmtree(mtt.scratch)
    second = mtt.run(ini, "flavour=new", env={"BAD": "sm"})
    assert "since the last run: 3 new failures, 3 fixed\nchanged: flavour: old → new\n" in second.out
    (news,) = lines(mtt.command("compare", "-s", mtt.scratch, "--json"))
    assert (sorted(news["new_failures"]), sorted(news["fixed"])) == (ids(tests, "sm"), ids(tests, "rc"))
    assert news["still_failing"] == news["added"] == news["missing"] == []
    (backwards,) = lines(mtt.command("compare", "--history", "history", news["after"], news["before"], "--json"))
    assert backwards["fixed"] == news["new_failures"]
    assert "Fixed (3)" in mtt.command("compare", "-s", mtt.scratch).out

    by_id = lines(mtt.command("history", "-s", mtt.scratch, ids(tests, "rc")[0], "--json"))
    assert [record["status"] for record in by_id] == ["fail", "pass"]
    told = mtt.command("history", "--history", "history", "bench", "put", "tls=sm").out.splitlines()
    assert [line.split()[0] for line in told[1:]] == ["pass", "changed:", "fail"]
    assert "did you mean 'bench'" in mtt.command("history", "-s", mtt.scratch, "bensh").err

    shutil.rmtree(mtt.folder / "history")
    assert len(lines(mtt.command("history", "-s", mtt.scratch, "--rebuild", "--json"))) == 1
    assert [path.stem for path in mtt.folder.glob("history/test/*")] == [news["after"]]


def test_a_folder_without_runs_is_a_mistake(mtt):
    for command in (["triage"], ["compare"], ["history"], ["report", "--resend"]):
        ran = mtt.command(*command, "-s", "nowhere")
        assert (ran.status, "no runs" in ran.err) == (2, True), command
