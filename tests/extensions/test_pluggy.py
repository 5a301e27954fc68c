"""Hooks act as someone who knows pluggy expects."""

import json
import textwrap

import pytest

from support import stack, take_lines

HEAD = """
from mttpy.api import *

def note(word):
    with open({notes!r}, "a") as file:
        print(word, file=file)
"""
TWO = "[Test run: x]\nsimple_a:tests = true false\nnp = 1\n"


@pytest.fixture
def plugins(mtt):
    """`plugins(one=CODE, ...)` gives the `[MTT]` section that loads these files. Their code may call `note(word)`."""

    def write(**files):
        for name, code in files.items():
            mtt.write(f"{name}.py", HEAD.format(notes=str(mtt.folder / "notes")) + textwrap.dedent(code))
        return f"[MTT]\nplugin_files = {', '.join(f'{name}.py' for name in files)}\n"

    return write


@pytest.fixture
def notes(mtt):
    return lambda: take_lines(mtt.folder / "notes")


@pytest.mark.parametrize(
    ("hook", "more", "times"),
    [
        ("mtt_result", "", 2),
        ("mtt_allocation", "", 1),
        ("mtt_test_run", "", 2),
        ("mtt_test_run", "[MPI Details: d]\nexec = env &test_executable()\n", 2),
        ("mtt_confine", "[mtt]\njobs = 2\n", 2),
        ("mtt_test_specify", "", 1),
    ],
)
@pytest.mark.parametrize("style", ["wrapper", "hookwrapper"])
def test_a_wrapper_fires_once_for_each_call(mtt, plugins, notes, hook, more, times, style):
    wrapper = f"""
        @hookimpl({style}=True)
        def {hook}():
            note("before")
            answer = yield
            note("after")
            return answer
        """
    bystander = "@hookimpl\ndef mtt_confine(command):\n    return command\n"
    ran = mtt.run(plugins(wrapper=wrapper, bystander=bystander) + TWO + more)
    assert sorted(test.status for test in ran.tests) == ["fail", "pass"]
    assert sorted(notes()) == ["after"] * times + ["before"] * times


def test_a_wrapper_changes_an_exec_launch_with_keys_of_its_own(mtt, plugins):
    code = """
        class PrefixKeys(Keys):
            prefix_with: Words = key("What goes before each command.")

        @hookimpl(wrapper=True)
        def mtt_test_run(keys: PrefixKeys):
            command = yield
            return command._replace(argv=(*keys.prefix_with, *command.argv))
        """
    ini = plugins(prefix=code) + "prefix_with = echo\n" + TWO + "[MPI Details: d]\nexec = &test_executable()\n"
    ran = mtt.run(ini)
    assert [(test.command, test.status) for test in ran.tests] == [("echo true", "pass"), ("echo false", "pass")]
    assert "no errors, no warnings" in mtt.command("check", "-f", "test.ini").out


def test_a_wrapper_sees_the_modules_own_exception(mtt, plugins):
    module = "@hookimpl\ndef mtt_test_specify():\n    raise KeyError\n"
    wrapper = """
        @hookimpl(wrapper=True)
        def mtt_test_specify():
            try:
                return (yield)
            except KeyError:
                return [Case("true")]
        """
    ran = mtt.run(plugins(lister=module, rescue=wrapper) + "[Test run: x]\nspecify_module = lister\n")
    assert [(test.name, test.status) for test in ran.tests] == [("true", "pass")]


def test_every_plugin_hears_a_broadcast_in_pluggys_order(mtt, plugins, notes):
    code = "@hookimpl({})\ndef mtt_result(result):\n    note({!r})\n    return 'an answer stops nobody'\n"
    files = {"a": code.format("tryfirst=True", "a"), "b": code.format("", "b"), "c": code.format("", "c")}
    mtt.run(plugins(**files) + "[Step: s]\ncommand = true\n")
    assert notes() == ["a", "c", "b"]


