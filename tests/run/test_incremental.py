"""`--incremental` compiles only what has changed, and leaves nothing stale that could pass."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support import statuses, take_lines

MAKEFILE = "all: $(basename $(wildcard *.c))\n%: %.c\n\techo $@ >> $$MADE; cc -o $@ $<\n"
PASSING = '#include "status.h"\nint main(void) { return STATUS; }\n'
FAILING = "int main(void) { return 1; }\n"
INI = """
[Test get: suite]
module = Copytree
copytree_directory = suite
[Test build: suite]
test_get = suite
module = Shell
shell_build_command = make
[Test run: suite]
test_build = suite
specify_module = Find
np = 1
"""


class Loop:
    def __init__(self, mtt):
        self.mtt = mtt
        self.source = mtt.folder / "suite"
        mtt.env["MADE"] = str(mtt.folder / "made.log")
        mtt.write("suite/Makefile", MAKEFILE)
        mtt.write("suite/status.h", '#include "inner.h"\n')
        mtt.write("suite/inner.h", "#define STATUS 0\n")
        mtt.write("suite/one.c", PASSING)
        mtt.write("suite/two.c", "int main(void) { return 0; }\n")

    def edit(self, name, text):
        """With an old time, as a file that is put back has."""
        os.utime(self.mtt.write(f"suite/{name}", text), (1e9, 1e9))

    def run(self, *arguments):
        """The tests' statuses, and what was compiled."""
        self.ran = self.mtt.run(INI, *arguments)
        return statuses(self.ran.tests), sorted(take_lines(self.mtt.folder / "made.log"))

    @property
    def notes(self):
        return " ".join(self.ran.result("suite", "test_build").notes)


@pytest.fixture
def loop(mtt, require):
    require("cc", "make")
    return Loop(mtt)


BOTH_PASS = {"one": "pass", "two": "pass"}
ONE_FAILS = {"one": "fail", "two": "pass"}


def test_only_the_edit_is_compiled_and_a_normal_run_never_takes_the_result(loop):
    assert loop.run() == (BOTH_PASS, ["one", "two"])
    loop.edit("one.c", FAILING)
    assert loop.run("--incremental") == (ONE_FAILS, ["one"])
    assert "not a clean build" in loop.ran.out
    assert loop.run("--incremental") == (ONE_FAILS, [])
    assert "not a clean build" in loop.ran.result("suite", "test_build").reason
    loop.run("--test-run")
    assert loop.ran.status and "its last build was not clean" in loop.ran.out
    loop.edit("one.c", PASSING)
    assert loop.run("--incremental") == (BOTH_PASS, ["one"])
    assert loop.run() == (BOTH_PASS, ["one", "two"])
    assert loop.notes == ""


def test_a_header_that_the_makefile_leaves_out_reaches_those_who_include_it(loop):
    loop.run("--incremental")
    assert loop.notes == ""
    loop.edit("inner.h", "#define STATUS 1\n")
    loop.edit(".one.c.swp", "\0")
    assert loop.run("--incremental") == (ONE_FAILS, ["one"])


def test_a_deleted_file_or_a_new_rule_means_a_build_from_nothing(loop):
    loop.run()
    (loop.source / "one.c").unlink()
    assert loop.run("--incremental") == ({"two": "pass"}, ["two"])
    assert loop.notes == "built from nothing: one.c was deleted"
    loop.edit("Makefile", MAKEFILE.replace("cc ", "cc -O1 "))
    assert loop.run("--incremental") == ({"two": "pass"}, ["two"])
    assert loop.run("--incremental", "setenv=CFLAGS -O2") == ({"two": "pass"}, ["two"])


def test_the_old_program_does_not_run_after_a_compile_error(loop):
    loop.run()
    loop.edit("one.c", "broken")
    found, made = loop.run("--incremental")
    assert (loop.ran.status, made) == (1, ["one"]) and "pass" not in found.values()
    loop.edit("one.c", FAILING)
    assert loop.run("--incremental") == (ONE_FAILS, ["one"])


@pytest.mark.parametrize(
    ("command", "text"),
    [("true; make -k || true", "broken"), ("test -f one || make", FAILING), ("mkdir once && make", FAILING)],
)
def test_a_command_that_cannot_be_repeated_gets_a_new_tree(loop, command, text):
    assert loop.run(f"shell_build_command={command}")[0] == BOTH_PASS
    loop.edit("one.c", text)
    found, _ = loop.run("--incremental", f"shell_build_command={command}")
    assert found["two"] == "pass" and found.get("one") != "pass"
    assert "built from nothing" in loop.notes


def test_a_shared_cache_is_never_updated(loop, tmp_path):
    cache = ("--cache", tmp_path / "cache")
    loop.run(*cache)
    loop.edit("one.c", FAILING)
    assert loop.run("--incremental", *cache) == (ONE_FAILS, ["one", "two"])
    loop.edit("one.c", FAILING + "\n")
    assert loop.run("--incremental", *cache) == (ONE_FAILS, ["one"])
    loop.edit("one.c", PASSING)
    assert loop.run(*cache) == (BOTH_PASS, [])


