import json

from support import stack

AXES = """
[MPI Details: d]
heap = &enumerate(mmap, sysv)
options = -heap @heap@ &get_ini_val(mtt, transport)
exec = true @options@ &test_executable() &test_argv()
[MTT]
transport = &enumerate("", "-x rc")
shuffle_tests = all
[Test run: suite]
simple_all:tests = /bin/true /bin/echo
np = &step(1, 2)
argv = -size &enumerate(8, 64) -out &scratch_root()/out.&getenv(SLURM_JOB_ID) -count 7
"""


def test_results_json_keeps_its_contract(mtt):
    mtt.run(stack(mtt, run="argv = &enumerate(a, b)"))
    records = [json.loads(line) for line in mtt.command("results", "-s", mtt.scratch, "--json").out.splitlines()]
    assert [each["phase"] for each in records] == [
        "mpi_get",
        "mpi_install",
        "test_get",
        "test_build",
        *["test_run"] * 2,
    ]
    promised = "id phase section name np argv params command status reason exit_code duration log metrics"
    assert all(each.keys() >= set(promised.split()) for each in records)
    assert records[-1].items() >= {
        "section": "Test run: suite", "name": "program", "np": 1, "argv": "b", "params": {"argv": "b"},
        "command": "mpirun ./program b", "status": "pass", "reason": "", "exit_code": 0, "metrics": [],
    }.items()  # fmt: skip


def test_every_list_is_a_named_axis(mtt):
    tests = mtt.run(AXES).tests
    assert len({(test.name, *test.params.items()) for test in tests}) == len(tests) == 32
    chosen = next(
        test for test in tests if test.command.startswith("true -heap sysv -x rc /bin/echo -size 64") and test.np == 2
    )
    assert chosen.params == {"np": "2", "argv": "64", "heap": "sysv", "transport": "-x rc"}


def test_ids_survive_shuffles_scratches_and_job_numbers(mtt):
    def ids(job, *arguments):
        ran = mtt.run(AXES, *arguments, env={"SLURM_JOB_ID": job} if job else {})
        return [(test.id, test.name, *test.params.values()) for test in ran.tests]

    first = ids("7", "--seed", "1")
    assert ids("7", "--seed", "1") == first
    mtt.scratch = mtt.folder / "another"
    second = ids("4242", "--seed", "2")
    assert second != first
    assert sorted(second) == sorted(first)


def test_the_recorded_seed_repeats_a_shuffle(mtt):
    first = mtt.run(AXES).view
    assert [test.id for test in mtt.run(AXES, "--seed", str(first.info.seed)).tests] == [
        test.id for test in first.results
    ]


def test_a_changing_shell_call_is_fresh_for_each_test_and_keeps_the_ids(mtt):
    ini = """
        [MPI Details: d]
        exec = echo &shell("echo x >>counter; wc -l <counter") &test_argv()
        [Test run: x]
        simple_all:tests = /bin/true
        argv = &enumerate(a, b, c) &shell("date +%N")
    """
    first, second = mtt.run(ini).tests, mtt.run(ini).tests
    counts = [int(test.command.split()[1]) for test in first]
    assert counts == list(range(counts[0], counts[0] + 3))
    assert len({test.argv.split()[1] for test in first}) == 3
    assert [test.id for test in first] == [test.id for test in second]
