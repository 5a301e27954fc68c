import subprocess

SUITE = "[TestGet:s]\nplugin = Copytree\nsrc = suite\n"


def test_srun_is_called_from_outside_an_allocation_or_in_one_made_for_the_section(mtt, slurm):
    mtt.write("suite/where", '#!/bin/sh\necho "$SLURM_JOB_NAME $SLURM_NNODES"\n')
    ran = mtt.run(
        SUITE
        + """
[LauncherDefaults:slurm]
plugin = SLURM
options = -N 2
timeout = 60
[TestRun:outside]
plugin = SLURM
parent = TestGet:s
job_name = direct
[TestRun:held]
plugin = SLURM
parent = TestGet:s
allocate_cmd = salloc -N 2 --no-shell --job-name=held
deallocate_cmd = scancel --name=held
""",
        env=slurm,
    )
    assert [(test.status, test.np) for test in ran.tests] == [("pass", 2)] * 2, ran.out
    with open(ran.tests[0].log) as log:
        assert log.read().count("direct 2\n") == 2
    held = ["squeue", "-h", "-t", "all", "-n", "held", "-o", "%T"]
    assert subprocess.check_output(held, env=mtt.env | slurm, text=True).strip() in ("CANCELLED", "COMPLETING")


def test_a_rank_that_failed_fails_its_test_although_prun_exits_with_0(mtt):
    """The stand-ins say what PRRTE 3 says."""
    mtt.write("bin/prte", "#!/bin/sh\necho DVM ready\nexec sleep 60\n")
    mtt.write(
        "bin/prun",
        """
        #!/bin/sh
        for last; do :; done
        "$last" ||
        printf 'prte detected that one or more processes exited with non-zero status,\\n\\n   Exit code:    %s\\n' $?
        """,
    )
    for name, status in {"good": 0, "bad": 4, "absent": 77}.items():
        mtt.write(f"suite/{name}", f"#!/bin/sh\nexit {status}\n")
    path = f"{mtt.folder}/bin:{mtt.env['PATH']}"
    ran = mtt.run(SUITE + "[TestRun:r]\nplugin = PRRTE\nparent = TestGet:s\n", env={"PATH": path})
    assert {test.name: test.status for test in ran.tests} == {"good": "pass", "bad": "fail", "absent": "skip"}
