"""A compiler or make that fails in a build is not lost, and costs only the tests that it did not build."""

import subprocess

import pytest

from mttpy.process.scripts import default_shell, prepare_script
from mttpy.run.build_failures import builder_failures
from support import statuses

MAKEFILE = "all: broken good\nbroken good:\n\tmkdir -p bin; cc $@.c -o bin/$@\n"


def project(mtt, build, broken="syntax error", module="Shell\nshell_build_command"):
    mtt.write("src/good.c", "int main() { return 0; }\n")
    mtt.write("src/broken.c", f"{broken}\n")
    mtt.write("src/Makefile", MAKEFILE)
    mtt.write("src/all.sh", "mkdir -p bin\nfor t in broken good; do cc $t.c -o bin/$t 2>$t.messages; done\n")
    if "loop.mk" in build:
        mtt.write("src/loop.mk", "all:\n\tfor t in broken good; do $(MAKE) $$t; done\n")
    return f"""
[Test get: g]
module = Copytree
copytree_directory = src
[Test build: b]
test_get = g
module = {module} = <<X
{build}
X
[Test run: r]
test_build = b
np = 1
simple_a:tests = &find_executables("bin")
"""


def run_script(mtt, text):
    """What it prints, and the failures that count. Its compiler and make always fail."""
    for name in ("cc", "make", "mpicc", "patch"):
        mtt.write(f"bin/{name}", "#!/bin/sh\nexit 2\n")
    shell, prepared = prepare_script(text, default_shell(), report_failed_lines=True)
    record = mtt.folder / "record"
    env = {"PATH": f"{mtt.folder}/bin:/usr/bin:/bin", "MTTPY_FAILED_LINES": "lines", "MTTPY_FAILED_BUILDERS": record}
    watched, plain = (
        subprocess.run([*shell, "-c", each], cwd=mtt.folder, env=env, capture_output=True, text=True, check=False)
        for each in (prepared, text)
    )
    assert (watched.returncode, watched.stdout) == (plain.returncode, plain.stdout)
    return builder_failures(record, None).lost


@pytest.mark.parametrize(
    "script",
    [
        "cc a.c",
        "cc a.c 2>&1 | tee log",
        "for f in a; do cc $f.c; done",
        "echo a | while read f; do cc $f.c; done",
        "(cd . && make | cat)",
        "f() { make; echo made; }; f",
        "function f { make; echo made; }; f",
        "make && make install",
        "if true; then make && echo made; fi",
        "cc a.c &\nwait",
        'CC=mpicc; "$CC" a.c',
        'run() { "$@"; }; all() { ${MAKE:-make} -j 4; true; }; run all',
        "./bin/mpicc a.c",
        "CFLAGS='-g -O2' make",
        "time nice make clean all",
        "echo a.c | xargs cc",
        "case gcc in\ncc | icc) ;;\ngcc) cc a.c;;\nesac",
        "cat <<E\nit's\nE\nmake # it's",
        "set -euo pipefail; make",
        "set -x; make",
        "make -k 2>&1 | tee log || exit 1",
        "if make | tee log; then echo made; fi",
        "make | tee log\nif [ $? -ne 0 ]; then exit 1; fi",
        "(cd . && make) 2>&1 | tee log || exit 1",
        "cd nowhere && make",
        'eval "cc a.c"',
        "LC_ALL=$LANG cc a.c | cat",
        "command cc a.c | cat",
        "IFS=:; make all",
        "patch -p1 < /dev/null",
        "{ make; echo made; } | tee log",
        "( make -k; echo done ) >log 2>&1 || exit 1",
        "for t in a; do cc $t.c; true; done || exit 1",
        "build() { cc a.c; true; }; build || exit 1",
        "build() { cc a.c; true; }; if ! build; then exit 1; fi",
        "out=$(cc a.c -o a 2>&1)",
        "{ make; echo made; } | grep -v Entering || exit 1",
        "make >log || cat log",
    ],
)
def test_a_failure_is_found_wherever_it_stands(mtt, script):
    assert len(run_script(mtt, f"{script}\necho $? done")) == 1


