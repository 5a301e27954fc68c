"""Trouble after which a program still exits with 0."""

import pytest

OSU = "# OSU MPI Latency Test v7.4\n# Size  Latency (us)\n"
REGEX = r"regex_pattern = ^(?P<size>\d+) (?P<latency>%s)$"


def head(text, last):
    """The lines before the one that holds `last`."""
    return text[: text.rindex("\n", 0, text.index(last)) + 1]


@pytest.mark.parametrize(
    ("module", "name", "reason"),
    [
        ("imb", "imb_corrupt_allreduce", "0: Error Allreduce,size = 16"),
        ("imb", "imb_out_of_memory", "1048576 out-of-mem."),
        ("osu", "osu7_acc_corrupt", "MPI_CHAR failed validation"),
    ],
)
def test_real_failures(analyze, sample, module, name, reason):
    findings = analyze(module, sample(f"failures/{name}.txt"))
    assert findings.status == "fail" and reason in findings.reason


@pytest.mark.parametrize(
    ("module", "name", "line"),
    [
        ("imb", "imb.txt", "  64 time-out.; Time limit is over"),
        ("imb", "imb.txt", "  64 int-overflow; The production rank*size caused int overflow;"),
        ("imb", "imb.txt", "!!!!  1  BENCHMARK FAILED     !!!!"),
        ("imb", "imb.txt", "# !! Benchmark PingPing invalid for 1 processes !!"),
        ("osu", "osu7_acc.txt", "16   0.50   failed"),
        ("osu", "osu7_acc.txt", "16"),
        ("osu", "osu7_acc.txt", "# OSU MPI Bandwidth Test v7.4"),
        ("hpl", "hpl.txt", "     1 tests skipped because of illegal input values."),
        ("hpl", "hpl.txt", "HPL ERROR from process # 0, on line 177 of function HPL_pdtest:"),
        ("hpcc", "hpcc_summary.txt", "Node(s) with error 1"),
        ("netpipe", "netpipe.stderr.txt", " 20:    1536 bytes     50 times --> "),
        ("netpipe", "netpipe5.out.txt", "       12 bytes      5 times        3 failures"),
    ],
)
def test_a_line_of_trouble_after_healthy_output(analyze, sample, module, name, line):
    assert analyze(module, f"{sample(name)}\n{line}\n").status == "fail"


def test_what_imb_may_leave_out(analyze, sample):
    text = sample("imb.txt")
    assert analyze("imb", f"{text}  64 time-out.;\n", "allowed_output = time-out").status is None
    assert analyze("imb", f"# !! Benchmark PingPong invalid for 1 processes !!\n{text}").status is None


@pytest.mark.parametrize("word", ["nan", "-nan", "inf", "NaN"])
@pytest.mark.parametrize(
    ("module", "name", "figure"),
    [
        ("osu", "osu_latency.txt", "120.52"),
        ("imb", "imb.txt", "2.13"),
        ("ucx_perftest", "ucx_perftest-1.22_batch.txt", "2.213"),
        ("netpipe", "netpipe.out.txt", "4244.559585"),
        ("netpipe", "netpipe5.out.txt", "111.216"),
        ("netpipe", "netpipe5.stdout.txt", "111.216"),
        ("hpl", "hpl.txt", "3.829e+00"),
        ("hpcc", "hpcc_summary.txt", "70.0455"),
    ],
)
def test_a_figure_that_is_no_number(analyze, sample, module, name, figure, word):
    findings = analyze(module, sample(name).replace(figure, word))
    assert findings.status == "fail" and "impossible figure" in findings.reason


def test_nan_in_io_demo(analyze, sample):
    line = "[1798885689.9] [DEMO] read nan MBs min:1\n"
    assert analyze("iodemo", sample("io_demo_stall.client.log") + line).reason == "impossible figure: read is nan"


@pytest.mark.parametrize("number", [r"\S+", r"[\d.]+", r"\d+\.\d+"])
def test_regex_sees_nan_where_it_expects_digits(analyze, number):
    assert analyze("regex", "1 1.5\n2 -nan\n2 1.6\n", REGEX % number).status == "fail"
    assert analyze("regex", "1 1.5\n2 info\nlimit inf\n", REGEX % r"[\d.]+").status is None


def test_a_clock_that_stands_or_goes_back(analyze):
    assert analyze("osu", f"{OSU}1 0.00\n2 0.00\n").reason == "every figure is 0: the clock does not run"
    assert analyze("osu", f"{OSU}1 1.5\n2 -1.5\n").reason == "impossible figure: latency at 2 bytes is -1.5"
    assert analyze("osu", f"{OSU}1 0.00\n2 0.00\n4 0.01\n").status is None


@pytest.mark.parametrize(
    ("module", "name", "last"),
    [
        ("imb", "imb.txt", "Benchmarking Allreduce"),
        ("osu", "osu_latency.txt", "4194304"),
        ("hpl", "hpl.txt", "PASSED"),
        ("netpipe", "netpipe5.stdout.txt", "1.573"),
        ("ucx_perftest", "ucx_perftest-1.22_batch.txt", "668.91"),
    ],
)
def test_output_that_is_cut_short(analyze, sample, module, name, last):
    findings = analyze(module, head(sample(name), last), command="mpirun -np 2 ./osu_latency")
    assert findings.status == "fail" and "cut short" in findings.reason


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("srun -m block /opt/osu_latency -m 1:100", None),
        ("mpirun osu_latency -m 128", "fail"),
        ('osu_latency -m "1:64"', None),
        ("osu_latency '-m' '64'", None),
        ("osu_latency -m '128'", "fail"),
        ("mpirun osu_bcast -m 32:", "fail"),
        ("mpirun osu_bcast -M 64", None),
        ("mpirun osu_latency $SIZES", None),
        ("mpirun osu_cas_latency", None),
        ("./osu_latency.sh", None),
    ],
)
def test_osu_must_reach_the_size_that_its_command_shows(analyze, command, status):
    assert analyze("osu", f"{OSU}32 1.5\n64 1.6\n", command=command).status == status


