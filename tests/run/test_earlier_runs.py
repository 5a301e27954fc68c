"""Nothing that an earlier run left is taken for current, and nothing that it left undone is forgotten."""

import json
import os
import time

import pytest

from mttpy import engine
from mttpy.api import EMPTY
from mttpy.store.scratch import runs
from support import stack, statuses, suite, take_lines, wait_for

CHANGED = """
[Test get: g]
module = Copytree
copytree_directory = src
[Step: first]
command = cd &scratch_root()/..; [ ! -e hold ] || { touch began; sleep 300; }
[Step: verify]
needs = Test get: g, first
when = changed
command = grep good &source_dir(g)/v
[Step: after]
needs = verify
command = test ! -e &scratch_root()/../broken
"""
HOLD = "[ ! -e hold ] || { touch began; sleep 300; }"
DAY = 86400


def killed(mtt, ini, *arguments, env=EMPTY):
    mtt.write("hold", "")
    process = mtt.start(ini, *arguments, env=env)
    wait_for((mtt.folder / "began").exists)
    assert engine.results(mtt.scratch).state == "running"
    process.kill()
    mtt.wait(process)
    (mtt.folder / "hold").unlink()
    return engine.results(mtt.scratch)


def clock(mtt, seconds):
    """An environment in which Python's clock is off by so much."""
    mtt.write(
        f"clock{seconds}/sitecustomize.py",
        f"""
        import time
        real = time.time
        time.time = lambda: real() + {seconds}
        time.time_ns = lambda: int(time.time() * 1e9)
        """,
    )
    return {"PYTHONPATH": f"{mtt.folder}/clock{seconds}:{mtt.env.get('PYTHONPATH', '')}".rstrip(":")}


def verified(mtt, *arguments):
    return mtt.run(CHANGED, *arguments).result("verify").status


def test_a_change_stays_one_until_it_has_passed(mtt):
    mtt.write("src/v", "good")
    assert [verified(mtt), verified(mtt)] == ["pass", "skip"]
    mtt.write("src/v", "bad")
    killed(mtt, CHANGED)
    assert [verified(mtt), verified(mtt, "--failed"), verified(mtt)] == ["fail"] * 3
    mtt.write("src/v", "good")
    assert [verified(mtt), verified(mtt), verified(mtt, "--force")] == ["pass", "skip", "pass"]


@pytest.mark.parametrize("narrow", [["-k", "first"], ["--section", "get first"]])
def test_a_narrow_run_does_not_use_up_a_change(mtt, narrow):
    ini = CHANGED.partition("[Step: after]")[0]
    mtt.write("src/v", "good")
    mtt.run(ini)
    mtt.write("src/v", "bad")
    assert mtt.run(ini, *narrow).status == 0
    assert mtt.run(ini).result("verify").status == "fail"


def test_a_change_is_not_tested_until_what_follows_has_passed_too(mtt):
    mtt.write("src/v", "good")
    mtt.write("broken", "")
    assert [mtt.run(CHANGED).result("after").status for _ in range(2)] == ["fail", "fail"]


def test_failed_remembers_what_narrow_runs_left_out_even_past_keep_runs(mtt):
    ini = suite(mtt, "keep_runs = 1", good="true", mended="test -e fix", broken="false")
    mtt.run(ini)
    mtt.write("fix", "")
    for choice in ("mended", "good", "typo"):
        mtt.run(ini, "-k", choice)
    assert statuses(mtt.run(ini, "--failed").tests) == {"broken": "fail"}
    mtt.run(ini, "--only-new")
    assert statuses(mtt.run(ini, "--failed").tests) == {"broken": "fail"}
    mtt.write("broken", "#!/bin/sh\n")
    mtt.run(ini, "--failed")
    assert "none had failed" in mtt.run(ini, "--failed").out


def test_failed_remembers_a_section_that_was_held_back_and_then_ran_in_part(mtt):
    ini = stack(mtt, build=f"cp source program; test -e {mtt.folder}/fix", run="argv = &enumerate(one, two)")
    mtt.run(ini)
    mtt.write("fix", "")
    mtt.run(ini, "-k", "one")
    assert "two" in [test.argv for test in mtt.run(ini, "--failed").tests]
    assert "none had failed" in mtt.run(ini, "--failed").out


def test_failed_remembers_the_failures_of_a_killed_run(mtt):
    ini = suite(mtt, a="false", b=HOLD)
    killed(mtt, ini)
    assert mtt.run(ini, "--failed").status == 2
    mtt.run(ini, "-k", "b")
    assert statuses(mtt.run(ini, "--failed").tests) == {"a": "fail"}