def test_a_plugin_that_fails_in_a_broadcast_stops_no_other(mtt, plugins, notes):
    heard = "@hookimpl\ndef mtt_killed():\n    note('heard')\n"
    failing = "@hookimpl(tryfirst=True)\ndef mtt_killed():\n    1 / 0\n"
    ran = mtt.run(plugins(heard=heard, failing=failing) + "[Step: s]\ncommand = sleep 9\ntimeout = 0.2\n")
    assert (ran.tests[0].status, notes()) == ("timeout", ["heard"])
    assert "failing.py raised ZeroDivisionError" in ran.tests[0].notes[0]


def test_each_confiner_gets_the_last_ones_command(mtt, plugins):
    code = "@hookimpl\ndef mtt_confine(command):\n    return command._replace(env={{**command.env, {!r}: '1'}})\n"
    step = "[Test run: x]\nsimple_a:tests = printenv\nargv = ONE TWO OMPI_MCA_orte_tmpdir_base\nnp = 1\n"
    ran = mtt.run(plugins(one=code.format("ONE"), two=code.format("TWO")) + step, "-j", "2")
    assert ran.status == 0


def test_specname_names_the_hook(mtt, plugins, notes):
    code = """
        @hookimpl(specname="mtt_result")
        def first(result):
            note("first")

        @hookimpl(specname="mtt_result")
        def second(result):
            note("second")

        @hookimpl(specname="mtt_test_specify")
        def list_them():
            return [Case("true")]
        """
    ran = mtt.run(plugins(mine=code) + "[Test run: x]\nspecify_module = mine\n")
    assert (ran.status, sorted(notes())) == (0, ["first", "second"])


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize("installed", [False, True])
def test_a_misspelt_hook_is_an_error(mtt, plugins, install, command, installed):
    code = "from mttpy.api import hookimpl\n@hookimpl\ndef mtt_reslt(result):\n    pass\n"
    ini = TWO
    if installed:
        install("acme", {"mttpy.plugins": ["acme = acme"]}, code)
    else:
        ini = plugins(mine=code) + TWO
    ran = mtt.command(command, "-f", mtt.write("test.ini", ini))
    assert ran.status == 2
    assert "implements 'mtt_reslt', which is not a hook; did you mean 'mtt_result'?" in ran.out + ran.err


def test_an_optional_hook_of_a_later_release_is_left_alone(mtt, plugins):
    code = "@hookimpl(optionalhook=True)\ndef mtt_of_the_future():\n    pass\n"
    assert mtt.run(plugins(mine=code) + "[Step: s]\ncommand = true\n").status == 0


def test_a_module_answers_only_where_it_is_named(mtt, plugins):
    code = "@hookimpl(tryfirst=True)\ndef mtt_test_specify():\n    return [Case('echo')]\n"
    ran = mtt.run(plugins(mine=code) + "[Test run: y]\nspecify_module = mine\n" + TWO)
    assert [test.name for test in ran.tests] == ["echo", "true", "false"]


@pytest.mark.parametrize("wdir", ["", "wdir = /tmp"])
def test_a_launcher_gets_a_program_that_it_can_start(mtt, plugins, wdir):
    code = """
        @hookimpl
        def mtt_test_run(step, job):
            return Command(("env", job.executable), step.workdir, step.env)
        """
    ini = stack(mtt, run=f"mpi_details = own\n{wdir}") + "[MPI Details: own]\nmodule = own\n"
    assert mtt.run(plugins(own=code) + ini).result("program").status == "pass"


def test_a_plugins_allocation_gives_the_default_np(mtt, plugins):
    code = "@hookimpl\ndef mtt_allocation():\n    return Allocation('local', (Host('here', 64),))\n"
    ran = mtt.run(plugins(big=code) + "[Test run: x]\nsimple_a:tests = echo\nargv = &env_hosts(3)\n")
    assert [(test.np, test.argv) for test in ran.tests] == [(64, "here:64")]


