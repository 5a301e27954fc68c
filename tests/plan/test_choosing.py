import itertools
import random
from collections import Counter

import pytest

from mttpy.api import ConfigError, Job
from mttpy.plan.arrange import balanced, pairwise
from mttpy.plan.keyword import keyword_matcher
from support import suite, take_lines

JOBS = {
    "put2": Job("a1", "Test run: osu", "put", "bin/put", 2, "heap", {"tls": "-x UCX_TLS=rc"}),
    "put20": Job("b2", "Test run: osu", "put", "bin/put", 20, "global", {"tls": "-x UCX_TLS=tcp"}),
    "get": Job("c3", "Test run: osu", "get", "bin/get", 2, "heap", {"tls": ""}),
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
    ],
)
def test_keyword_expressions(expression, expected):
    matches = keyword_matcher(expression)
    assert [name for name, job in JOBS.items() if matches(job, "Debian")] == expected.split()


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
