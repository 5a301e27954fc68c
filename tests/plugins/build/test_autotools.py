import os
from pathlib import Path

import pytest

from mttpy_plugins.build.autotools import parse_arguments
from plugins.get.sites import commit

CONFIGURE = """#!/bin/sh
echo "$0 $*" >> "$CALLS"
for word; do case $word in --prefix=*) prefix=${word#*=};; esac; done
cat > Makefile <<END
all check clean:
\t@echo "make \\$@ \\$(WHO)" >> $CALLS
\t@\\$(ALSO)
install:
\t@echo "make install" >> $CALLS; mkdir -p $prefix/bin; touch $prefix/bin/program
END
"""


@pytest.fixture
def install(mtt):
    """Install a project that records its calls. Gives the result and the calls."""
    mtt.write("project/configure", CONFIGURE)
    mtt.write("project/autogen.sh", '#!/bin/sh\necho "$0 $*" >> "$CALLS"\n')
    calls = mtt.folder / "calls"

    def run(*lines):
        calls.write_text("")
        ini = "[MPI get: p]\nmodule = Copytree\ncopytree_directory = project\n[MPI install: i]\nmpi_get = p\n"
        result = mtt.run(ini + "\n".join(lines) + "\n", env={"CALLS": str(calls)}).result("i")
        return result, calls.read_text().replace(result.info.get("prefix", "\0"), "PREFIX").splitlines()

    return run


@pytest.mark.parametrize("module", ["OMPI", "MPICH2", "Autotools"])
def test_each_module_takes_its_own_prefix_before_the_plain_key(install, module):
    own = module.lower()
    result, calls = install(
        f"module = {module}",
        "configure_arguments = --plain",
        f'{own}_configure_arguments = <<END\n--a\nCFLAGS="-g -O0"\nEND',
        f"{own}_autogen = 1",
        "autogen_arguments = --quick",
        "make_all_arguments = -j 2 WHO=me",
        f"{own}_make_check = yes",
        f"{own}_compiler_name = intel",
    )
    configure = "./configure --a CFLAGS=-g -O0 --prefix=PREFIX"
    assert calls == ["./autogen.sh --quick", configure, "make all me", "make check ", "make install"]
    assert (result.info["configure_arguments"], result.info["compiler_name"]) == ("--a 'CFLAGS=-g -O0'", "intel")
    assert os.access(f"{result.info['prefix']}/bin/mtt_ompi_cleanup.pl", os.X_OK) == (module == "OMPI")


def test_a_prefix_among_the_arguments_is_the_one_tested(install, mtt):
    result, calls = install(
        "module = OMPI", "vpath_mode = relative", f"configure_arguments = --prefix={mtt.folder}/own"
    )
    assert (result.info["prefix"], calls[0]) == (f"{mtt.folder}/own", "../configure --prefix=PREFIX")


def test_a_failed_make_is_repeated_only_for_its_pattern(install, mtt):
    mtt.write("project/flaky", "#!/bin/sh\n[ -e tried ] || { touch tried; echo 'Licence server busy'; exit 1; }\n")
    lines = ("module = OMPI", "make_all_arguments = ALSO=./flaky")
    result, calls = install(*lines, "restart_on_pattern = disk full")
    assert (result.status, result.exit_code, calls[1:]) == ("fail", 2, ["make all "])
    result, calls = install(*lines, "restart_on_pattern = licence .* busy")
    assert (result.status, calls[1:]) == ("pass", ["make all ", "make all ", "make install"])


def test_an_install_script_must_install_something(install):
    result, _ = install("module = Shell", 'shell_install_command = cp configure "$MTT_INSTALL_PREFIX"')
    assert os.listdir(result.info["prefix"]) == ["configure"]
    result, _ = install("module = Shell", "shell_install_command = true")
    assert (result.status, "installed nothing" in result.reason) == ("fail", True)


def test_a_copied_tree_is_the_install(install):
    result, calls = install("module = Copytree")
    assert (Path(result.info["prefix"], "configure").read_text(), calls) == (CONFIGURE, [])


def test_analyze_needs_an_installed_mpi(install):
    assert "must have `module = AlreadyInstalled`" in install("module = Analyze::OMPI")[0].reason


def test_a_git_checkout_is_built_with_real_autotools_as_ucx_is(mtt, require):
    require("autoreconf", "automake", "cc")
    files = {
        "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_CONFIG_FILES([Makefile p])\nAC_OUTPUT\n",
        "Makefile.am": "bin_SCRIPTS = p\n",
        "p.in": "@CFLAGS_GIVEN@",
        "autogen.sh": "#!/bin/sh\nautoreconf -i\n",
        "contrib/configure-release": '#!/bin/sh\nexec "$(dirname "$0")/../configure" --program-suffix=-release "$@"\n',
    }
    commit(mtt.folder / "p.git", files)
    ran = mtt.run("""
        [MPI get: p]
        module = SCM
        scm_url = p.git
        [MPI install: i]
        mpi_get = p
        module = Autotools
        configure_script = contrib/configure-release
        """)
    info = ran.result("i").info
    assert os.listdir(f"{info['prefix']}/bin") == ["p-release"]
    assert info["compiler_name"] in ("gnu", "clang")


def test_the_intel_suite_leaves_out_fortran_that_the_mpi_lacks(mtt):
    mtt.write("mpi/bin/mpicc", "#!/bin/sh\n")
    mtt.write("intel/all_tests_no_perf", "send_c\r\nsend_f\r\n")
    mtt.write("intel/Makefile", f"clean:\njcompile:\n\techo $(CFLAGS) `cat $(FILE)` > {mtt.folder}/built\n")
    mtt.run("""
        [MPI get: m]
        module = AlreadyInstalled
        alreadyinstalled_dir = mpi
        [MPI install: m]
        mpi_get = m
        module = Analyze::IntelMPI
        [Test get: intel]
        module = Copytree
        copytree_directory = intel
        [Test build: intel]
        test_get = intel
        module = Intel_OMPI_Tests
        intel_ompi_tests_cflags = -g -O1
        """)
    assert (mtt.folder / "built").read_text() == "-g -O1 send_c\n"


def test_arguments_keep_backslashes_and_hashes():
    words = parse_arguments("A=\\$ORIGIN \\\n B='x y' --tag=#1")
    assert words == ("A=\\$ORIGIN", "B=x y", "--tag=#1")