def test_netpipe_5_has_the_same_sizes_in_print_and_in_its_file(analyze, sample, tmp_path):
    (tmp_path / "a.out").write_text(sample("netpipe5.out.txt"))
    saved = analyze("netpipe", "", command="mpirun NPmpi --quick -o a.out > /dev/null")
    printed = analyze("netpipe", sample("netpipe5.stdout.txt"))
    assert len(saved.metrics) == 12
    assert [metric.size for metric in printed.metrics] == [metric.size for metric in saved.metrics]


def test_a_test_that_ctest_could_not_start_is_an_error(analyze, sample):
    found = {subtest.name: subtest.status for subtest in analyze("junit", sample("ctest.xml")).subtests}
    skips = dict.fromkeys(("skips", "says", "off"), "skip")
    assert found == {"good": "pass", "unbuilt": "error", "nofile": "error", **skips}


def test_a_command_that_skipped_everything_has_not_passed(analyze, sample):
    assert analyze("tap", "1..1\nok 1 # SKIP\n").status == "skip"
    totals = "# Total Pass 1\n# Total Fail 0\n"
    assert analyze("fabtests", f"fi_ubertest:   Pass [0/12]\n{totals}").status == "skip"


def test_nan_does_not_meet_a_reference(mtt):
    ran = mtt.run(r"""
        [Step: t]
        command = printf '# Size  Latency (us)\n1 1.5\n2 nan\n'
        analyze_module = OSU
        perf_reference = latency <= 2.5
    """)
    assert (ran.status, ran.result("t").reason) == (1, "impossible figure: latency at 2 bytes is nan")


@pytest.mark.parametrize(
    ("file", "keys", "status"),
    [("r.xml", "", "error"), ("r.$RANK.xml", "", "fail"), ("r.xml", "junit_writers = 1", "pass")],
)
def test_ranks_may_not_share_a_junit_file(mtt, file, keys, status):
    rank = mtt.write(
        "rank.sh",
        f"""[ $RANK = 0 ] || inner='<failure/>'
        echo "<testsuite><testcase name='a'>$inner</testcase></testsuite>" > {file}
        """,
    )
    ran = mtt.run(f"""
        [MPI Details: two]
        exec = sh -c "RANK=1 sh &test_executable(); RANK=0 sh &test_executable()"
        [Test run: r]
        np = 2
        simple_a:tests = {rank}
        analyze_module = JUnit
        junit_files = r*.xml
        {keys}
    """)
    assert [result.status for result in ran.tests if not result.parent] == [status]


@pytest.mark.parametrize(
    ("launch", "status"),
    [
        ("mpirun --oversubscribe -np 2", "error"),
        ('srun -N 1 -n "$N"', "error"),
        ("mpirun -n 1", None),
        ("nice -n 5", None),
    ],
)
def test_the_ranks_of_a_step_are_read_from_its_command(analyze, sample, tmp_path, launch, status):
    (tmp_path / "r.xml").write_text('<testsuite><testcase name="a"/></testsuite>')
    assert analyze("junit", "", command=f"{launch} ./t --gtest_output=xml:r.xml").status == status


def test_one_tests_file_does_not_speak_for_the_next(mtt):
    ran = mtt.run("""
        [Step: writes]
        command = echo '<testsuite><testcase name="a"/></testsuite>' > r.xml
        analyze_module = JUnit
        [Step: silent]
        command = true r.xml
        analyze_module = JUnit
    """)
    assert (ran.result("writes").status, ran.result("silent").status) == ("pass", "fail")


def test_tests_side_by_side_may_not_share_a_file(analyze, tmp_path):
    (tmp_path / "r.xml").write_text('<testsuite><testcase name="a"/></testsuite>')
    assert analyze("junit", "", "junit_files = r.xml", id="first").status is None
    assert "another test's file" in analyze("junit", "", "junit_files = r.xml", id="second").reason


@pytest.mark.parametrize(
    ("pattern", "line", "status"),
    [
        (r"lat (?P<lat>[\d.]+)us", "lat nanus", "fail"),
        (r"lat (?P<lat>[\d.]+)(?P<unit>\w+)", "lat infus", "fail"),
        (r"lat (?P<lat>[\d.]+)(us|cycles)", "lat nancycles", "fail"),
        (r"lat (?P<lat>[\d.]+)(us)?$", "lat -nan(ind)", "fail"),
        (r"lat (?P<lat>[\d.]+)", "lat info", None),
        (r"lat (?P<lat>[\d.]+)(?P<unit>\w+)", "lat nanoseconds", None),
        (r"(?P<lat>[\d.]+) ?(us|norm)", "L-inf norm", None),
    ],
)
def test_regex_tells_nan_with_a_unit_from_a_word(analyze, pattern, line, status):
    assert analyze("regex", f"lat 2.0us\n{line}\n", f"regex_pattern = {pattern}").status == status
