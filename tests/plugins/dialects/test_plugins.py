"""pymtt's plain plugins, conditions and shared folders."""

import shlex
from pathlib import Path

import pytest

from support import commit

GET = "[TestGet:s]\nplugin = Copytree\nsrc = suite\n"
CONFIGURE = """
    #!/bin/sh
    for word; do case $word in --prefix=*) prefix=${word#*=};; esac; done
    printf '%s\\n' "$@" > arguments
    printf 'clean:\\nall:\\n\\techo "$(A)+$(B)" > built\\ninstall:\\n\\tmkdir -p %s/bin\\n' "$prefix" > Makefile
    printf 'check:\\n\\tcat built\\n' >> Makefile
"""


def shell(title, command, **keys):
    lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
    return f"[{title}]\nplugin = Shell\ncommand = {command}\n{lines}"


def statuses(ran):
    return {test.name: test.status for test in ran.tests}


def output(ran, name):
    return Path(ran.result(name, "test_run").log).read_text()


@pytest.fixture
def on_path(mtt):
    mtt.env["PATH"] = f"{mtt.folder}/bin:{mtt.env['PATH']}"
    return lambda name, text: mtt.write(f"bin/{name}", f"#!/bin/sh\n{text}\n")


def test_alps(mtt, on_path):
    on_path("aprun", 'for last; do :; done; exec "$last"')
    mtt.write("suite/good", "#!/bin/sh\n")
    mtt.write("suite/final", "#!/bin/sh\nexit 1\n")
    text = GET + '[LauncherDefaults:a]\nplugin = ALPS\nnp = 16\noptions = -N "4" -q\nhostfile = nodes\n'
    text += "[TestRun:r]\nplugin = ALPS\nparent = TestGet:s\nfail_tests = final:1\n"
    ran = mtt.run(text, "-j", "2")
    assert statuses(ran) == {"good": "pass", "final": "pass"}, ran.out + ran.err
    wanted = ["aprun", "-N", "4", "-q", "-n", "16", "--node-list-file", "nodes"]
    assert shlex.split(ran.tests[0].command)[:-1] == wanted
    on_path("aprun", "echo no reservation; exit 1")
    assert statuses(mtt.run(text)) == {"good": "fail", "final": "error"}


def test_run_if(mtt):
    mtt.write("suite/is", '#!/bin/sh\ntest "$1" = "$MODE"\n')
    mtt.write("beside", "")
    text = GET + "[TestGet:e]\nplugin = Environ\nMODE = it's on\n"
    text += shell("TestRun:yes", "true", parent="TestGet:s", run_if='./is "it\'s on"')
    text += shell("TestRun:here", "true", run_if="test -f beside")
    text += shell("TestRun:no", "false", parent="TestGet:s", run_if="./is off")
    text += shell("TestRun:empty", "false", run_if="")
    text += shell("TestRun:child", "false", parent="TestRun:no")
    text += shell("TestBuild:b", "false", parent="TestGet:s", run_if="false").replace("TestGet:s", "TestGet:other")
    text += "[TestGet:other]\nplugin = Copy\nsrc = beside\n"
    text += "[Reporter:a]\nplugin = JunitXML\nfilename = a.xml\nrun_if = false\n"
    text += "[Reporter:b]\nplugin = JunitXML\nfilename = b.xml\nrun_if = true\n"
    ran = mtt.run(text)
    wanted = {"yes": "pass", "here": "pass", "no": "skip", "empty": "skip", "child": "skip"}
    assert (ran.status, statuses(ran), ran.result("b").status, ran.err) == (0, wanted, "skip", "")
    assert [path.name for path in mtt.scratch.glob("?.xml")] == ["b.xml"]


def test_a_run_if_that_cannot_start_is_an_error_and_plan_runs_none(mtt):
    text = shell("TestRun:a", "true", run_if="./misspelt") + shell("TestRun:b", "true", run_if="touch asked")
    assert mtt.command("plan", "-f", mtt.write("t.ini", text)).status == 0
    assert not (mtt.folder / "asked").exists()
    assert statuses(mtt.run(text)) == {"a": "error", "b": "pass"}


