"""Through the real command line, with the real CMake and MPI."""

from pathlib import Path

RING = Path(__file__).parents[1] / "ring.ini"


def test_each_ctest_test_runs_on_its_number_of_ranks(mtt):
    ran = mtt.run(RING)
    assert ran.status == 0, ran.out
    assert [(test.name, test.np) for test in ran.tests] == [("one_lap", 2), ("many_laps", 3)]
    assert "3 ranks, 50 laps: token 150" in Path(ran.result("many_laps").log).read_text()


def test_options_reach_cmake_and_a_wrong_answer_fails(mtt):
    ran = mtt.run(RING, "cmake_options=-DRING_LOSE=1", "ctest_labels=quick")
    assert ran.status == 1
    assert [(test.name, test.status) for test in ran.tests] == [("one_lap", "fail")]


def test_a_mistyped_value_is_refused_before_anything_is_built(mtt):
    ran = mtt.run(RING, "cmake_build_type=Relase")
    assert (ran.status, ran.results) == (2, [])
    assert "did you mean 'Release'?" in ran.err
