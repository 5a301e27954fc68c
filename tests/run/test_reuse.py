import os
import tarfile

from support import commit, stack, statuses, suite, take_lines


def test_the_same_command_reuses_builds_and_runs_tests_again(mtt):
    first, made = mtt.run(stack(mtt)).view, mtt.folder / "made"
    assert take_lines(made) == ["install", "build"]
    second = mtt.run(stack(mtt))
    assert (second.status, take_lines(made), second.result("program").status) == (0, [], "pass")
    assert second.view.info.id != first.info.id
    assert second.result("suite", "test_build").info["reused"] == "yes"
    mtt.run(stack(mtt), "--force")
    assert take_lines(made) == ["install", "build"]


def test_exactly_what_depends_on_a_change_is_rebuilt(mtt):
    compiler = mtt.write("tools/cc", "#!/bin/sh\n")
    env = {"PATH": f"{compiler.parent}:{os.environ['PATH']}"}

    def rebuilt(*arguments, more=(), **parts):
        assert mtt.run(stack(mtt, **parts), "keep_builds=9", *arguments, env=env | dict(more)).status == 0
        return take_lines(mtt.folder / "made")

    assert rebuilt() == ["install", "build"]
    assert rebuilt(run="timeout = 5", more={"UNRELATED": "1", "PATH": env["PATH"] + ":/elsewhere"}) == []
    mtt.write("suite/source", "#!/bin/sh\necho two\n")
    assert rebuilt() == ["build"]
    assert rebuilt(build="cp -p source program") == ["build"]
    assert rebuilt("build:setenv='CFLAGS -O0'") == ["build"]
    assert rebuilt(install="true --enable-debug") == ["install", "build"]
    assert rebuilt() == []  # the earlier one is still there
    mtt.write("tools/cc", "#!/bin/sh\n# a new version\n")
    assert rebuilt() == ["install", "build"]


def test_a_new_commit_is_built_and_recorded(mtt):
    ini = stack(mtt, get=f"module = SCM\nscm_module = Git\nscm_url = {mtt.folder}/repository")
    for code, status in ((0, "pass"), (1, "fail")):
        head = commit(mtt.folder / "repository", "change", source=f"#!/bin/sh\nexit {code}\n")
        ran = mtt.run(ini)
        assert (ran.result("program").status, ran.result("suite", "test_get").info["commit"]) == (status, head)


def test_a_changed_tarball_is_built(mtt):
    ini = stack(mtt, get=f"module = Tarball\ntarball_filename = {mtt.folder}/suite.tar.gz")
    for code, status in ((0, "pass"), (1, "fail")):
        mtt.write("suite/source", f"#!/bin/sh\nexit {code}\n")
        with tarfile.open(mtt.folder / "suite.tar.gz", "w:gz") as archive:
            archive.add(mtt.folder / "suite", "suite")
        assert mtt.run(ini).result("program").status == status


def test_a_failed_build_is_tried_again(mtt):
    ini = stack(mtt, build=f"cp source program; test -e {mtt.folder}/mended")
    assert mtt.run(ini).status == 1
    assert mtt.run(ini, "--test-run").status == 1
    mtt.write("mended", "")
    assert mtt.run(ini).status == 0
    assert take_lines(mtt.folder / "made") == ["install", "build", "build"]


def test_only_new_skips_what_ran_and_says_how_old_the_source_is(mtt):
    commit(mtt.folder / "repository", "one", source="#!/bin/sh\n")
    ini = stack(mtt, get=f"module = SCM\nscm_module = Git\nscm_url = {mtt.folder}/repository")
    first = mtt.run(ini).view.info.id
    for _ in range(2):
        ran = mtt.run(ini, "--only-new")
        assert (ran.status, ran.result("program").status) == (0, "skip")
        assert f"it ran in {first} with the status pass; its source is " in ran.out
    commit(mtt.folder / "repository", "two")
    assert mtt.run(ini, "--only-new").result("program").status == "pass"


def test_failed_runs_only_the_last_failures(mtt):
    ini = suite(mtt, good="true", mended="test -e fix", broken="false")
    mtt.run(ini)
    mtt.write("fix", "")
    assert statuses(mtt.run(ini, "--failed").tests) == {"mended": "pass", "broken": "fail"}
    assert statuses(mtt.run(ini, "--failed").tests) == {"broken": "fail"}


def test_failed_takes_up_the_tests_that_a_failed_build_held_back(mtt):
    ini = stack(mtt, build=f"cp source program; test -e {mtt.folder}/fix")
    mtt.run(ini)
    mtt.write("fix", "")
    assert statuses(mtt.run(ini, "--failed").tests) == {"program": "pass"}


def test_the_cache_serves_another_scratch_and_concurrent_jobs_build_once(mtt):
    ini = mtt.write("test.ini", stack(mtt, build="sleep .3; cp source program"))
    mtt.write("suite/source", "#!/bin/sh\nmkdir only-once\n")
    jobs = [mtt.start(ini, "--cache", "cache", "-s", f"night{night}") for night in (1, 2, 3)]
    assert [mtt.wait(job).status for job in jobs] == [0, 0, 0]
    assert take_lines(mtt.folder / "made") == ["install", "build"]


def test_retention_keeps_the_last_runs_and_builds_and_all_history(mtt):
    foreign = mtt.write("scratch/builds/mine-1/file", "")
    for night in range(4):
        mtt.run(stack(mtt, build=f"cp source program # {night}"), "keep_runs=3", "keep_builds=2")

    def kept():
        return [len(list(mtt.scratch.glob(each))) for each in ("runs/*", "builds/suite-*", "history/*/*")]

    assert kept() == [3, 2, 4]
    assert mtt.command("clean", "-s", mtt.scratch, "-n").out.count("would delete") == 3
    assert mtt.command("clean", "-s", mtt.scratch).status == 0
    assert kept() == [1, 1, 4]
    mtt.command("clean", "-s", mtt.scratch, "--all")
    assert kept() == [0, 0, 4]
    assert foreign.exists()


def test_failed_takes_up_what_a_failed_test_or_an_early_end_held_back(mtt):
    chain = "[Step: b]\nneeds = Test run: suite\ncommand = true\n[Step: c]\nneeds = b\ncommand = false\n"
    ini = suite(mtt, first="test -e fix", second="true") + chain
    mtt.run(ini, "--maxfail", "1")
    mtt.write("fix", "")
    assert statuses(mtt.run(ini, "--failed").tests) == {"first": "pass", "second": "pass", "b": "pass", "c": "fail"}


def test_a_forced_build_does_not_spoil_the_cached_ones_copy(mtt):
    assert [mtt.run(stack(mtt), "--cache", "cache", *more).status for more in ([], ["--force"], [])] == [0, 0, 0]
