"""What the less common core keys do, seen only through the command line and the results."""

from pathlib import Path

import pytest

from support import stack, statuses, suite, take_lines, wait_for


def output(result):
    return Path(result.log).read_text().strip()


def stack_with(mtt, settings="", install_keys="", **parts):
    """`stack`, with more keys in `[MTT]` and in `[MPI install]`."""
    heading = "[MPI install: mpi]\n"
    return f"[MTT]\n{settings}\n" + stack(mtt, **parts).replace(heading, f"{heading}{install_keys}\n")


def test_install_hooks_run_before_the_copy_and_after_the_install(mtt):
    made = mtt.folder / "made"
    hooks = f"before_install = echo before $(find . -name mpirun) >> {made}\nafter_install = cat product >> {made}"
    ran = mtt.run(stack_with(mtt, install_keys=hooks, install="echo after > product"))
    assert (ran.status, take_lines(made)) == (0, ["before", "install", "after", "build"])


@pytest.mark.parametrize("hook", ["before_install", "after_install"])
def test_an_install_hook_is_ended_at_its_timeout_and_stops_nothing(mtt, hook):
    made = mtt.folder / "made"
    ran = mtt.run(stack_with(mtt, install_keys=f"{hook} = sleep 10; echo late >> {made}\n{hook}_timeout = 0.2"))
    assert (ran.status, take_lines(made)) == (0, ["install", "build"])
    [note] = ran.result("mpi", "mpi_install").notes
    assert hook in note and "timed out" in note


def test_after_mtt_start_exec_runs_last_even_after_a_failure(mtt):
    order = mtt.folder / "order"
    ini = suite(mtt, f"after_mtt_start_exec = echo last >> {order}", bad=f"echo test >> {order}; exit 1")
    assert (mtt.run(ini).status, take_lines(order)) == (1, ["test", "last"])


def test_append_path_adds_at_the_end_and_leaves_no_empty_element(mtt):
    run = "append_path = <<EOT\nOLD /b\nOLD /c\nNEW /d\nEOT"
    ran = mtt.run(suite(mtt, run=run, show="echo $OLD $NEW"), env={"OLD": "/a"})
    assert output(ran.result("show")) == "/a:/b:/c /d"


def test_unsetenv_removes_only_the_names_given(mtt):
    ini = suite(mtt, run="unsetenv = <<EOT\nONE\nTWO\nEOT", show="echo ${ONE-unset} ${TWO-unset} ${THREE-unset}")
    ran = mtt.run(ini, env={"ONE": "1", "TWO": "2", "THREE": "3"})
    assert output(ran.result("show")) == "unset unset 3"


@pytest.mark.parametrize(
    ("hook", "required", "status", "launched"),
    [("false", "yes", 1, []), ("false", "no", 0, ["test"]), ("true", "yes", 0, ["test"])],
)
def test_before_any_exec_required_holds_the_tests_back_if_the_hook_fails(mtt, hook, required, status, launched):
    keys = f"before_any_exec = {hook}\nbefore_any_exec_required = {required}\n"
    mtt.write("suite/source", f"#!/bin/sh\necho test >> {mtt.folder}/launched\n")
    mtt.write("mpi/bin/mpirun", '#!/bin/sh\nexec "$@"\n')
    ran = mtt.run(stack(mtt).replace("[MPI Details: d]\n", f"[MPI Details: d]\n{keys}"))
    assert (ran.status, take_lines(mtt.folder / "launched")) == (status, launched)
    assert ["before_any_exec" in test.reason for test in ran.tests] == [not launched]


def test_labels_come_from_the_section_or_else_from_mtt(mtt):
    ran = mtt.run(stack_with(mtt, "bitness = 32\nendian = big", "bitness = 64\nproduct_version = 4.1"))

    def labels(result):
        return [result.info.get(name) for name in ("bitness", "endian", "product_version")]

    assert labels(ran.result("mpi", "mpi_install")) == ["64", "big", "4.1"]
    assert labels(ran.result("suite", "test_build")) == ["32", "big", None]


def test_resource_manager_labels_each_test(mtt):
    ran = mtt.run(stack(mtt).replace("[MPI Details: d]\n", "[MPI Details: d]\nresource_manager = torque\n"))
    assert [test.info.get("resource_manager") for test in ran.tests] == ["torque"]


def test_mpi_extra_argv_goes_where_the_funclet_stands(mtt):
    ini = stack(mtt, run="mpi_extra_argv = --bind-to core")
    ran = mtt.run(ini.replace("exec = mpirun", "exec = echo &test_extra_mpi_argv()"))
    assert [output(test) for test in ran.tests] == ["--bind-to core ./program"]


def test_break_threshold_skipped_stops_once_it_is_exceeded(mtt):
    ran = mtt.run(suite(mtt, run="break_threshold_skipped = 1", a="exit 77", b="false", c="exit 77", d="true"))
    assert (ran.status, statuses(ran.tests)) == (1, {"a": "skip", "b": "fail", "c": "skip", "d": "cancelled"})
    assert "break_threshold_skipped" in ran.result("d").reason


