import configparser
import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from mttpy import engine
from mttpy.api import ConfigError, IniFile
from mttpy.config.ini.document import refuse
from mttpy.config.ini.loader import assemble
from mttpy.standalone import standalone
from mttpy_plugins.dialects.pymtt.dialect import is_pymtt
from mttpy_plugins.dialects.pymtt.plugin import mtt_arguments
from mttpy_plugins.dialects.pymtt.reader import read
from mttpy_plugins.dialects.pymtt.translate import translate
from mttpy_plugins.dialects.pymtt.values import literal

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
BASE = "[TestGet:s]\nplugin = Copytree\nsrc = suite\n"
RUN = BASE + "[TestRun:r]\nparent = TestGet:s\n"


def load(text, environ, on_mistake=refuse):
    sections, unused, warnings = translate(IniFile(Path("site.ini"), text, [], environ, on_mistake))
    return assemble(sections, Path("site.ini"), unused, Path("mttpy"), warnings, on_mistake)


def translated(text, **environ):
    return load(text, environ)


def problems(text):
    found = []
    document = load(text, {}, found.append)
    found += [error for section in document.values() for error in section.errors]
    return [str(problem) for problem in found]


@pytest.fixture
def suite(mtt):
    """Tests, and launchers that only record their arguments before they run the last."""
    for name, status in {"one": 0, "two": 5}.items():
        mtt.write(f"suite/{name}", f"#!/bin/sh\nexit {status}\n")
    for launcher in ("mpirun", "srun"):
        mtt.write(f"bin/{launcher}", '#!/bin/sh\nfor last; do :; done\nexec "$last"\n')
    mtt.env["PATH"] = f"{mtt.folder}/bin:{mtt.env['PATH']}"


def test_the_dialect_is_recognised():
    assert all(map(is_pymtt, ("\ufeff[MTTDefaults]\r", "[ asis testget:x]", "[Reporter: x]\nplugin = TextFile")))
    assert not any(map(is_pymtt, ("[Test run: x]\n[Profile]\nplugin = a", "[Reporter: x]\nmodule = TextFile", "")))


LINES = ["[a]", "[b] x", " [c]", "k = v", "K: w = z", "  deeper", "\tj=1", "", "# c", "  ; c", "m =", "stray"]


@SEEDED
@given(st.lists(st.sampled_from(LINES), max_size=9))
def test_the_reader_agrees_with_configparser(lines):
    text, complaints = "\n".join(["[top]", *lines]), []
    ours = {s.title: {key: raw.text for key, raw in s.options.items()} for s in read(text, "f", complaints.append)}
    theirs = configparser.ConfigParser(interpolation=None)
    theirs.optionxform = str
    try:
        theirs.read_string(text)
    except (configparser.Error, AttributeError):
        assert complaints
    else:
        assert (complaints, ours) == (
            [],
            {name: {key: text.strip() for key, text in theirs[name].items()} for name in theirs.sections()},
        )


@SEEDED
@given(st.data())
def test_no_damage_to_a_file_gives_a_traceback(data):
    night = Path(__file__).with_name("night")
    lines = "".join((night / name).read_text() for name in ("build.ini", "run.ini", "report.ini")).split("\n")
    junk = [
        '"',
        "${",
        "${np}",
        "${url}",
        ":",
        ",",
        "\\",
        "\0",
        "Shell",
        "SLURM",
        "PRRTE",
        "ALPS",
        "Copy",
        "PMIxUnit",
        "${LOG:TestBuild_Suite.location}",
        "run_if = ${LOG:TestBuild_Suite.status}",
        "TestRun:Most",
        "TestBuild:Suite",
    ]
    for _ in range(data.draw(st.integers(1, 12))):
        line, other = data.draw(st.integers(0, len(lines) - 1)), data.draw(st.sampled_from(junk + lines))
        lines[line] = data.draw(st.sampled_from([other, lines[line].partition("=")[0] + "=" + other]))
    found = []
    environ = dict.fromkeys(("NIGHT", "SNAPSHOTS", "SERVER", "CONFIGURE"), "x")
    document = load("\n".join(lines), environ, found.append)
    assert "MTT" in document
    assert all(problem.origin.line for problem in found)


