import os
from pathlib import Path

import pytest

# Debian's package excludes environment-modules, so it is unpacked in a folder of its own.
LMOD = os.environ.get("MTTPY_TEST_LMOD", "") + "/usr/share/lmod/lmod/libexec/lmod"


@pytest.fixture(params=["modulecmd", LMOD], ids=["modules", "lmod"])
def env(request, mtt, require):
    require(request.param)
    folder = mtt.write("tool/bin/tool", "").parent
    mtt.write("modules/tool/1.0", f"#%Module\nsetenv TOOL {{a b;c}}\nprepend-path PATH {folder}\n").chmod(0o644)
    mtt.write("modules/other", "#%Module\nsetenv OTHER yes\n")
    return {"MODULEPATH": str(mtt.folder / "modules"), "HOME": str(mtt.folder), "LMOD_CMD": request.param}


def output(ran, name):
    return Path(ran.result(name).log).read_text().strip()


def test_loading_unloading_and_absence(mtt, env):
    ran = mtt.run(
        """
        [MTT]
        env_module = other
        [Step: loaded]
        env_module = tool/1.0
        env_module_unload = other, unknown
        env_module_optional = absent
        env_module_tries = 1
        setenv = SEEN &getenv(TOOL)
        command = echo "$TOOL|${PATH%%:*}|$OTHER|$SEEN"
        [Step: apart]
        command = echo "$TOOL|$OTHER"
        [Step: missing]
        env_module = absent
        env_module_tries = 1
        command = true
        [Step: probed]
        command = echo &module_available(other)&module_available(absent)
        """,
        env=env,
    )
    assert output(ran, "loaded") == f"a b;c|{mtt.folder}/tool/bin||a b;c"
    assert output(ran, "apart") == "|yes"
    assert output(ran, "probed") == "10"
    assert "cannot load the module absent" in ran.err
    assert ran.result("missing").status == "error"
    assert "test.ini:13: env_module: cannot load the module absent" in ran.result("missing").reason


def test_a_module_that_an_automounter_brings_late(mtt, env):
    # Looking at the folder is what makes it appear.
    mtt.write(
        "bin/ls", f"#!/bin/sh\nmkdir -p {mtt.folder}/late && cp {mtt.folder}/modules/other {mtt.folder}/late/tardy\n"
    )
    ini = f"[Step: t]\nenv_module_path = {mtt.folder}/late\nenv_module = tardy\ncommand = echo $OTHER\n"
    assert output(mtt.run(ini, env=env | {"PATH": f"{mtt.folder}/bin:{mtt.env['PATH']}"}), "t") == "yes"


def test_env_importer(mtt):
    mtt.write("my vars.sh", "echo chatter\nexport A='x\ny' B=$#\nunset GONE\nLOCAL=1\n[ -n '' ] && echo no\n")
    mtt.write("quits.sh", "exit 0\n")
    (mtt.folder / "windows.sh").write_bytes(b"\xef\xbb\xbfexport A=1\r\nexport B=2\r\n")
    ran = mtt.run(
        f"""
        [Step: good]
        env_importer = {mtt.folder}/my vars.sh
        command = echo "$A|$B|$GONE|$LOCAL"
        [Step: missing]
        env_importer = {mtt.folder}/absent.sh
        command = true
        [Step: quits]
        env_importer = {mtt.folder}/quits.sh
        command = true
        [Step: windows]
        env_importer = {mtt.folder}/windows.sh
        command = true
        """,
        env={"GONE": "1"},
    )
    assert output(ran, "good") == "x\ny|0||"
    assert [result.status for result in ran.tests[1:]] == ["error"] * 3
    assert "absent.sh" in ran.result("missing").reason
    assert "CRLF" in ran.result("windows").reason


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("prepend-path PATH {}/gone/bin", "error"),
        ("module load tool/1.0\nprepend-path PATH {}/gone/bin", "error"),
        ("prepend-path PATH {}/tool/sbin\nprepend-path LD_LIBRARY_PATH /usr/lib", "pass"),
    ],
)
def test_a_module_whose_prefix_is_gone(mtt, env, lines, status):
    mtt.write("modules/mpi/5.0", f"#%Module\n{lines.format(mtt.folder)}\n")
    result = mtt.run("[Step: s]\nenv_module = mpi/5.0\ncommand = true\n", env=env).result("s")
    assert result.status == status
    assert status == "pass" or f"mpi/5.0 points to {mtt.folder}/gone/bin" in result.reason


def test_limits_reach_the_test(mtt, require):
    require("modulecmd")
    mtt.write("modules/app", '#%Module\nputs stdout "ulimit -S -s 4000;"\n')
    mtt.write("limits.sh", "ulimit -n 200\n")
    mtt.write("t", "#!/bin/bash\necho $(ulimit -s) $(ulimit -n)\n")
    keys = f"env_module = app\nenv_module_path = {mtt.folder}/modules\nenv_importer = {mtt.folder}/limits.sh"
    assert output(mtt.run(f"[Test run: r]\nsimple_a:tests = ./t\n{keys}\n"), "t") == "4000 200"
