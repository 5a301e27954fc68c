"""Nothing old is taken for current, and nothing current is made again."""

import shutil
from pathlib import Path

import pytest

from support import stack, statuses, suite, take_lines, wait_for


def built(mtt, ini, *arguments, **env):
    ran = mtt.run(ini, *arguments, env=env)
    assert ran.status == 0, ran.out + ran.err
    return take_lines(mtt.folder / "made").count("build")


@pytest.mark.parametrize("line", ["cat {}/more/body", "D={}; cat $D/more/b*", "cp -r {}/more .", "true -I{}/more"])
def test_a_build_follows_the_files_that_it_names(mtt, line):
    ini = stack(mtt, build=f"{line.format(mtt.folder)}\ncp source program")
    counts = []
    for text in ("one", "one", "two"):
        mtt.write("more/body", text)
        counts.append(built(mtt, ini))
    assert counts == [1, 0, 1]


def test_a_build_follows_its_variables_but_not_the_job_or_its_own_output(mtt):
    script = f"echo ${{WANT:-}} $PWD $TMPDIR $SLURM_JOB_ID $PATH; dd if=/dev/urandom of={mtt.folder}/out count=1"
    ini = stack(mtt, build=f"{script}\ncp source program")
    assert built(mtt, ini, WANT="0") == 1
    assert built(mtt, ini, WANT="0", TMPDIR="/var/tmp", PWD="/", PATH=mtt.env["PATH"] + ":/x") == 0
    assert [built(mtt, ini, WANT="1"), built(mtt, ini, WANT="1")] == [1, 0]


def test_a_build_follows_a_needed_steps_output(mtt):
    step = f"[Step: gen]\ncommand = cp {mtt.folder}/body .; date +%N\nartifacts = body\n"
    counts = []
    for text in ("one", "one", "two"):
        mtt.write("body", text)
        counts.append(built(mtt, step + stack(mtt), "build:needs=gen"))
    assert counts == [1, 0, 1]


@pytest.mark.parametrize("arguments", [[], ["--cache", "cache"]])
def test_a_build_that_a_test_overwrote_is_not_used_again(mtt, arguments):
    ini = stack(mtt, build="cp source program; echo clean > data")
    mtt.write("suite/source", "#!/bin/sh\ngrep clean data && echo scribbled > data\n")
    assert [mtt.run(ini, *arguments).status for _ in range(2)] == [0, 0]
    assert "data has changed since it was built" in mtt.run(ini, *arguments, "--test-run").out


def test_new_files_and_the_same_bytes_leave_a_build_current(mtt):
    ini = stack(mtt, build="cp source program; echo clean > data")
    mtt.write("suite/source", "#!/bin/sh\necho clean > data; date +%N > result\n")
    assert [built(mtt, ini), built(mtt, ini)] == [1, 0]


@pytest.mark.parametrize("argument", ["--test-run", "as_is=1"])
def test_two_files_with_the_same_section_names_keep_their_own_products(mtt, argument):
    text = stack(mtt).replace("directory = mpi", f"directory = {mtt.folder}/mpi")
    for name, code in (("good", 0), ("bad", 1)):
        mtt.write(f"{name}/suite/source", f"#!/bin/sh\nexit {code}\n")
        mtt.run(mtt.write(f"{name}/night.ini", text))
    for name, status in (("good", "pass"), ("bad", "fail"), ("good", "pass")):
        assert mtt.run(Path(name, "night.ini"), argument).result("program").status == status


def test_a_product_of_other_settings_does_not_stand_in(mtt):
    mtt.run(stack(mtt))
    assert mtt.run(stack(mtt), "--test-run", "np=2").status == 0
    ran = mtt.run(stack(mtt, build="cp /bin/false program"), "--test-run")
    assert (ran.status, ran.result("suite", "test_build").status) == (1, "error")


@pytest.mark.parametrize("arguments", [[], ["as_is=1"], ["--test-run"]])
def test_a_copied_scratch_stays_out_of_the_original(mtt, arguments):
    ini = stack(mtt)
    mtt.write("suite/source", f"#!/bin/sh\npwd >> {mtt.folder}/places\n")
    mtt.run(ini)
    take_lines(mtt.folder / "places")
    shutil.copytree(mtt.scratch, mtt.folder / "copy", symlinks=True)
    ran = mtt.run(ini, "-s", "copy", *arguments)
    places = [Path(place).relative_to(mtt.folder).parts[0] for place in take_lines(mtt.folder / "places")]
    assert (ran.status, places) == ((1, []) if "--test-run" in arguments else (0, ["copy"]))