def test_any_text_survives_the_native_language(tmp_path):
    with standalone("t.ini", engine.Options(scratch=tmp_path, cwd=tmp_path), text="[T]\na = 1\n") as alone:
        scope = alone.step("T").scope

        @SEEDED
        @given(st.lists(st.sampled_from([*"\\\"'$@&()a \né", "@a@", "&eq(1,1)", "$a"])).map("".join))
        def check(text):
            assert [variant.text for variant in scope.evaluate(literal(text))] == [text]

        check()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[TestRun:r]\nplugin = IPMITool", "site.ini:2: the plugin 'IPMITool' is not supported; TestRun has OpenMPI"),
        ("[BIOS:b]\nplugin = WWulf3", "site.ini:2: the plugin 'WWulf3' is not supported"),
        ("[TestRnu:r]", "site.ini:1: 'TestRnu' is not a stage; did you mean 'TestRun'?"),
        ("[MTTDefaults]\nexecutor = combinatorial", "site.ini:2: the executor 'combinatorial' is not supported"),
        ("[TestGet:e]\nplugin = Environ\nrun_if = true", "site.ini:3: [TestGet:e]: 'run_if' is not supported here"),
        (RUN + "plugin = OpenMPI\ntimout = 1", "site.ini:7: [TestRun:r]: 'timout' is not supported here; did you mean"),
        (RUN + "plugin = SLURM\nfail_tests = a:b", "site.ini:7: fail_tests: expected NAME or NAME:EXIT_STATUS"),
        (BASE + "[TestBuild:b]\nparent = TestGet:z", "site.ini:5: parent: there is no section [TestGet:z]; did you"),
        (BASE + BASE.replace("[", "[ASIS "), "site.ini:4: [ASIS TestGet:s] has the same name as [TestGet:s]"),
        (BASE.replace("suite", "${ENV:NOPE}"), "site.ini:3: the environment variable NOPE is not set"),
        (BASE.replace("suite", "${src}"), "site.ini:3: ${src} is defined in a circle"),
        (BASE.replace("suite", "${LOG:x.location}"), "site.ini:3: ${LOG:x.location} names no field of a section"),
        (
            BASE.replace("suite", "${V:k7}")
            + "[V]\nk0=x\n"
            + "".join(f"k{n + 1}={f'${{k{n}}}' * 99}\n" for n in range(7)),
            "site.ini:9: k4 is longer than the limit",
        ),
    ],
    ids=range(13),
)
def test_what_is_not_supported_is_refused_by_name_and_line(text, problem):
    assert [found[: len(problem)] for found in problems(text)] == [problem]


def test_skipped_and_stopped_sections_are_not_looked_at():
    text = (
        RUN.replace("[TestRun", "[SKIP TestRun") + "plugin = ${ENV:NOPE}\n[STOP TestBuild:b]\n[Reporter:x]\nplugin = ?"
    )
    assert list(translated(text)) == ["MTT", "Test get: s", "SKIP Test build: b", "SKIP Test run: r"]


def test_git_keys_and_modules():
    get = translated("""
[DEFAULT]
host = example.invalid
[Site]
url = https://${host}/a$$b
[ASIS TestGet:s]
plugin = Git
url = ${Site:url}
password = ${ENV:TOKEN}
pr = 7
modules = gcc
modules_swap = old new
""", TOKEN="s3cret")["Test get: s"]  # fmt: skip
    assert (get["scm_url"], get["scm_rev"], get["as_is"]) == ("https://example.invalid/a$b", "pull/7/head", "yes")
    assert (get["env_module"], get["env_module_unload"]) == ("gcc\nnew", "old")
    assert get["scm_password"] == '&getenv("TOKEN")'


LAUNCHES = """
[LauncherDefaults:a]
plugin = OpenMPI
np = 1
options = --mca,btl,self
[LauncherDefaults:b]
plugin = SLURM
job_name = my job
[TestRun:r]
parent = TestGet:s
plugin = OpenMPI
ppn = 1
hostfile = ${ENV:ODD}
fail_tests = two
[TestRun:spaced]
parent = TestGet:s
plugin = OpenMPI
options = -v --mca btl self,tcp, -x A=@b@
skipped = 5
test_list = two
[TestRun:slurm]
parent = TestGet:s
plugin = SLURM
options = -N 1 -n 1
max_num_tests = 1
"""
ODD = "my &shell('touch hacked')"


def test_launch_commands_are_pymtts_and_a_converted_file_plans_the_same(mtt, suite):
    mtt.env["ODD"] = ODD
    ran = mtt.run(BASE + LAUNCHES)
    first = ["mpirun", "-np", "1", "-N", "1", "-hostfile", ODD, "--mca", "btl", "self"]
    assert [(shlex.split(test.command)[:-1], test.name, test.status) for test in ran.tests] == [
        (first, "one", "pass"),
        (first, "two", "pass"),
        (["mpirun", "-np", "1", "-v", "--mca", "btl", "self,tcp", "-x", "A=@b@"], "two", "skip"),
        (["srun", "--job-name", "my job", "-N", "1", "-n", "1"], "one", "pass"),
    ]
    assert mtt.command("convert", "-f", "test.ini", "-o", "native.ini").status == 0
    plans = [mtt.command("plan", "-f", name, "-s", mtt.scratch, "--json").out for name in ("test.ini", "native.ini")]
    assert plans[0].replace("test.ini", "native.ini") == plans[1]
    assert json.dumps(ran.tests[0].command) in plans[1]