@pytest.mark.parametrize(
    "script",
    [
        "cc probe.c || true",
        "if cc probe.c; then echo yes; fi",
        "if cc probe.c && ./a.out; then echo yes; fi",
        "have() { cc probe.c; }; have || echo no",
        "(cd . && make) || true",
        "cc probe.c && HAVE=1",
        "patch --dry-run < /dev/null",
        "cc probe.c 2>&1 | tee log || true",
        "if cc probe.c 2>&1 | grep -q error; then echo no; fi",
        "set -o pipefail; if cc probe.c | cat; then echo yes; fi",
        "cc probe.c\nrc=$?\nif [ $rc = 0 ]; then echo yes; fi",
        "if true &&\n cc probe.c &&\n ./a.out\nthen echo yes; fi",
        "make -q t; make cleanall; mpicc --showme:version",
        "cd nowhere && make clean; cd nowhere && make || true",
        "cc probe.c && echo yes || echo no",
        "command -v ifort >/dev/null && make fortran",
        "case a\nin\n gcc|cc) echo x;;\nesac",
        "cc probe.c\nif test $? -eq 0; then echo yes; fi",
        "make clean; make -C . distclean; icc --version",
        "rm nothing; grep -c make /dev/null; command -v make",
        "cat <<-'E'\nmake\n\tE\necho 'a\nmake' \"b\nmake $(echo \"c; make\")\" \\\nmake",
        "a=(cc make); x=1; echo ${a[1]} $((x << 1)); [[ $x && $x ]]; (( $x )); for cc in make; do echo $cc; done",
        "build_one() { echo $CC; }; CC=mpicc build_one",
        "set -x; /bin/sh -c 'echo text' >out 2>&1; cat out",
        "sh -c 'sleep 0.5; echo still here' & p=$!; sleep 0.1; kill $p",
        "make() { echo mine; }; make; $NOTHING; > make; A=$(echo a b) env | grep ^A=",
    ],
)
def test_probes_and_harmless_lines_are_left_alone(mtt, script):
    assert run_script(mtt, f"{script}\necho $? done") == []


@pytest.mark.parametrize(
    ("build", "module"),
    [
        ("mkdir bin\ncc broken.c -o bin/broken\ncc good.c -o bin/good", "Shell\nshell_build_command"),
        ("make -k", "Shell\nshell_build_command"),
        ("make clean\nsh -c 'make -k; true'", "Shell\nshell_build_command"),
        ("cc nothing.c || true\nsh -c 'make -k; true'", "Shell\nshell_build_command"),
        ("sh -c 'make -k' >log 2>&1\ntrue", "Shell\nshell_build_command"),
        ("sh -c 'make -k 2>errors; true'", "Shell\nshell_build_command"),
        ("sh -c 'make -k' 2>&1 | tee /dev/null || exit 1", "Shell\nshell_build_command"),
        ("make -i", "Shell\nshell_build_command"),
        ("make -i >log 2>&1", "Shell\nshell_build_command"),
        ("sh all.sh", "Shell\nshell_build_command"),
        ("make -f loop.mk", "Shell\nshell_build_command"),
        ("sh all.sh || exit 1", "Shell\nshell_build_command"),
        (
            "mkdir bin\nfind . -name '*.c' -exec sh -c 'cc $0 -o bin/$(basename $0 .c)' {} \\;",
            "Shell\nshell_build_command",
        ),
        ("-k", "Autotools\nmake_all_arguments"),
    ],
)
def test_what_did_build_runs_and_what_is_gone_is_an_error_every_night(mtt, build, module):
    first = mtt.run(project(mtt, build, "int main() { return 0; }", module))
    ids = {test.id for test in first.tests}
    assert first.status == 0
    for arguments in ([], ["--cache", "cache"], ["--test-run"]):
        ran = mtt.run(project(mtt, build, module=module), *arguments)
        assert (ran.status, ran.result("b").status) == (1, "fail")
        assert (statuses(ran.tests), {test.id for test in ran.tests}) == ({"good": "pass", "broken": "error"}, ids)


@pytest.mark.parametrize(
    "line",
    [
        "sh -c 'cc broken.c' || true",
        "X=$(cc broken.c || true)",
        'eval "cc broken.c" || true',
        "LC_ALL=$LANG cc broken.c || true",
        "make -f probes.mk",
        "sh -c 'if cc broken.c 2>probe.log; then :; fi'",
    ],
)
def test_a_failure_further_down_that_was_decided_on_is_harmless(mtt, line):
    mtt.write("src/probes.mk", "all:\n\t-cc broken.c\n\t@if cc broken.c; then :; fi\n\t$(MAKE) broken || echo no\n")
    ran = mtt.run(project(mtt, f"sh -c true\n{line}\nmake good"))
    assert (ran.status, statuses(ran.tests)) == (0, {"good": "pass"})