@pytest.mark.parametrize("command", ["sh {}/body", "sh &step_dir(gen)/body", "sh &step_dir(gen)/[b]ody", "exit $WANT"])
def test_a_resume_keeps_no_result_whose_input_has_changed(mtt, command):
    needs = "needs = gen" * ("gen" in command)
    ini = f"[Step: gen]\ncommand = cp {mtt.folder}/body .\n[Step: a]\n{needs}\ncommand = {command.format(mtt.folder)}\n"
    ini += suite(mtt, run="timeout = 0", b="[ -e began ] || { touch began; sleep 300; }")
    mtt.write("body", "exit 0")
    process = mtt.start(ini, env={"WANT": "0"})
    wait_for((mtt.folder / "began").exists)
    process.kill()
    mtt.wait(process)
    mtt.write("body", "exit 1")
    assert statuses(mtt.run(ini, env={"WANT": "1"}).tests) == {"gen": "pass", "a": "fail", "b": "pass"}


NAMING = [
    "wdir = {0}\ncommand = sh bin/body",
    "command = cd {0}; sh bin/body",
    "prepend_path = PATH {0}/bin\ncommand = body",
    "command = true\nservices = s\n[Service: s]\nends = exit\ncommand = {0}/bin/body",
    "env_importer = {0}/bin/body\ncommand = exit $CODE",
]


def write_body(mtt, code):
    mtt.write("bin/body", f'#!/bin/sh\nexport CODE={code}\n[ -n "$BASH" ] && [ $0 = bash ] || exit $CODE\n')


@pytest.mark.parametrize("keys", NAMING)
def test_a_resume_follows_the_files_that_a_section_reaches(mtt, keys):
    ini = f"[Step: a]\n{keys.format(mtt.folder)}\n"
    ini += suite(mtt, run="timeout = 0", b="[ -e began ] || { touch began; sleep 300; }")
    write_body(mtt, 0)
    process = mtt.start(ini)
    wait_for((mtt.folder / "began").exists)
    process.kill()
    mtt.wait(process)
    write_body(mtt, 1)
    assert statuses(mtt.run(ini).tests)["a"] in ("fail", "error")


@pytest.mark.parametrize(
    ("key", "name"), [("baseline = known", "known"), ("prepend_path = LD_LIBRARY_PATH {}", "l.so")]
)
def test_a_resume_follows_the_baseline_and_added_libraries(mtt, key, name):
    scripts = {"a": f"echo a >> {mtt.folder}/ran", "b": "[ -e began ] || { touch began; sleep 300; }"}
    ini = suite(mtt, run=f"timeout = 0\n{key.format(mtt.folder)}", **scripts)
    mtt.write(name, "c=FAIL\n")
    process = mtt.start(ini)
    wait_for((mtt.folder / "began").exists)
    process.kill()
    mtt.wait(process)
    mtt.write(name, "c=PASS\n")
    mtt.run(ini)
    assert take_lines(mtt.folder / "ran") == ["a", "a"]


@pytest.mark.parametrize("keys", NAMING)
def test_when_changed_follows_them_too(mtt, keys):
    ini = f"[Test get: g]\nmodule = Noop\n[Step: a]\nneeds = Test get: g\nwhen = changed\n{keys.format(mtt.folder)}\n"
    write_body(mtt, 0)
    assert [mtt.run(ini).result("a").status for _ in range(2)] == ["pass", "skip"]
    write_body(mtt, 1)
    assert mtt.run(ini).result("a").status in ("fail", "error")


@pytest.mark.parametrize("key", ["prepend_path=PATH {}/more", "setenv=CPATH {}/more"])
def test_a_build_follows_what_it_finds_on_search_paths(mtt, key):
    ini = stack(mtt, build="true tool.h\ncp source program")
    counts = []
    for text in ("one", "one", "two"):
        mtt.write("more/tool.h", text)
        counts.append(built(mtt, ini, f"build:{key.format(mtt.folder)}"))
    assert counts == [1, 0, 1]