def test_log(mtt):
    revision = commit(mtt.folder / "repo", "one", file="text")
    said = "it's $(touch hacked) &shell('touch hacked')"
    mtt.write("said", f"first\n{said}\n")
    text = "[Profile:Installed]\n[ASIS TestGet:v1.0]\nplugin = Git\nurl = repo\n"
    text += shell("TestBuild:b", "cp file copy", parent="TestGet:v1.0")
    text += shell("TestRun:a", f"cat {mtt.folder}/said")
    fields = ("Profile_Installed.status", "TestRun_a.status", "TestRun_a.stdout.1", "TestRun_a.stdout.length")
    fields += ("TestGet_v1.0.hash", "TestGet_v1.0.section", "TestGet_v1.0.parameters.url")
    text += shell("TestRun:shows", "printf '%s\\n' " + " ".join(f"${{LOG:{field}}}" for field in fields))
    text += shell("TestRun:reads", "cat ${LOG:TestBuild_b.location}/copy ${LOG:TestGet_v1.0.location}/copy")
    ran = mtt.run(text, "-j", "2")
    assert (ran.status, ran.err) == (0, ""), ran.out
    assert output(ran, "shows").splitlines() == ["0", "0", said, "2", revision[:7], "TestGet:v1.0", "repo"]
    assert output(ran, "reads") == "texttext"
    assert not list(mtt.folder.rglob("hacked"))
    assert mtt.command("convert", "-f", "test.ini", "-o", "native.ini").status == 0
    assert mtt.command("check", "-f", "native.ini").out == "native.ini: no errors, no warnings\n"
    assert mtt.command("plan", "-f", "native.ini").status == 0


def test_a_command_may_react_to_a_failure(mtt):
    text = shell("TestRun:a", "false") + shell("TestRun:b", "false")
    text += shell("TestRun:collects", "true", run_if="test ${LOG:TestRun_a.status} != 0")
    text += shell("TestRun:child", "echo ${LOG:TestRun_a.status}", parent="TestRun:b")
    assert statuses(mtt.run(text)) == {"a": "fail", "b": "fail", "collects": "pass", "child": "skip"}


def test_logged_options_hold_inherited_modules(mtt):
    text = shell("MiddlewareBuild:m", "true", modules="gnu")
    text += shell("TestBuild:b", "true", modules="tau", middleware="MiddlewareBuild:m")
    text += shell("TestRun:r", "echo ${LOG:TestBuild_b.options.modules} - ${LOG:TestBuild_b.parameters.modules}")
    assert "echo gnu tau - tau" in mtt.command("convert", "-f", mtt.write("t.ini", text)).out


@pytest.mark.parametrize(
    ("reference", "problem"),
    [
        ("TestRun_later.status", "names no field of a section that runs before this one"),
        ("TestRun_a.numPass", "mttpy has no 'numPass' for [TestRun:a]"),
        ("TestRun_a.options.np", "[TestRun:a] does not set 'np'"),
    ],
)
def test_what_the_log_lacks_is_named(mtt, reference, problem):
    text = shell("TestRun:a", "true") + shell("TestRun:b", f"echo ${{LOG:{reference}}}")
    ran = mtt.run(text + shell("TestRun:later", "true"))
    assert (ran.status, "test.ini:6: " in ran.err, problem in ran.err) == (2, True, True), ran.err


@pytest.mark.parametrize("stage", ["Middleware", "Test"])
@pytest.mark.parametrize("flags", [(), ("--cache", "cache")])
def test_a_run_on_a_get_finds_what_was_built_in_it(mtt, stage, flags):
    mtt.write("suite/configure", CONFIGURE)
    text = GET.replace("Test", stage) + f"[{stage}Build:b]\nplugin = Autotools\nparent = {stage}Get:s\n"
    text += 'make_options = "A=1 B=2"\nconfigure_options = "X=a b" Y=\'"c"\'\n'
    text += shell("TestRun:check", "make -s check", parent=f"{stage}Get:s")
    text += shell("TestRun:arguments", "head -n 2 arguments", parent=f"{stage}Get:s")
    for _ in ("built", "reused"):
        ran = mtt.run(text, *flags)
        assert (ran.status, output(ran, "check"), output(ran, "arguments")) == (0, "1+2\n", "X=a b\nY=c\n"), ran.out
    assert statuses(mtt.run(text, *flags, "--section", "TestRun:check")) == {"check": "pass"}
    assert mtt.command("plan", "-f", "test.ini").status == 0


