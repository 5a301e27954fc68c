"""A plugin that is broken, clashes or raises is named, and harms nothing else."""

from pathlib import Path

import pytest

GOOD = """
[Step: good]
command = true
[Reporter: json]
module = JSON
"""
BUILD = "[Test get: x]\nmodule = {get}\n[Test build: x]\ntest_get = x\nmodule = {build}\n"
RUN = "[Test run: x]\nnp = 1\n"
TRUE = RUN + "simple_a:tests = true\n"
USES = {
    "mtt_mpi_get": "[MPI get: x]\nmodule = Acme\n",
    "mtt_mpi_install": "[MPI get: x]\nmodule = Noop\n[MPI install: x]\nmpi_get = x\nmodule = Acme\n",
    "mtt_test_get": BUILD.format(get="Acme", build="Noop"),
    "mtt_test_build": BUILD.format(get="Noop", build="Acme"),
    "mtt_test_specify": RUN + "specify_module = Acme\n",
    "mtt_test_run": "[MPI Details: x]\nmodule = Acme\n" + TRUE + "mpi_details = x\n",
    "mtt_test_analyze": TRUE + "analyze_module = Acme\n",
    "mtt_wrap": "[Wrapper: x]\nmodule = Acme\n" + TRUE + "wrappers = x\n",
    "mtt_service": "[Service: x]\nmodule = Acme\n" + TRUE + "services = x\n",
}
AS_MODULE = {"mttpy.modules": ["acme = acme"]}


def hook(name, body, arguments=""):
    return f"from mttpy.api import *\n@hookimpl\ndef {name}({arguments}):\n    {body}\n"


@pytest.mark.parametrize("name", USES)
def test_a_module_that_raises_costs_only_its_own_section(mtt, install, name):
    install("acme", AS_MODULE, hook(name, "1 / 0"))
    ran = mtt.run(USES[name] + GOOD)
    (error,) = [result for result in ran.results if result.status == "error"]
    assert "acme (acme 2.5) raised ZeroDivisionError" in error.reason
    assert 'acme.py", line 4' in Path(error.log).read_text()
    assert (ran.status, ran.result("good").status) == (1, "pass")
    assert (mtt.scratch / "report.json").exists()


@pytest.mark.parametrize("name", USES)
def test_a_module_that_returns_the_wrong_thing_is_named(mtt, install, name):
    install("acme", AS_MODULE, hook(name, "return 'text'"))
    ran = mtt.run(USES[name] + GOOD)
    (error,) = [result for result in ran.results if result.status == "error"]
    assert "acme (acme 2.5) returned" in error.reason
    assert (ran.status, ran.result("good").status) == (1, "pass")


@pytest.mark.parametrize("body", ["raise SystemExit(0)", "return 7"])
def test_a_faulty_reporter_stops_no_other(mtt, install, body):
    install("acme", AS_MODULE, hook("mtt_report", body))
    ran = mtt.run("[Reporter: first]\nmodule = Acme\n" + GOOD)
    assert ran.status == 3
    assert "[Reporter: first] plugin acme (acme 2.5)" in ran.err
    assert (mtt.scratch / "report.json").exists()


def test_an_observer_that_raises_is_named_once(mtt, install):
    install("acme", {"mttpy.plugins": ["acme = acme"]}, hook("mtt_result", "raise KeyError(result.name)", "result"))
    ran = mtt.run(TRUE + GOOD)
    assert [test.status for test in ran.tests] == ["pass", "pass"]
    assert ran.err.count("acme (acme 2.5) raised KeyError") == 1


@pytest.mark.parametrize("body", ["1 / 0", "raise SystemExit(0)"])
def test_a_funclet_that_raises_is_named_with_its_line(mtt, install, body):
    code = f"from mttpy.api import funclet\n@funclet()\ndef acme():\n    {body}\n"
    install("acme", {"mttpy.funclets": ["acme = acme"]}, code)
    ran = mtt.run(TRUE + "argv = &acme()\n")
    assert ran.status in (1, 2)
    assert "test.ini:4: " in ran.out + ran.err
    assert "&acme()" in ran.out + ran.err