def test_only_a_real_credential_is_no_input_of_a_build(mtt):
    def build(passes, secret):
        script = f"true -DNUM_PASS={passes} $API_TOKEN https://me:{secret}@host/x\ncp source program"
        return built(mtt, stack(mtt, build=script), API_TOKEN=secret * 4)

    assert [build(2, "first"), build(2, "other"), build(3, "other")] == [1, 0, 1]


def test_caches_results_and_logs_leave_a_build_current(mtt):
    ini = stack(mtt, build=f"export CCACHE_DIR={mtt.folder}/more\ncp source program; touch run.log")
    mtt.write("suite/source", f"#!/bin/sh\ndate +%N | tee -a run.log {mtt.folder}/more/stats\n")
    mtt.write("more/stats", "")
    assert [built(mtt, ini), built(mtt, ini), built(mtt, ini, "--test-run")] == [1, 0, 0]


def test_a_build_stands_in_for_itself_in_another_job(mtt):
    ini = stack(mtt, build="true &getenv(HOSTNAME) &getenv(PBS_QUEUE)\ncp source program")
    key = "build:setenv=PATH /opt/bin:&getenv(PATH)"
    assert built(mtt, ini, key, HOSTNAME="a", PBS_QUEUE="a") == 1
    assert built(mtt, ini, key, "--test-run", HOSTNAME="b", PBS_QUEUE="b", PATH=mtt.env["PATH"] + ":/x") == 0


def test_a_long_chain_of_needs_runs_in_order(mtt):
    steps = [f"[Step: s{number}]\ncommand = true\nneeds = s{number + 1}\n" for number in range(1000)]
    ran = mtt.run("".join(steps) + "[Step: s1000]\ncommand = true\n")
    assert (ran.status, [test.name for test in ran.tests]) == (0, [f"s{number}" for number in range(1000, -1, -1)])


def test_an_install_is_redone_after_another_has_overwritten_its_prefix(mtt):
    mtt.write("lib/configure", "#!/bin/sh\necho $1 > flavour\n")
    mtt.write("lib/Makefile", f"all:\ninstall:\n\tmkdir -p {mtt.folder}/opt; cp flavour {mtt.folder}/opt\n")
    ini = "[MPI get: g]\nmodule = Copytree\ncopytree_directory = lib\n"
    ini += "[MPI install: i]\nmpi_get = g\nmodule = Autotools\n"
    for flavour, reason in (("a", ""), ("b", ""), ("a", ""), ("a", "reused")):
        ran = mtt.run(f"{ini}configure_arguments = {flavour} --prefix={mtt.folder}/opt\n")
        assert (ran.result("i").reason, (mtt.folder / "opt/flavour").read_text()) == (reason, f"{flavour}\n")


def test_a_build_may_use_what_a_step_captured(mtt):
    step = "[Step: gen]\ncommand = echo source\ncapture = file\n"
    ran = mtt.run(step + stack(mtt, build="cp @file@ program"), "build:needs=gen")
    assert (ran.status, ran.err) == (0, "")


def test_what_tests_write_in_an_installdir_changes_no_input(mtt):
    mtt.write("ready/t", "#!/bin/sh\ndate +%N > result\n")
    ini = "[Test get: g]\nmodule = Noop\n"
    ini += f"[Test build: b]\ntest_get = g\nmodule = Noop\ninstalldir = {mtt.folder}/ready\n"
    ini += "[Test run: r]\ntest_build = b\nnp = 1\nsimple_a:tests = t\n"
    assert [mtt.run(ini).result("b").reason for _ in range(3)] == ["", "reused", "reused"]


@pytest.mark.parametrize("line", ["make", "./outer.sh", "make -C sub"])
def test_a_build_follows_what_its_scripts_and_makefiles_read(mtt, line):
    ini = stack(mtt, build=f"{line}\ncp source program")
    mtt.write(
        "suite/Makefile" if line == "make" else "suite/sub/Makefile", f"all:\n\techo $(WANT); cat {mtt.folder}/data\n"
    )
    mtt.write("suite/outer.sh", "#!/bin/sh\nmake -C sub\n")
    counts = []
    for want, data in ("a1", "a1", "b1", "b2"):
        mtt.write("data", data)
        counts.append(built(mtt, ini, WANT=want, UNREAD=str(len(counts))))
    assert counts == [1, 0, 1, 1]