def test_a_run_on_a_get_finds_the_tests_of_all_its_builds(mtt, on_path):
    on_path("mpirun", 'exec "$1"')
    mtt.write("suite/readme", "")
    text = GET + shell("TestBuild:a", "cp /bin/false a", parent="TestGet:s")
    text += shell("TestBuild:b", "cp /bin/true b", parent="TestGet:s")
    ran = mtt.run(text + "[TestRun:r]\nplugin = OpenMPI\nparent = TestGet:s\n")
    assert statuses(ran) == {"a": "fail", "b": "pass"}, ran.out + ran.err


def test_a_test_build_may_start_from_the_middlewares_tree(mtt):
    mtt.write("suite/configure", CONFIGURE)
    text = GET.replace("Test", "Middleware") + "[MiddlewareBuild:b]\nplugin = Autotools\nparent = MiddlewareGet:s\n"
    text += shell("TestBuild:t", "cp built again", parent="MiddlewareGet:s")
    ran = mtt.run(text + shell("TestRun:r", "cat again", parent="TestBuild:t"))
    assert (ran.status, output(ran, "r")) == (0, "+\n"), ran.out


def test_a_shell_get_changes_its_parents_source(mtt):
    mtt.write("suite/file", "old\n")
    text = GET + shell("TestGet:patch", "sed -i s/old/new/ file", parent="TestGet:s")
    text += shell("TestGet:more", "cp file copy", parent="TestGet:s")
    ran = mtt.run(text + shell("TestRun:r", "cat file copy", parent="TestGet:s"))
    assert output(ran, "r") == "new\nnew\n"


def test_copy_takes_files_and_folders(mtt):
    mtt.write("a file", "one\n")
    mtt.write("folder/inner", "two\n")
    text = "[TestGet:s]\nplugin = Copy\nsrc = a file, folder\n"
    text += shell("TestRun:r", "cat 'a file' folder/inner", parent="TestGet:s")
    assert output(mtt.run(text), "r") == "one\ntwo\n"
    assert mtt.run(text.replace("a file,", "absent,")).status == 1


@pytest.mark.parametrize(
    ("checks", "status"),
    [
        ("diskSpace = / >= 0%, . <= 100%\nmemory = total > 0.01G, used < 100000G, free >= 0G", 0),
        ("diskSpace = / > 100%, / >= 0%", 1),
        ("diskSpace = /no/such/folder < 100%", 1),
        ("memory = total >= 100000G", 1),
        ("memory = free >= 512M", 2),
        ("memory = swap >= 1G", 2),
    ],
)
def test_check_profile(mtt, checks, status):
    ran = mtt.run(f"[Profile:check]\nplugin = CheckProfile\n{checks}\n" + shell("TestRun:r", "true"))
    assert (ran.status, statuses(ran).get("r")) == (status, None if status == 2 else "pass"), ran.out + ran.err


def test_a_command_in_an_early_stage_comes_first(mtt):
    text = shell("TestRun:r", "cat prepared") + shell("Provision:nodes", "touch prepared")
    assert statuses(mtt.run(text, "-j", "2")) == {"Provision nodes": "pass", "r": "pass"}
    assert statuses(mtt.run(text.replace("touch", "false"))) == {"Provision nodes": "fail", "r": "skip"}
    assert statuses(mtt.run(text, "--sections", "Provision:nodes")) == {"Provision nodes": "pass"}


def test_packages_are_installed_if_they_are_absent(mtt, on_path):
    for tool in ("pip9", "rpm"):
        on_path(tool, f'echo {tool} "$@" >> {mtt.folder}/calls; case "$*" in *there|install*|-i*) ;; *) exit 1; esac')
    text = "[TestGet:a]\nplugin = Pip\npkg = new\ncmd = no-pip pip9\n[TestGet:b]\nplugin = FetchRPM\nrpm = there\n"
    text += "[TestRun:c]\nplugin = AlreadyInstalled\nexec = rpm\n[TestRun:d]\nplugin = AlreadyInstalled\nexec = nope\n"
    ran = mtt.run(text)
    assert [each.status for each in ran.results] == ["pass", "pass", "pass", "fail"], ran.out + ran.err
    assert (mtt.folder / "calls").read_text() == "pip9 show new\npip9 install --user new\nrpm -q there\n"