def test_a_dialect_from_outside_is_run_checked_and_converted(mtt, install):
    code = """
        from mttpy.api import Entry, Origin, Section, Translated, hookimpl

        @hookimpl
        def mtt_dialect(file):
            if file.path.suffix != ".steps":
                return None
            sections = []
            for number, line in enumerate(file.text.splitlines(), 1):
                origin = Origin(str(file.path), number)
                sections.append(Section(f"Step: line {number}", origin, {"command": Entry(line, origin)}))
            return Translated(sections, file.overrides)
        """
    install("acme", {"mttpy.plugins": ["acme = acme"]}, code)
    assert [test.status for test in mtt.run(mtt.write("a.steps", "true\nfalse\n")).tests] == ["pass", "fail"]
    assert "[Step: line 2]\ncommand = false" in mtt.command("convert", "-f", "a.steps").out
    assert "b.steps:2: error" in mtt.command("check", "-f", mtt.write("b.steps", "true\n&nope()\n")).out


@pytest.mark.parametrize(
    "body",
    ["if result.status == 'fail':\n        yield", "yield\n    yield", "yield\n    raise ValueError"],
    ids=["no yield", "two yields", "raises"],
)
def test_a_faulty_wrapper_of_results_is_named_and_loses_none(mtt, plugins, body):
    ran = mtt.run(plugins(faulty=f"@hookimpl(wrapper=True)\ndef mtt_result(result):\n    {body}\n") + TWO)
    assert (ran.view.state, [test.status for test in ran.tests]) == ("finished", ["pass", "fail"])
    assert "faulty" in ran.err
    assert "Traceback" not in ran.err


def test_an_old_style_wrappers_answer_is_checked(mtt, plugins):
    code = "@hookimpl(hookwrapper=True)\ndef mtt_test_run():\n    (yield).force_result('echo')\n"
    ran = mtt.run(plugins(old=code) + TWO)
    assert {test.status for test in ran.tests} == {"error"}
    assert "returned str from mtt_test_run, not Command" in ran.tests[0].reason


def test_a_plugin_objects_properties_are_left_alone(mtt, install):
    code = """
        from mttpy.api import hookimpl

        class Lazy:
            @property
            def connection(self):
                raise RuntimeError("not yet")

            @hookimpl
            def mtt_result(self, result):
                print("heard", result.name)

        plugin = Lazy()
        """
    install("acme", {"mttpy.plugins": ["acme = acme:plugin"]}, code)
    assert "heard true" in mtt.run(TWO).out


def test_a_module_may_call_anothers_hook_and_take_keys_with_a_default(mtt, plugins):
    code = """
        from mttpy_plugins.analyze.correctness import mtt_test_analyze as usual

        class FloorKeys(Keys):
            floor: int = key("The least.")

        @hookimpl
        def mtt_test_analyze(keys: FloorKeys = None):
            return Findings("fail", f"under {keys.floor}")

        @hookimpl(wrapper=True, specname="mtt_test_analyze")
        def any_keys(keys: Keys):
            return (yield)
        """
    ran = mtt.run(plugins(own=code) + TWO + "analyze_module = own\nfloor = 9\n")
    assert [test.reason for test in ran.tests] == ["under 9", "under 9"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def mtt_launchers():\n    return [Launcher('x', ('x',), noise='(')]", "x has a wrong regular expression"),
        ("def mtt_schedulers():\n    raise ValueError('down')", "raised ValueError: down"),
        ("def mtt_subcommands():\n    return []", "only an installed package"),
    ],
)
def test_check_finds_a_plugin_that_cannot_work(mtt, plugins, code, message):
    ran = mtt.command("check", "-f", mtt.write("a.ini", plugins(own=f"@hookimpl\n{code}\n") + TWO))
    assert ran.status == 2
    assert message in ran.out + ran.err


def test_a_launchers_pattern_may_have_flags(mtt, install):
    code = "@hookimpl\ndef mtt_launchers():\n    return [Launcher('x', ('x',), noise='(?i)^NOISE')]\n"
    install("acme", {"mttpy.plugins": ["acme = acme"]}, f"from mttpy.api import *\n{code}")
    ran = mtt.run("[Step: s]\ncommand = echo noise error; echo error: real; exit 1\n")
    assert ran.status == 1
    cause = json.loads(mtt.command("triage", "-s", str(ran.scratch), "--json").out)
    assert "error: real" in cause["summary"]
