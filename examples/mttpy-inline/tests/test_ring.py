"""Through the real command line, with the real MPI."""

from pathlib import Path

RING = Path(__file__).parents[1] / "ring.ini"


def test_each_comment_is_a_test_on_its_number_of_ranks(mtt):
    ran = mtt.run(RING)
    assert ran.status == 0, ran.out
    assert [(test.np, test.argv) for test in ran.tests] == [(2, "1"), (3, "50")]
    assert "3 ranks, 50 laps: token 150" in Path(ran.tests[1].log).read_text()


def test_flags_reach_the_compiler_and_a_wrong_answer_fails(mtt):
    ran = mtt.run(RING, "eachfile_flags=-DLOSE=1", "comments_most_ranks=2")
    assert ran.status == 1
    assert [(test.np, test.status) for test in ran.tests] == [(2, "fail"), (3, "skip")]


def test_a_mistyped_value_is_refused_before_anything_is_built(mtt):
    ran = mtt.run(RING, "eachfile_compiler=mpic")
    assert (ran.status, ran.results) == (2, [])
    assert "did you mean 'mpicc'?" in ran.err