LIBRARY = """
[MPI get: library]
module = Copytree
copytree_directory = library
[MPI install: library]
mpi_get = library
module = Autotools
[MPI Details: d]
exec = ./&test_executable()
"""


@pytest.fixture
def library(loop):
    """Its header gives the status of the test `one`. Its makefile names files by their whole path, as UCX's does."""
    loop.mtt.write("library/configure", '#!/bin/sh\necho configure >> $MADE\necho "PREFIX = ${1#*=}" > prefix.txt\n')
    install = "install:\n\tmkdir -p $(PREFIX)/lib && cp *.o api.h $(PREFIX)/lib\n"
    rules = f"all: a.o b.o\nCFLAGS = -g -I$(CURDIR)\n{install}"
    loop.mtt.write("library/Makefile", f"include prefix.txt\n{rules}")
    loop.mtt.write("library/api.h", "#define STATUS 0\n")
    loop.mtt.write("library/a.c", "#include <api.h>\nint a(void) { return STATUS; }\n")
    loop.mtt.write("library/b.c", "int b(void) { return 2; }\n")
    loop.edit("inner.h", "#include <api.h>\n")
    return loop.mtt.write("library.ini", LIBRARY + INI.replace("= make", "= CPATH=&test_prefix()/lib make"))


def test_an_install_is_not_configured_again_and_its_tests_are_built_anew(loop, library):
    mtt = loop.mtt
    assert statuses(mtt.run(library).tests) == BOTH_PASS
    assert take_lines(mtt.folder / "made.log") == ["configure", "one", "two"]
    mtt.write("library/api.h", "#define STATUS 1\n")
    ran = mtt.run(library, "--incremental")
    assert (statuses(ran.tests), take_lines(mtt.folder / "made.log")) == (ONE_FAILS, ["one", "two"])
    log = Path(ran.result("library", "mpi_install").log).read_text()
    assert "a.c" in log and "b.c" not in log
    mtt.run(library)
    assert take_lines(mtt.folder / "made.log") == ["configure", "one", "two"]


def compiles(log):
    """ccache's verdict on each compile."""
    return [word for word in take_lines(log) if word in ("direct_cache_hit", "preprocessed_cache_hit", "cache_miss")]


def test_ccache_serves_a_new_folder_whose_debug_information_names_its_files(loop, library, require):
    require("ccache", "readelf")
    mtt = loop.mtt
    log = mtt.folder / "ccache.log"
    mtt.env["CCACHE_STATSLOG"] = str(log)
    mtt.run(library, "keep_builds=1")
    assert compiles(log) == ["cache_miss", "cache_miss"]
    mtt.write("library/b.c", "int b(void) { return 3; }\n")
    prefix = Path(mtt.run(library, "keep_builds=1").result("library", "mpi_install").info["prefix"])
    assert compiles(log) == ["direct_cache_hit", "cache_miss"]
    described = subprocess.check_output(["readelf", "--debug-dump=info", prefix / "lib/a.o"], text=True)
    folder = re.search(r"DW_AT_comp_dir.*: (/.*)", described)[1]
    assert Path(folder, "a.c").resolve() == prefix.parent / "src/library/a.c"


def test_the_users_ccache_settings_win(loop, library, require):
    require("ccache")
    mtt = loop.mtt
    own = mtt.folder / "own"
    assert mtt.run(library, env={"CCACHE_DIR": str(own), "CCACHE_DISABLE": "1"}).status == 0
    assert not own.exists()
    assert mtt.run(library, "--clean-start", env={"CCACHE_DIR": str(own)}).status == 0
    assert list(own.glob("*/*/*")) and not list(mtt.scratch.glob("ccache/objects/*/*"))


def test_a_program_that_was_not_linked_again_means_a_build_from_nothing(loop):
    loop.edit("Makefile", "all: libs.a one\nlibs.a: two.o\n\tar rcs $@ $^\none: one.o\n\tcc -o $@ $< -L. -ls\n")
    loop.edit("one.c", "int status(void);\nint main(void) { return status(); }\n")
    loop.edit("two.c", "int status(void) { return 0; }\n")
    assert loop.run()[0] == {"one": "pass"}
    loop.edit("two.c", "int status(void) { return 1; }\n")
    assert loop.run("--incremental")[0] == {"one": "fail"}


def test_an_old_copy_of_an_edited_file_means_a_build_from_nothing(loop):
    loop.edit("Makefile", f"{MAKEFILE}all: run\nrun:\n\tmkdir run && cp input run\n")
    loop.edit("input", "old")
    loop.run()
    loop.edit("input", "new")
    loop.run("--incremental")
    assert loop.notes == "built from nothing: input has changed, but not the build's copy of it"
