"""How messages name an MPI and a sub-result."""

from support import stack, suite

REPORT = """echo '<testsuite><testcase classname="A" name="t"><failure/></testcase>
<testcase classname="B" name="t"><failure/></testcase></testsuite>'"""


def test_two_gets_of_one_install_are_told_apart(mtt):
    gets = ""
    for version in "45":
        mtt.write(f"v{version}/bin/mpirun", f'#!/bin/sh\n[ {version} = 4 ] && exec "$@"\n')
        mtt.write(f"v{version}/bin/ompi_info", f"#!/bin/sh\necho Open MPI v{version}.0.1\n")
        gets += f"[MPI get: ompi{version}]\nmodule = Copytree\ncopytree_directory = v{version}\nmpi_details = d\n"
    mtt.write("mpi/unused", "")
    mtt.write("suite/source", "#!/bin/sh\n")
    ini = stack(mtt).replace("[MPI install: mpi]\nmpi_get = mpi", "[MPI install: ompi]\nmpi_get = ompi4, ompi5")
    ran = mtt.run(gets + ini)
    assert {test.mpi_title: test.status for test in ran.tests} == {
        "ompi4 4.0.1 (ompi)": "pass",
        "ompi5 5.0.1 (ompi)": "fail",
    }
    assert "on ompi5 5.0.1 (ompi) fails" in ran.out
    assert [test.mpi_get for test in mtt.run(gets + ini, "-k", "mpi=ompi4").tests] == ["ompi4"]


def test_a_sub_result_shows_its_class_and_a_baseline_may_name_it(mtt):
    mtt.write("known", "A.t=FAIL\n")
    ran = mtt.run(suite(mtt, run="analyze_module = JUnit\nbaseline = known", report=REPORT))
    assert {each.label: each.status for each in ran.results if each.parent} == {"A.t np=1": "xfail", "B.t np=1": "fail"}
    assert "suite: B.t np=1" in ran.out
    mtt.write("known", "t np=1=FAIL\n")
    assert mtt.run(mtt.folder / "test.ini").status == 0