@pytest.mark.parametrize(("build", "nights"), [("make -k || true", 2), ("make -i >/dev/null 2>&1", 1)])
def test_a_test_that_is_gone_after_a_tolerated_failure_is_an_error(mtt, build, nights):
    assert mtt.run(project(mtt, build, "int main() { return 0; }")).status == 0
    for _ in range(nights):
        assert statuses(mtt.run(project(mtt, build)).tests) == {"good": "pass", "broken": "error"}


def test_a_test_that_is_removed_beside_an_old_probe_is_an_error_only_once(mtt):
    mtt.run(project(mtt, "cc nothing.c || true\nmake", "int main() { return 0; }"))
    assert [mtt.run(project(mtt, "cc nothing.c || true\nmake good")).status for _ in range(2)] == [1, 0]


def test_a_partial_build_holds_back_what_needs_it(mtt):
    ran = mtt.run(project(mtt, "make -k") + "[Step: publish]\nneeds = Test build: b\ncommand = true\n")
    assert statuses(ran.tests) == {"good": "pass", "publish": "skip"}


def test_a_harmless_failure_is_noted_by_its_own_words(mtt):
    ran = mtt.run(project(mtt, "make clean\nmake good"))
    assert (ran.status, ran.result("b").notes) == (0, ("line 1 failed with status 2: make clean",))


def test_a_shell_get_is_strict(mtt):
    ran = mtt.run("[Test get: g]\nmodule = Shell\nshell_get_command = false | cat; touch file\n")
    assert ran.result("g").status == "fail"


def test_a_rejected_patch_in_a_copy_hook_fails_the_build(mtt):
    mtt.write("src/fix", "--- good.c\n+++ good.c\n@@ -1 +1 @@\n-other\n+new\n")
    ini = project(mtt, "make good").replace(
        "= src\n", "= src\ncopytree_post_copy = <<E\npatch -f -p0 < fix\necho patched\nE\n"
    )
    assert mtt.run(ini).result("b").reason == "`patch -f -p0`: exit status 1"


@pytest.mark.parametrize(
    "line",
    [
        "gfortran bad.f90",
        "mpiifort bad.f90",
        "cc gone.c",
        "cc -fnonsense good.c",
        "cc -fdiagnostics-color=always broken.c",
    ],
)
def test_any_error_of_a_compiler_in_a_suites_script_counts(mtt, line):
    mtt.write("src/bad.f90", "use nothing\nend\n")
    mtt.write("src/build.sh", f"#!/bin/sh\n{line}\nmake good\n")
    assert mtt.run(project(mtt, "./build.sh")).result("b").status == "fail"


@pytest.mark.parametrize(
    ("recipe", "status"),
    [
        ("cd .; $(MAKE) broken; cd ..", "fail"),
        ("$(CC) broken.c 2>&1 | tee log", "fail"),
        ("for d in .; do if [ -d $$d ]; then $(MAKE) broken; fi; true; done", "fail"),
        ("$(foreach t,broken good,$(CC) $(t).c;)", "fail"),
        ("echo $(shell cc broken.c 2>probe.log && echo 1)\nclean:\n\tfor d in .; do $(MAKE) clean; done", "pass"),
    ],
)
def test_a_makefile_may_lose_a_failure_or_probe(mtt, recipe, status):
    mtt.write("src/own.mk", f"all:\n\t{recipe}\n")
    assert mtt.run(project(mtt, "make -f own.mk\nmake good")).result("b").status == status


@pytest.mark.parametrize("probe", ["if cc broken.c; then :; fi", "cc broken.c 2>probe.log || echo no"])
def test_a_suites_script_may_probe(mtt, probe):
    mtt.write("src/build.sh", f"#!/bin/sh\n{probe}\nmkdir bin\ncc good.c -o bin/good\n")
    assert mtt.run(project(mtt, "./build.sh")).status == 0


@pytest.mark.parametrize("padding", [0, 183])
def test_a_failed_compile_shows_no_part_of_a_secret(mtt, padding):
    ini = project(mtt, f"cc -D{'A' * padding}=$MY_TOKEN broken.c | cat\nmake good")
    ran = mtt.run(ini, env={"MY_TOKEN": "Zq9xK2mW7vB4Abcdefgh"})
    stored = [path.read_bytes() for path in ran.scratch.rglob("*") if path.is_file()]
    assert ran.result("b").status == "fail"
    assert b"Zq9xK2" not in b"".join([ran.out.encode(), *stored])