def test_shell_sections_chain_and_a_harasser_runs_beside_each_test(mtt):
    ran = mtt.run(f"""
        [MTTDefaults:variables]
        plugin = Environ
        Word = $$HOME
        [MiddlewareBuild:tool]
        plugin = Shell
        shell_mode = true
        command = mkdir bin && ln -s /bin/cat bin/show
        [TestGet:s]
        plugin = Shell
        command = sh -c 'echo got > file'
        [TestBuild:first]
        plugin = Shell
        parent = TestGet:s
        middleware = MiddlewareBuild:tool
        command = sh -c 'show file > copy'
        [TestBuild:second]
        plugin = Shell
        parent = TestBuild:first
        command = mv copy *
        [LauncherDefaults:noise]
        plugin = Harasser
        trigger_scripts = sleep 60
        stop_scripts = touch {mtt.folder}/calm
        [TestRun:shows]
        plugin = Shell
        parent = TestBuild:second
        command = sh -c 'show "*"; echo "$$Word"'
        [TestRun:fails]
        plugin = Shell
        parent = TestRun:shows
        command = sh -c 'exit 77'
        fail_test = yes
        fail_returncode = 77
        """)
    assert (ran.status, [test.status for test in ran.tests]) == (0, ["pass", "pass"]), ran.out + ran.err
    assert Path(ran.tests[0].log).read_text() == "got\n$HOME\n"
    assert (mtt.folder / "calm").exists()


def test_flags_overrides_and_several_files(mtt, suite):
    mtt.write("a.ini", RUN + "plugin = OpenMPI\nnp = 3\n[TestRun:other]\nparent = TestGet:s\nplugin = OpenMPI\n")
    mtt.write("b.ini", "[TestRun:r]\ntest_list = one\n")
    arguments = ("a.ini", "b.ini", "-s", "TestGet:*,TestRun:r", "--description", "it's mine", "np=1")
    ran = mtt.command(*arguments, env={"MTT_ARGS": f"--scratch-dir={mtt.scratch} --stop-on-fail"})
    assert [(test.name, test.np) for test in ran.tests] == [("one", 1)], ran.err
    assert (ran.status, ran.view.info.description, ran.err) == (0, "it's mine", "")
    with pytest.raises(ConfigError, match="--loopforever is not supported"):
        mtt_arguments([str(mtt.folder / "a.ini"), "--loopforever"], {})
    native = ["-f", str(mtt.write("native.ini", "[MTT]\n")), "--loop", "-s", "TestRun:x"]
    assert mtt_arguments(native, {"MTT_ARGS": "-d"}) is None


def test_a_section_that_the_command_line_skips_has_no_effect(mtt, suite):
    unwanted = "[BIOS:b]\n[TestRun:cray]\nplugin = IPMITool\n[LauncherDefaults:np]\nplugin = OpenMPI\nnp = 1\n"
    ini = RUN + "plugin = OpenMPI\ntest_list = one\n" + unwanted
    ran = mtt.run(ini, "--skip-sections", "BIOS:b,*:cray,LauncherDefaults:np")
    assert [(shlex.split(test.command)[:-1], test.status) for test in ran.tests] == [(["mpirun"], "pass")], ran.err


def test_asis_keeps_the_first_copy(mtt, suite):
    ini = RUN.replace("[TestGet", "[ASIS TestGet") + "plugin = Shell\ncommand = ./one\n"
    mtt.run(ini)
    mtt.write("suite/one", "#!/bin/sh\nexit 1\n")
    assert (mtt.run(ini).status, mtt.run(ini.replace("ASIS ", "")).status) == (0, 1)


def test_an_empty_key_is_called_empty():
    assert problems("[TestGet:s]\nplugin =\n") == ["site.ini:2: [TestGet:s] plugin is empty, and needs a value"]


def test_a_run_keeps_going_past_a_section_that_cannot_be_translated(mtt, suite):
    text = BASE + "[TestBuild:b]\nparent = TestGet:s\nplugin = Nope\n"
    text += "[TestRun:after]\nparent = TestBuild:b\nplugin = Shell\ncommand = true\n"
    text += "[TestRun:odd]\nparent = TestGet:s\nplugin = Shell\ncommand = true\ntimout = x\n"
    text += "[TestRun:good]\nparent = TestGet:s\nplugin = Shell\ncommand = false\nfail_test = any text\n"
    ran = mtt.run(text)
    assert (ran.status, [line.split(":")[1] for line in ran.err.splitlines()]) == (2, ["6", "15"])
    ran = mtt.run(text, "--keep-going")
    statuses = {each.section: each.status for each in ran.results}
    wanted = {"Test build: b": "error", "Test run: after": "skip", "Test run: odd": "error", "Test run: good": "pass"}
    assert ran.status == 1
    assert wanted.items() <= statuses.items()
    assert mtt.command("convert", "-f", mtt.write("site.ini", text)).status == 2
