import json
import re
import signal
import time
from xml.etree import ElementTree

import pytest

from mttpy import engine
from mttpy.api import Gate
from plugins.launch.ranks import AS_ROOT

OLD = "echo 'error: old.c:10: no route'; exit 1"
NEW = "echo 'error: truncated message'; exit 1"


def blames(ran):
    return {result.name: result.blame for result in ran.results if result.blame}


def test_only_failures_are_tried_on_the_base_and_the_status_holds_push_after_push(lib):
    lib.main(old=OLD, new="true")
    lib.push(new=NEW)
    first = lib.gate()
    assert (first.status, blames(first)) == (1, {"old": "base", "new": "branch"})
    assert sorted(lib.launched("main")) == ["new", "old"]
    lib.push(new=NEW + " # again")
    second = lib.gate()
    assert (second.status, blames(second), lib.launched("main")) == (1, blames(first), [])
    lib.push(old=OLD.replace("10", "14"))
    mended = lib.gate()
    assert (mended.status, blames(mended), mended.view.verdict) == (0, {"old": "base"}, "passed")
    assert mended.result("old").status == "fail"
    lib.push(old=OLD)
    lib.main(old="true")
    assert (lib.gate().status, lib.launched("main")) == (1, ["old"])


def test_a_nightly_of_the_same_commits_stands_in_for_the_base_and_shows_removed_tests(lib, mtt):
    lib.main(old=OLD, gone="true")
    nightly = mtt.run(lib.ini).view
    lib.push(gone=None)
    ran = lib.gate()
    assert (ran.status, lib.launched("main")) == (0, [])
    assert list(ran.view.info.removed.values()) == ["[Test run: suite] gone np=1"]
    assert "1 failing on the base too, 1 removed" in ran.out
    assert not (mtt.scratch / "base" / "builds").exists()
    for arguments, env in ((["--force"], {}), (["setenv=MODE fast"], {}), ([], {"UCX_TLS": "tcp"})):
        assert (lib.gate(*arguments, env=env).status, lib.launched("main")) == (0, ["old"])
    mtt.run(lib.ini + "[Reporter: json]\nmodule = JSON\n")
    assert json.loads((mtt.scratch / "report.json").read_text())["news"]["before"] == nightly.info.id


@pytest.mark.parametrize(
    ("main", "branch", "status", "why"),
    [
        ({}, {"x": NEW}, 1, "the base does not have it"),
        ({"x": OLD}, {"x": NEW}, 1, "in another way"),
        ({"x": OLD}, {"x": OLD.replace("exit 1", "kill -SEGV $$")}, 1, "in another way"),
        ({"x": "exit 77"}, {"x": NEW}, 1, "the base skips it"),
        ({"x": "true"}, {"x": "exit 77"}, 4, "it skipped itself, but passes on the base"),
        ({"x": "exit 77"}, {}, 0, "no failures"),
        ({}, {"build": "false"}, 1, "it builds on the base"),
        ({"build": "false"}, {}, 4, "it does not build on the base either"),
        ({"build": "false", "x": OLD}, {"build": "true"}, 4, "[Test build: lib] fails there"),
        ({"build": "false"}, {"build": "true"}, 0, "no failures"),
        ({"build": ": > t/x", "x": "true"}, {}, 4, "it cannot run on the base either"),
        ({"good": OLD}, {}, 4, "nothing shows that the branch works"),
    ],
)
def test_nothing_is_excused_but_the_same_failure(lib, main, branch, status, why):
    lib.main(**main)
    lib.push(**branch)
    ran = lib.gate()
    assert ran.status == status, ran.out
    assert why in ran.out
    assert (ran.view.verdict == "passed") == (status == 0)


def test_the_branchs_last_run_is_not_taken_for_a_base_of_the_same_commit(lib, mtt):
    lib.main(three="exit 3")
    for _ in range(2):
        assert mtt.run(lib.ini, "--against", "pass=1").status == 1


def test_tests_that_the_bases_failure_holds_back_are_not_taken_for_passed(lib):
    lib.main(old=OLD)
    lib.push()
    ran = lib.gate(more="[Step: later]\nneeds = Test run: suite\ncommand = false\n")
    assert ran.status == 4
    assert "kept [Step: later] from running" in ran.out


def test_a_test_that_is_flaky_on_the_base_is_not_the_branchs(lib):
    lib.main(race=lib.nth("race", 3))
    lib.push(race=lib.nth("race", 1))
    ran = lib.gate()
    assert ran.status == 0
    assert ran.result("race").info["gate"] == "it is flaky: it fails 1 of 2 tries here, and 1 of 3 tries on the base"


@pytest.mark.parametrize(("failing", "status"), [((4, 9), 0), (range(2, 13), 1)])
def test_repeats_are_judged_by_their_rate(lib, failing, status):
    lib.main(good=lib.nth("good", 1, 7))
    lib.push(good=lib.nth("good", *failing))
    ran = lib.gate(more="repeat = 12\n")
    assert (ran.status, len(lib.launched("main"))) == (status, 12)