def test_hostfile_prefers_idle_nodes(mtt, on_path):
    on_path("sinfo", "printf 'n1 1 p alloc\\nn2 1 p idle\\nn3 1 p down\\nn4 1 p idle\\n'")
    text = "[TestBuild:h]\nplugin = Hostfile\nhostfile = hosts\nnodelist = n[1-4]\nnodeuse_ratio = 3/4\n"
    ran = mtt.run(text + shell("TestRun:r", "cat hosts"))
    assert output(ran, "r") == "n2\nn4\nn1\n", ran.out


def test_pmix_unit(mtt):
    mtt.write("suite/unit/pmix_test", '#!/bin/sh\nprintf "%s\\n" "$@"; test "$1" = -n\n')
    text = GET + "[TestRun:r]\nplugin = PMIxUnit\nparent = TestGet:s\nsubdir = unit\ncommand = ./pmix_test\n"
    ran = mtt.run(text + 'test0 = -n 4 --fence "[db | 0:0-2;1:0]"\ntest1 = -s 2\n')
    assert [test.status for test in ran.tests] == ["pass", "fail"], ran.out + ran.err
    assert Path(ran.tests[0].log).read_text() == "-n\n4\n--fence\n[db | 0:0-2;1:0]\n"


@pytest.mark.parametrize(("command", "status"), [("sh -c 'exit 3'", "pass"), ("true", "fail"), ("false", "fail")])
@pytest.mark.parametrize("title", ["TestGet:x", "TestBuild:x"])
def test_any_shell_section_may_allocate_and_expect_a_failure(mtt, title, command, status):
    hooks = {"allocate_cmd": f"mkdir {mtt.folder}/held", "deallocate_cmd": f"mv {mtt.folder}/held {mtt.folder}/free"}
    ran = mtt.run(shell(title, command, fail_test="yes", fail_returncode=3, **hooks))
    assert (ran.result("x").status, (mtt.folder / "free").exists()) == (status, True)


def test_a_variable_grows_once_with_each_environ_section(mtt):
    mtt.write("suite/readme", "")
    text = "".join(f"[TestGet:{n}]\nplugin = Environ\nWORD = ${{ENV:WORD}}+{n}\n" for n in (1, 2)) + GET
    text += shell("TestRun:r", "sh -c 'echo $$WORD ${ENV:WORD}'", parent="TestGet:s")
    assert output(mtt.run(text, env={"WORD": "0"}), "r") == "0+1+2 0+1+2\n"


def test_skip_may_stand_anywhere_in_a_title_and_old_keys_are_allowed(mtt):
    text = "[MTTDefaults]\nforce = 1\nlogfile = night.log\n" + shell("TestRun:SKIP slow", "false")
    ran = mtt.run(text + shell("TestRun:SKIPJACK", "true", save_stdout_on_pass=1, trial=1))
    assert (statuses(ran), (mtt.folder / "night.log").exists()) == ({"SKIPJACK": "pass"}, True)
    assert "test.ini:11: trial has an effect only in [MTTDefaults]" in ran.err


@pytest.mark.parametrize(
    "flags", [("--section=TestRun:a",), ("--sec", "*:a"), ("--skip", "TestRun:b"), ("--section", "run:.a")]
)
def test_flags_may_be_short(mtt, flags):
    assert statuses(mtt.run(shell("TestRun:a", "true") + shell("TestRun:b", "false"), *flags)) == {"a": "pass"}


def test_run_if_is_not_asked_beside_other_sections(mtt):
    text = shell("TestRun:a", "touch made") + shell("TestRun:b", "false", run_if="test -e made")
    ran = mtt.run(text, "-j", "2")
    assert (ran.status, "test.ini:7: run_if needs the sections to run in order" in ran.err) == (2, True), ran.err