def test_a_broken_plugin_is_named_where_it_is_used_and_nowhere_else(mtt, install):
    groups = {**AS_MODULE, "mttpy.funclets": ["acme = acme"], "mttpy.features": ["acme_key = acme"]}
    install("acme", groups, "import no_such_library")
    broken = "acme (acme 2.5) cannot be loaded: ModuleNotFoundError: No module named 'no_such_library'"
    unused = mtt.run(GOOD)
    assert (unused.status, unused.err) == (0, "")
    for ini in (USES["mtt_test_get"], TRUE + "acme_key = 1\n", TRUE + "argv = &acme()\n"):
        used = mtt.run(ini)
        assert used.status == 2
        assert broken in used.err
    listed = mtt.command("plugins")
    assert listed.status == 1
    assert broken in listed.out


def test_a_broken_always_loaded_plugin_is_a_warning(mtt, install):
    install("acme", {"mttpy.plugins": ["acme = acme"]}, "def broken(:")
    ran = mtt.run(GOOD)
    assert ran.status == 0
    assert ran.err.count("acme (acme 2.5) cannot be loaded: SyntaxError") == 1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (hook("mtt_test_get", "pass", "stepp"), "stepp"),
        (hook("mtt_test_get", "pass", "keys: dict"), "subclass of mttpy.api.Keys"),
        ("def mtt_test_get(step): pass", "@hookimpl"),
    ],
    ids=["argument", "keys", "no decorator"],
)
def test_a_wrong_declaration_is_explained(mtt, install, code, message):
    install("acme", AS_MODULE, code)
    ran = mtt.run(USES["mtt_test_get"])
    assert ran.status == 2
    assert message in ran.err


def test_a_clash_names_both(mtt, install):
    install("acme", {"mttpy.modules": ["noop = acme"]}, hook("mtt_test_get", "return Source(None, '')"))
    install("rival", {"mttpy.modules": ["noop = rival"]}, hook("mtt_test_get", "return Source(None, '')"))
    ran = mtt.run(BUILD.format(get="Noop", build="Noop"))
    listed = mtt.command("plugins")
    assert (ran.status, listed.status) == (2, 1)
    for text in (ran.err, listed.out.partition("clash")[2]):
        assert "acme (acme 2.5)" in text
        assert "rival (rival 2.5)" in text


def test_a_clash_of_funclets_is_listed(mtt, install):
    code = "from mttpy.api import funclet\n@funclet()\ndef hostname():\n    return 'mine'\n"
    install("acme", {"mttpy.funclets": ["acme = acme"]}, code)
    listed = mtt.command("plugins")
    assert listed.status == 1
    assert all(word in listed.out.partition("clash")[2] for word in ("hostname", "acme (acme 2.5)"))


@pytest.mark.parametrize("text", [None, "def broken(:"], ids=["missing", "broken"])
def test_a_site_file_that_cannot_be_loaded_stops_the_run(mtt, text):
    """It may hold a hook that the site relies on."""
    if text:
        mtt.write("mine.py", text)
    ran = mtt.run("[MTT]\nplugin_files = mine.py\n" + GOOD)
    assert (ran.status, ran.results) == (2, [])
    assert "test.ini:2: " in ran.err
    assert "mine.py" in ran.err


def test_a_feature_and_a_hook_wrapper_from_outside(mtt, install):
    code = """
        from mttpy.api import Keys, hookimpl, key

        class TagKeys(Keys):
            tag: str = key("A note.")

        @hookimpl
        def mtt_around_job(step, keys: TagKeys, run):
            return run(step)._replace(notes=(keys.tag,))

        @hookimpl(wrapper=True)
        def mtt_test_specify():
            return [case._replace(name="renamed") for case in (yield)]
        """
    install("acme", {"mttpy.features": ["tag = acme"], "mttpy.plugins": ["acme = acme"]}, code)
    ran = mtt.run(TRUE + "tag = seen\n" + GOOD)
    assert {test.name: test.notes for test in ran.tests} == {"renamed": ("seen",), "good": ()}