def test_sub_results_are_judged_one_by_one(lib):
    tap = "echo 1..3; echo not ok 1 old; echo {} 2 new; echo ok 3 fine; exit 1"
    lib.main(good=tap.format("ok"))
    lib.push(good=tap.format("not ok"))
    ran = lib.gate("analyze_module=TAP")
    assert (ran.status, blames(ran)) == (1, {"good": "base", "old": "base", "new": "branch"})
    assert ran.result("fine").status == "pass"


def test_the_base_gets_its_set_up_and_clean_up_and_no_other_work(lib, mtt):
    lib.main(old=OLD)
    lib.push()
    note = f">> {mtt.folder}/steps"
    more = f"""needs = up
[MTT]
before_mtt_start_exec = echo first {note}
after_mtt_start_exec = echo last {note}
[Step: up]
command = echo up {note}
[Step: other]
command = echo other {note}
[Step: down]
needs = Test run: suite, other
when = always
command = echo down {note}
"""
    assert lib.gate(more=more).status == 0
    assert (mtt.folder / "steps").read_text().split() == ["first", "up", "other", "down", "up", "down", "last"]


def test_an_interrupted_gate_is_not_green_and_resumes(lib, mtt):
    hang = mtt.folder / "hang"
    hang.touch()
    lib.main(old=f"[ $(cat side) = main -a -e {hang} ] && rm {hang} && sleep 100\n{OLD}")
    lib.push()
    junit = "[Reporter: junit]\nmodule = JUnit\n"
    process = mtt.start(lib.ini + junit, "scm_rev=pull/12/head", "--against", "scm_rev=main")
    while hang.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    ran = mtt.wait(process, timeout=60)
    assert (ran.status, ran.view.verdict) == (128 + signal.SIGTERM, "interrupted")
    assert "undecided: it was not tried on the base" in (mtt.scratch / "report.xml").read_text()
    assert ElementTree.parse(mtt.scratch / "report.xml").getroot().get("failures") == "1"
    assert (lib.gate(more=junit).status, lib.launched("branch"), lib.launched("main")) == (0, [], ["old"])


def test_a_limit_on_failures_hides_none_of_the_bases(lib):
    lib.main(a=OLD, b=OLD, c="true", d="true", e="true", f="true")
    lib.push()
    ran = lib.gate(more="break_threshold_fail = 40%\n")
    assert (ran.status, blames(ran)) == (0, {"a": "base", "b": "base"})


def test_side_by_side_with_a_cache_and_a_time_limit(lib, mtt):
    lib.main(hang="sleep 100", new="true")
    lib.push(new=NEW)
    more = "simple_slow:tests = t/hang\nsimple_slow:timeout = 0.2\nsimple_slow:exclusive = 1\n"
    ran = lib.gate("-j", "2", "--cache", mtt.folder / "cache", more=more)
    assert (ran.status, blames(ran)) == (1, {"hang": "base", "new": "branch"})


def test_a_gate_that_stops_early_is_undecided(lib):
    lib.main(a_old=OLD, z_new="true")
    lib.push(z_new=NEW)
    assert lib.gate("--maxfail", "1").status == 4


def test_a_base_that_cannot_be_fetched_is_undecided(lib, mtt):
    lib.push()
    ran = mtt.run(lib.ini, "scm_rev=pull/12/head", "--against", "scm_rev=mian")
    assert ran.status == 4
    assert "cannot fetch the base: [Test get: lib]" in ran.out
    assert "there is no branch, tag or commit 'mian'" in ran.out


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["--against", "scm_rv=main"], {}, "nothing reads the key 'scm_rv'"),
        (["--against", "nowhere:scm_rev=main"], {}, "matches no section"),
        (["--against", "scm_rev=pr"], {}, "the base would be the branch itself"),
        (["--against", "scm_rev=main"], {"MTT_OPT_test_get_lib__scm_rev": "pr"}, "on the base too"),
        (["--against", "scm_rev=main", "np=2"], {}, "its own --against"),
        (["--against", "main"], {}, "'main' is not an override"),
        (["--against", "scm_rev=main", "--only-new"], {}, "--only-new"),
    ],
)
def test_a_base_that_would_be_the_branch_is_refused(lib, mtt, arguments, env, message):
    ran = mtt.run(lib.ini, "scm_rev=pr", *arguments, env=env)
    assert (ran.status, ran.results) == (2, [])
    assert message in ran.err