@pytest.mark.parametrize(("offset", "again"), [(-3 * DAY, "ab"), (-DAY, "ab"), (DAY, "ab"), (-3600, "b")])
def test_only_a_recent_run_is_resumed(mtt, offset, again):
    ini = suite(mtt, a="echo a >>ran", b="echo b >>ran; [ -e began ] || { touch began; sleep 300; }")
    killed(mtt, ini, env=clock(mtt, offset))
    take_lines(mtt.folder / "ran")
    mtt.run(ini)
    assert take_lines(mtt.folder / "ran") == list(again)


def test_the_latest_run_is_the_last_started_whatever_the_clock_said(mtt):
    ini = suite(mtt, "keep_runs = 1", a="test ! -e broken")
    first = mtt.run(ini, env=clock(mtt, 365 * DAY)).view.info.id
    mtt.write("broken", "")
    ran = mtt.run(ini)
    assert (ran.view.verdict, "1 new failure" in ran.out, len(list(runs(mtt.scratch)))) == ("failed", True, 1)
    second = ran.view.info.id
    mtt.command("clean", "-s", mtt.scratch, "--all")
    assert first < second < mtt.run(ini).view.info.id


def test_the_latest_build_is_kept_after_the_clock_went_back(mtt):
    mtt.run(stack(mtt))
    (old,) = mtt.scratch.glob("builds/*/.mttpy")
    os.utime(old, (time.time() + DAY,) * 2)
    mtt.write("suite/source", "#!/bin/sh\necho two")
    mtt.run(stack(mtt), "keep_builds=1")
    assert (old.exists(), len(list(mtt.scratch.glob("builds/*/.mttpy")))) == (False, 1)


def test_a_run_on_another_host_is_dead_when_it_falls_silent(mtt):
    run = killed(mtt, suite(mtt, a=HOLD))
    assert (run.verdict, run.ended) == ("interrupted", None)
    assert "running" not in mtt.command("results", "-s", mtt.scratch).out.splitlines()[-1]
    (lock,) = run.folder.glob(".writer-*")
    lock.unlink()
    lock.symlink_to("another-host 1 2 3")
    assert engine.results(mtt.scratch).verdict == "running"
    os.utime(lock, (time.time() - 200,) * 2, follow_symlinks=False)
    assert engine.results(mtt.scratch).verdict == "interrupted"


def reporters(*modules):
    return "".join(f"[Reporter: r{number}]\nmodule = {module}\n" for number, module in enumerate(modules))


OWN_REPORTER = """
from mttpy.api import hookimpl

@hookimpl
def mtt_report(step, report):
    with open(path := step.workdir / "../out/own.log", "a") as file:
        file.write(report.run.verdict + "\\n")
    return [path]
"""


@pytest.mark.parametrize("new_scratch", [False, True])
def test_no_built_in_report_outlives_the_start_of_the_next_run(mtt, new_scratch):
    out = mtt.folder / "out"
    modules = [f"{name}\nfile = {out}/{name}" for name in ("JUnit", "JSON", "CSV", "Markdown", "HTMLReport")]
    modules.append(f"TextFile\ntextfile_filename = {out}/text")
    ini = suite(mtt, "save_intermediate_report = no", a=HOLD) + reporters(*modules)
    mtt.run(ini)
    assert len(list(out.iterdir())) == 6
    if new_scratch:
        mtt.scratch = mtt.folder / "another"
    killed(mtt, ini)
    assert list(out.iterdir()) == []


def test_any_reporters_file_is_set_aside_before_the_first_script_and_is_not_lost(mtt):
    mtt.write("own.py", OWN_REPORTER)
    (mtt.folder / "out").mkdir()
    settings = f"plugin_files = own.py\nbefore_mtt_start_exec = cd ..; {HOLD}"
    ini = suite(mtt, settings, a="true") + reporters("own", "JUnit")
    mtt.run(ini)
    killed(mtt, ini)
    assert not (mtt.folder / "out/own.log").exists()
    assert not (mtt.scratch / "report.xml").exists()
    mtt.run(ini)
    assert take_lines(mtt.folder / "out/own.log") == ["passed", "passed"]
    assert not list(mtt.folder.rglob("*.previous"))


def test_dated_reports_stay_and_the_text_of_a_section_that_did_not_run_goes(mtt):
    ini = suite(mtt, a="true") + "[Step: extra]\ncommand = true\n"
    ini += reporters("JSON\nfile = dated/&getenv(NIGHT).json", "TextFile\ntextfile_filename = text/$section.txt")
    mtt.run(ini, env={"NIGHT": "1"})
    mtt.run(ini, "--no-section", "extra", env={"NIGHT": "2"})
    assert sorted(os.listdir(mtt.scratch / "dated")) == ["1.json", "2.json"]
    assert sorted(os.listdir(mtt.scratch / "text")) == ["All_phase-summary.txt", "suite.txt"]
    assert json.loads((mtt.scratch / "dated/1.json").read_text())["verdict"] == "passed"
