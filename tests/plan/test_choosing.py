import itertools
import random
from collections import Counter

import pytest

from mttpy.api import ConfigError
from mttpy.plan.arrange import balanced, pairwise
from mttpy.plan.keyword import Candidate, keyword_matcher
from support import stack, suite, take_lines


def candidate(test_id, name, np, argv, tls):
    axes = {"name": name, "section": "Test run: osu", "mpi": "Debian", "np": np, "argv": argv, "tls": tls}
    return Candidate(test_id, axes, value_of={}.get, launcher_text=str)


JOBS = {
    "put2": candidate("a1", "put", "2", "heap", "-x UCX_TLS=rc"),
    "put20": candidate("b2", "put", "20", "global", "-x UCX_TLS=tcp"),
    "get": candidate("c3", "get", "2", "heap", ""),
}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("PUT", "put2 put20"),
        ("np=2", "put2 get"),
        ("put np=2", "put2"),
        ("UCX_TLS=rc or get", "put2 get"),
        ("not (put and global)", "put2 get"),
        ("argv=hea", ""),
        ("b2", "put20"),
        ("'run: osu' and not notable", "put2 put20 get"),
        ("mpi=debian", "put2 put20 get"),
        ("name==put", "put2 put20"),
        ("name==pu or name==PUT or tls==-x", ""),
        ("tls=='-x UCX_TLS=rc'", "put2"),
        ("tls==", "get"),
        ("UCX_TLS==r or UCX_TLS==tcp", "put20"),
    ],
)
def test_keyword_expressions(expression, expected):
    matches = keyword_matcher(expression)
    assert [name for name, job in JOBS.items() if matches(job)] == expected.split()


@pytest.mark.parametrize("expression", ["(put", "put or", "'put"])
def test_a_bad_keyword_expression_is_named(expression):
    with pytest.raises(ConfigError, match="-k"):
        keyword_matcher(expression)


def pairs(rows):
    return {pair for row in rows for pair in itertools.combinations(sorted(row.items()), 2)}


@pytest.mark.parametrize("seed", range(40))
def test_pairwise_covers_every_pair_that_exists(seed):
    chance = random.Random(seed)
    sizes = [chance.randint(1, 4) for _ in range(chance.randint(1, 5))]
    rows = [
        dict(zip("abcde", row, strict=False)) for row in itertools.product(*map(range, sizes)) if chance.random() < 0.8
    ]
    assert pairs(pairwise(rows, rows)) == pairs(rows)


def test_a_sampled_run_launches_40_of_80_and_says_so(mtt):
    details = "[MPI Details: d]\nheap = &step(1, 4)\ntls = &step(1, 2)\nexec = true @heap@ @tls@\n"
    ran = mtt.run(suite(mtt, run="argv = &step(1, 10)", a="true") + details, "--sample", "pairwise")
    assert (len(ran.tests), len(pairs(test.params for test in ran.tests))) == (40, 40 + 20 + 8)
    assert (ran.view.info.sample, "sampled" in ran.out) == ("pairwise", True)


@pytest.mark.parametrize("seed", range(20))
def test_shards_differ_by_at_most_one_test(seed):
    chance = random.Random(seed)
    durations = {str(number): chance.uniform(0.1, 50) for number in range(chance.randint(5, 200))}
    loads = Counter()
    for test_id, shard in balanced(durations, 5).items():
        loads[shard] += durations[test_id]
    assert sorted(loads) == [1, 2, 3, 4, 5]
    assert max(loads.values()) - min(loads.values()) <= max(durations.values())


def test_shards_merge_into_one_run_and_a_lost_one_shows(mtt):
    ini = suite(mtt, run="argv = &step(1, 6)", a="echo $1 >>ran") + "[Step: after]\nwhen = always\ncommand = true\n"
    assert mtt.run(ini, "--merge-shards").status == 2
    parts = (["--prepare-shards", "3"], ["--shard", "1/3"], ["--shard", "3/3"], ["--shard", "3/3"], ["--merge-shards"])
    runs = [mtt.run(ini, *part) for part in parts]
    assert [each.status for each in runs] == [0, 0, 0, 0, 1]
    assert sorted(take_lines(mtt.folder / "ran")) == ["1", "3", "4", "6"]
    assert runs[-1].view.counts() == {"pass": 5, "error": 2}
    assert {test.reason for test in runs[-1].tests} == {"", "shard 2 was lost before it ran this test"}
    assert mtt.run(ini, "--merge-shards").status == 2


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("name==put", ["put"]),
        ("btl=tcp size==8 UCX_TLS=rc mpi_get=mpi test_build==suite", ["put", "put_bw"]),
        ("btl=tc or size=9 or UCX_TLS=ud or mpi_get=other or name==put_bw", ["put_bw"]),
    ],
)
def test_an_axis_with_one_value_left_still_answers(mtt, expression, expected):
    lists = "btl = &enumerate(tcp, vader)\ntls = &enumerate(UCX_TLS=rc, UCX_TLS=ud)\nexec = env @tls@ BTL=@btl@ mpirun"
    ini = stack(mtt, build="cp source put; cp source put_bw", run="size = &enumerate(8)\nargv = @size@")
    ini = ini.replace("exec = mpirun", lists).replace("tests = program", "tests = put put_bw")
    ran = mtt.run(ini, "btl=tcp", "tls=UCX_TLS=rc", "-k", expression)
    assert [test.name for test in ran.tests] == expected, ran.err