def test_every_report_says_whose_each_failure_is(lib, mtt):
    lib.main(old=OLD, new="true")
    lib.push(new=NEW)
    modules = ("JUnit", "JSON", "Markdown", "CSV", "HTMLReport", "TextFile\ntextfile_filename = report.txt")
    more = "".join(f"[Reporter: {number}]\nmodule = {name}\n" for number, name in enumerate(modules))
    ran = lib.gate(more=more, env={"GITHUB_ACTIONS": "true"})
    read = {path.suffix: path.read_text() for path in mtt.scratch.glob("report.*")}
    for text in (ran.out, read[".md"], read[".txt"], read[".html"]):
        assert "1 broken by the branch, 1 failing on the base too" in text
    assert re.search(r"^::error title=mttpy::broken by the branch: .* new ", ran.out, re.MULTILINE)
    assert re.search(r"^::warning title=mttpy::failing on the base too: .* old ", ran.out, re.MULTILINE)
    cases = {case.get("name"): case for case in ElementTree.fromstring(read[".xml"]).iter("testcase")}
    assert cases["new np=1"].find("failure").get("message").startswith("broken by the branch: it passes on the base")
    assert cases["old np=1"].find("skipped").get("message").startswith("failing on the base too")
    gate = json.loads(read[".json"])["gate"]
    assert (gate["branch"], gate["base"]) == ([ran.result("new").id], [ran.result("old").id])
    assert gate["commits"] == f"lib {lib.git('rev-parse', 'main')[:10]}"
    assert re.search(r",new,.*,branch,", read[".csv"])
    assert re.search(r"^\| branch \| .* new ", read[".md"], re.MULTILINE)
    assert mtt.command("report", "-s", mtt.scratch, "--junit", "-").out == read[".xml"]


def test_neither_sides_secret_is_recorded(lib, mtt):
    lib.main(old=OLD)
    lib.push()
    ran = lib.gate("scm_password=hunter2branch", "--against", "scm_password=hunter2base")
    assert ran.status == 0
    stored = "".join(path.read_text() for path in mtt.scratch.rglob("*.json*"))
    assert "hunter2" not in stored + ran.out


def test_the_python_api(lib, mtt):
    lib.main(old=OLD, new="true")
    lib.push(new=NEW)
    options = engine.Options(["scm_rev=pull/12/head"], against=["scm_rev=main"], cwd=mtt.folder, env=mtt.env)
    finished = engine.run(mtt.write("test.ini", lib.ini), options)
    assert finished.exit_status == 1
    assert [result.name for result in Gate.of(finished.run).branch] == ["new"]


MPI_PROGRAM = """
cat > p.c <<'END'
#include <assert.h>
#include <mpi.h>
int main(int argc, char **argv) {
    int one = 1, sum;
    MPI_Init(&argc, &argv);
    assert(argv[1][0] != 'o');
    MPI_Allreduce(&one, &sum, 1, MPI_INT, OPERATION, MPI_COMM_WORLD);
    assert(argv[1][0] != 's' || sum == 2);
    return MPI_Finalize();
}
END
mpicc p.c -o p
"""


@pytest.mark.slow
def test_with_a_real_mpi(lib, require):
    require("mpicc", "mpirun")
    lib.main(build=MPI_PROGRAM.replace("OPERATION", "MPI_SUM"))
    lib.push(build=MPI_PROGRAM.replace("OPERATION", "MPI_MAX").replace("int main", "\nint main"))
    more = """
[Test run: mpi]
test_build = lib
mpi_details = mpirun
simple_all:tests = p
np = 2
argv = &enumerate("old", "sum", "fine")
[MPI Details: mpirun]
exec = mpirun --oversubscribe -np &test_np() &test_executable() &test_argv()
"""
    ran = lib.gate(more=more, env=AS_ROOT)
    assert (ran.status, {each.argv: each.blame for each in ran.tests if each.np == 2}) == (
        1,
        {"old": "base", "sum": "branch", "fine": ""},
    )


@pytest.mark.slow
@pytest.mark.parametrize("shards", [[], ["--shards", "2"]])
def test_as_a_batch_job(lib, mtt, slurm, shards):
    lib.main(old=OLD, new="true")
    words = ["submit", "--wait", *shards, "-f", mtt.write("test.ini", lib.ini), "-s", mtt.scratch]
    for text, status in ((NEW, 1), ("true", 0)):
        lib.push(new=text)
        ran = mtt.command(*words, "scm_rev=pull/12/head", "--against", "scm_rev=main", env=slurm)
        assert (ran.status, blames(ran)["old"]) == (status, "base"), ran.out + ran.err
    assert mtt.command(*words, "--against", "scm_rv=main", env=slurm).status == 2


@pytest.mark.parametrize(("name", "status"), [("$(mktemp -u /tmp/io.XXXXXX)", 0), ("$(mktemp -u XXXXXXXXXX)", 4)])
def test_a_name_that_changes_from_try_to_try_blames_nobody(lib, name, status):
    lib.main(old=f'echo "error: short read from {name}"; exit 1')
    lib.push()
    assert lib.gate().status == status


def test_the_branchs_own_tries_do_not_record_the_bases_secret(lib, mtt):
    lib.push(good=NEW)
    assert lib.gate("--against", "scm_password=hunter2base").status == 1
    assert "hunter2" not in "".join(path.read_text() for path in mtt.scratch.rglob("*.json*"))