def test_break_threshold_timeout_stops_once_it_is_exceeded(mtt):
    ran = mtt.run(suite(mtt, run="break_threshold_timeout = 1\ntimeout = 0.2", a="sleep 10", b="sleep 10", c="true"))
    assert (ran.status, statuses(ran.tests)) == (1, {"a": "timeout", "b": "timeout", "c": "cancelled"})
    assert "break_threshold_timeout" in ran.result("c").reason


@pytest.mark.parametrize(
    ("setting", "left", "rescued"),
    [
        ("", [], ["config.log"]),
        ("save_fast_scratch_files = one.txt, two.txt", [], ["one.txt", "two.txt"]),
        ("delete_fast_scratch = no", ["config.log", "one.txt", "two.txt"], []),
    ],
)
def test_what_is_left_of_a_build_in_the_fast_scratch(mtt, setting, left, rescued):
    def found(folder):
        return sorted(path.name for path in folder.rglob("*") if path.name in ("config.log", "one.txt", "two.txt"))

    fast, where = mtt.folder / "fast", mtt.folder / "where"
    install = f"pwd > {where}; mkdir deep; touch config.log one.txt deep/two.txt"
    ran = mtt.run(stack_with(mtt, f"fast_scratch = {fast}\n{setting}", install=install))
    assert (ran.status, statuses(ran.tests)) == (0, {"program": "pass"})
    assert Path(where.read_text().strip()).is_relative_to(fast)
    assert (found(fast), found(mtt.scratch)) == (left, rescued)


@pytest.mark.parametrize(("limit", "verdict", "status"), [(2, "unstable", 7), (1, "failed", 1)])
def test_fail_above_divides_unstable_from_failed_and_each_has_its_exit_status(mtt, limit, verdict, status):
    run = f"unstable_above = 0\nfail_above = {limit}"
    ran = mtt.run(suite(mtt, "unstable_exit_status = 7", run, a="false", b="false", c="true"))
    assert (ran.view.verdict, ran.status) == (verdict, status)


def test_fail_fast_cancels_the_rest_after_a_failed_test(mtt):
    ini = suite(mtt, run="fail_fast = yes", a="true", b="false", c="true") + "[Step: later]\ncommand = true\n"
    ran = mtt.run(ini)
    assert (ran.status, statuses(ran.tests)) == (1, {"a": "pass", "b": "fail", "c": "cancelled", "later": "cancelled"})
    assert "fail_fast" in ran.result("c").reason


def test_fail_fast_cancels_unrelated_work_after_a_failed_install(mtt):
    ini = stack_with(mtt, install_keys="fail_fast = yes", install="exit 1") + "[Step: later]\ncommand = true\n"
    ran = mtt.run(ini)
    assert (ran.status, ran.result("mpi", "mpi_install").status) == (1, "fail")
    assert ran.result("later").status == "cancelled" and "fail_fast" in ran.result("later").reason


def test_min_disk_free_wait_is_in_minutes_and_then_stops_the_run(mtt):
    process = mtt.start(suite(mtt, "min_disk_free = 1000000G\nmin_disk_free_wait = 0.02", never="true"))
    ran = mtt.wait(process, timeout=20)
    assert (ran.status, [test.status for test in ran.tests]) == (1, ["cancelled"])
    assert "waiting up to 1.20 s" in ran.out and "min_disk_free" in ran.tests[0].reason


def test_pause_files_hold_the_next_test_until_they_are_gone(mtt):
    hold = mtt.folder / "hold"
    process = mtt.start(suite(mtt, f"pause_files = absent, {hold}", a=f"touch {hold}", b=f"test ! -e {hold}"))
    assert any(f"paused while {hold}" in line for line in process.stdout)
    hold.unlink()
    assert statuses(mtt.wait(process).tests) == {"a": "pass", "b": "pass"}


def test_terminate_files_replace_the_usual_stop_file(mtt):
    scripts = {"a": f"touch {mtt.scratch}/mtt-stop", "b": f"touch {mtt.scratch}/halt", "c": "true"}
    ran = mtt.run(suite(mtt, "terminate_files = absent, halt", **scripts))
    assert (ran.status, statuses(ran.tests)) == (1, {"a": "pass", "b": "pass", "c": "cancelled"})
    assert str(mtt.scratch / "halt") in ran.result("c").reason


@pytest.mark.parametrize(("override", "own", "sleep", "status"), [(0.2, 60, 10, "timeout"), (60, 0.1, 0.5, "pass")])
def test_the_global_override_shortens_or_lengthens_a_tests_timeout(mtt, override, own, sleep, status):
    ini = suite(mtt, f"per_test_timeout_global_override = {override}", f"timeout = {own}", slow=f"sleep {sleep}")
    assert statuses(mtt.run(ini).tests) == {"slow": status}


def test_wait_for_lock_runs_after_the_holder_of_the_scratch(mtt):
    script = "echo begin >> order; until [ -e release ]; do sleep .02; done; echo end >> order"
    ini = mtt.write("waiting.ini", suite(mtt, "wait_for_lock = yes", holder=script))
    first = mtt.start(ini)
    try:
        wait_for((mtt.folder / "order").exists)
        second = mtt.start(ini)
        assert any("waiting for" in line for line in second.stdout)
    finally:
        mtt.write("release", "")
    assert (mtt.wait(first).status, mtt.wait(second).status) == (0, 0)
    assert take_lines(mtt.folder / "order") == ["begin", "end", "begin", "end"]