@pytest.mark.parametrize("arguments", [[], ["--test-run"], ["--cache", "cache"]])
@pytest.mark.parametrize("name", ["verdict", "verdict.log"])
def test_a_file_of_last_nights_test_does_not_speak_for_tonights(mtt, arguments, name):
    ini = stack(mtt, run=f'pass = &shell("grep OK {name}")')
    mtt.write("suite/source", f"#!/bin/sh\nenv | grep -q ^BROKEN= || echo OK > {name}\n")
    assert built(mtt, ini, *[each for each in arguments if each != "--test-run"]) == 1
    assert statuses(mtt.run(ini, *arguments, env={"BROKEN": "1"}).tests) == {"program": "fail"}
    assert take_lines(mtt.folder / "made") == []


def killed_in_its_last_test(mtt, *arguments):
    process = mtt.start(*arguments)
    wait_for((mtt.folder / "hanging").exists)
    process.kill()
    mtt.wait(process)


HANGS = "test -e hanging || { touch hanging; sleep 60; }"


@pytest.mark.parametrize(("env", "runs"), [({}, 1), ({"ASAN_OPTIONS": "x=1"}, 2), ({"LD_PRELOAD": "libm.so.6"}, 2)])
def test_a_resume_follows_the_variables_that_steer(mtt, env, runs):
    ini = suite(mtt, first="echo ran >> made", last=HANGS)
    killed_in_its_last_test(mtt, ini)
    assert mtt.run(ini, env=env).status == 0
    assert len(take_lines(mtt.folder / "made")) == runs


@pytest.mark.parametrize(("edit", "runs"), [("", 1), ("argv = other", 2)])
def test_a_resume_in_a_later_file_follows_the_earlier_ones(mtt, edit, runs):
    first = mtt.write("a.ini", suite(mtt, first="echo ran >> made"))
    second = mtt.write("b.ini", suite(mtt, last=HANGS))
    killed_in_its_last_test(mtt, first, "-f", second)
    first.write_text(first.read_text() + edit)
    assert mtt.run(first, "-f", second).status == 0
    assert len(take_lines(mtt.folder / "made")) == runs


def test_a_resume_follows_the_files_that_a_long_command_names(mtt):
    details = f"[MPI Details: d]\nexec = <<X\n# {'long ' * 100}\n. {mtt.folder}/settings\n./&test_executable()\nX\n"
    ini = suite(mtt, first="echo ran >> made", last=HANGS) + details
    mtt.write("settings", "A=1")
    killed_in_its_last_test(mtt, ini)
    mtt.write("settings", "A=2")
    assert mtt.run(ini).status == 0
    assert len(take_lines(mtt.folder / "made")) == 2


@pytest.mark.parametrize(("env", "edited"), [({"WANT": "1"}, ""), ({}, "real"), ({}, "check/Makefile")])
def test_a_resume_follows_what_a_test_script_reads(mtt, env, edited):
    mtt.write("real", "#!/bin/sh\n")
    mtt.write("check/Makefile", "all:\n\ttrue\n")
    ini = suite(mtt, first=f"echo ran$WANT >> made; ./real; make -C {mtt.folder}/check", last=HANGS)
    killed_in_its_last_test(mtt, ini)
    if edited:
        mtt.write(edited, (mtt.folder / edited).read_text() + "\t:\n")
    assert mtt.run(ini, env=env).status == 0
    assert len(take_lines(mtt.folder / "made")) == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Makefile", "CFLAGS = -IHERE/more"),
        ("Makefile", "include make.inc"),
        ("Makefile", "ifdef WANT\nendif"),
        ("CMakeLists.txt", "set(V $ENV{WANT})"),
    ],
)
def test_a_build_follows_what_its_build_system_reads(mtt, name, text):
    ini = stack(mtt)
    mtt.write(f"suite/{name}", text.replace("HERE", str(mtt.folder)))
    mtt.write("suite/make.inc", "CFLAGS = $(WANT)")
    counts = []
    for value in ("one", "one", "two"):
        mtt.write("more/value.h", value)
        counts.append(built(mtt, ini, WANT=value))
    assert counts == [1, 0, 1]


def test_a_ci_jobs_number_in_argv_makes_no_new_test(mtt):
    ini = "[Test run: r]\nnp = 1\nsimple_a:tests = true\nargv = --out result-&getenv(BUILD_NUMBER).txt\n"
    first, second = (mtt.run(ini, env={"BUILD_NUMBER": number}).tests[0] for number in ("41", "42"))
    assert (first.id, second.argv) == (second.id, "--out result-42.txt")
