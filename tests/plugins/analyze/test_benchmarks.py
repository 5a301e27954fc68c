import random
import shutil
import time
from pathlib import Path

import pytest

from mttpy.api import MttError

# Sample, module, count of figures, and one of them as name, size, value, unit.
SAMPLES = [
    ("osu_latency.txt", "osu", 24, ("latency", 0, 120.52, "us")),
    ("osu_bw.txt", "osu", 23, ("bandwidth", 4194304, 1375.73, "MB/s")),
    ("osu_oshm_put.txt", "osu", 21, ("latency", 1048576, 105.64, "us")),
    ("osu_oshm_put_mr.txt", "osu", 23, ("message_rate", 2, 38461538.46, "msg/s")),
    ("osu_oshm_atomics.txt", "osu", 24, ("shmem_int_fadd latency", None, 1.58, "us")),
    ("ucx_perftest-1.13_tag_lat.txt", "ucx_perftest", 4, ("latency", None, 4229.447, "us")),
    ("ucx_perftest-1.22_final_only.txt", "ucx_perftest", 4, ("message_rate", None, 24615, "msg/s")),
    ("ucx_perftest-1.22_csv.txt", "ucx_perftest", 4, ("p50_latency", None, 0.02, "us")),
    ("ucx_perftest-1.22_batch.txt", "ucx_perftest", 12, ("bandwidth", 1024, 71.08, "MB/s")),
    ("ucx_perftest-1.13_batch_csv.txt", "ucx_perftest", 12, ("bandwidth", 65536, 254.34, "MB/s")),
    ("ucx_perftest-1.13_batch_final.txt", "ucx_perftest", 8, ("a bandwidth", None, 80, "MB/s")),
    ("ucx_perftest-1.13_batch_final.txt", "ucx_perftest", 8, ("bandwidth", 16, 256, "MB/s")),
    ("ucx_perftest-1.13_threads.txt", "ucx_perftest", 3, ("latency", None, 398.952, "us")),
    ("ucx_perftest-1.13_threads_csv.txt", "ucx_perftest", 3, ("message_rate", None, 5007, "msg/s")),
    ("ucx_perftest-1.13_extra.txt", "ucx_perftest", 4, ("bandwidth", None, 146.45, "MB/s")),
    ("ucx_perftest_flap.txt", "ucx_perftest", 4, ("bandwidth", None, 38.63, "MB/s")),
    ("netpipe.stderr.txt", "netpipe", 40, ("latency", 3, 2.63, "us")),
    ("netpipe.out.txt", "netpipe", 40, ("bandwidth", 1024, 4244.559585, "Mbps")),
    ("netpipe5.stdout.txt", "netpipe", 12, ("latency", 1048573, 87.163, "us")),
    ("netpipe5.out.txt", "netpipe", 12, ("bandwidth", 1048576, 111216, "Mbps")),
    ("imb.txt", "imb", 25, ("Allreduce latency np=2", 32, 2.13, "us")),
    ("osu7_acc.txt", "osu", 2, ("latency", 8, 0.74, "us")),
    ("failures/osu7_mbw_mr_V.txt", "osu", 32, ("bandwidth window=1", 4, 1.83, "MB/s")),
    ("failures/osu7_mbw_mr_V.txt", "osu", 32, ("message_rate window=1", 4, 458043.24, "msg/s")),
    ("hpl.txt", "hpl", 2, ("gflops WR11C2R4 N=100 NB=80 1x1", None, 3.829, "Gflops")),
    ("hpcc_summary.txt", "hpcc", 31, ("StarSTREAM_Triad", None, 70.0455, "GB/s")),
]
IMB = """
# Benchmarking PingPong
# #processes = 2
# ( 2 additional processes waiting in MPI_Barrier)
       #bytes #repetitions      t[usec]   Mbytes/sec
            0         1000         0.21         0.00
         1024         1000         0.50      2048.00
# Benchmarking Barrier
# #processes = 4
 #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
         1000         1.10         1.30         1.20
# Benchmarking Unidir_Put
# #processes = 2
#    MODE: NON-AGGREGATE
       #bytes #repetitions      t[usec]   Mbytes/sec      defects
            4          100         2.00         2.00         0.00
"""


def values(findings):
    return {(metric.name, metric.size): metric.value for metric in findings.metrics}


@pytest.mark.parametrize(("name", "module", "count", "one"), SAMPLES)
def test_real_output_as_printed_and_as_logs_dress_it(analyze, sample, name, module, count, one):
    text = sample(name)
    findings = analyze(module, text)
    assert findings.status is None and len(findings.metrics) == count
    assert one in [(metric.name, metric.size, metric.value, metric.unit) for metric in findings.metrics]
    lines = text.splitlines()
    noise = "[1798885689.9] [n1:29:0] parser.c:27 UCX  WARN  unused variable 12 3.5\n"
    for dressed in (
        "\ufeff" + text.replace("\n", "  \r\n"),
        "".join(f"2027-01-02T11:50:23.123456789Z {line}\n" for line in lines),
        "".join(f"[1,0]<stdout>:\x1b[32m{line}\x1b[0m\n{noise}" for line in lines),
        b"\xff\x00\n" + text.encode(),
    ):
        assert analyze(module, dressed) == findings


@pytest.mark.parametrize("module", ["osu", "ucx_perftest", "imb", "netpipe", "hpl", "hpcc"])
def test_no_figures_is_an_error(analyze, module):
    for text in ("", "1 2.0\nhello\n", "# OSU MPI Latency Test v5.3\n# Size          Latency (us)\n"):
        assert analyze(module, text).status == "error"


def test_only_whole_logs_of_passing_tests_give_figures(analyze, sample):
    assert analyze("osu", sample("osu_oshm_exit_crash.txt"), code=139) is None
    cut = analyze("osu", sample("osu_bw.txt"), dropped=1)
    assert (cut.status, cut.metrics) == ("error", ())


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("# Datatype: MPI_CHAR.\n# Size       Avg Latency(us)\n8   1.5", {("latency", 8): 1.5}),
        ("# Size          Latency (us)\n# Datatype: MPI_CHAR.\n8   1.5", {("latency", 8): 1.5}),
        ("# Size      Bandwidth (MB/s)        Validation\n1   0.95   Pass", {("bandwidth", 1): 0.95}),
        ("# Size    Bi-Bandwidth (MB/s)\n1   0.95", {("bandwidth", 1): 0.95}),
        ("# Size     MB/s   Messages/s\n1  2.5  2500000.00", {("bandwidth", 1): 2.5, ("message_rate", 1): 2.5e6}),
        (
            "# Size  Avg Latency(us)   Min Latency(us)  Iterations  P50 Tail Lat(us)\n4  2.0  1.0  1000  1.9",
            {("latency", 4): 2, ("min_latency", 4): 1, ("p50_tail_lat", 4): 1.9},
        ),
        ("# Avg Latency(us)\n    3.25", {("latency", None): 3.25}),
        (
            "# Overall = Coll. Init + Compute\n\n#   Overall(us)  Pure Comm.(us)  Overlap(%)\n  9.0  4.0  12.5",
            {("overall", None): 9, ("pure_comm", None): 4, ("overlap", None): 12.5},
        ),
        (
            "# Uni-directional Bandwidth (MB/sec)\n#    1    2\n8   3.0   4.0",
            {("bandwidth window=1", 8): 3, ("bandwidth window=2", 8): 4},
        ),
        (
            "nprocs: 144, min: 2032 ms, max: 2054 ms, avg: 2048 ms",
            {("min_init_time", None): 2032, ("max_init_time", None): 2054, ("init_time", None): 2048},
        ),
        (
            "# Datatype: MPI_CHAR.\n# Size  Latency (us)\n4 1.0\n# Datatype: MPI_INT.\n4 2.0",
            {("latency", 4): 1, ("MPI_INT latency", 4): 2},
        ),
    ],
)
def test_osu_tables_of_other_versions(analyze, table, expected):
    assert values(analyze("osu", f"# OSU MPI Some Test v7.4\n{table}\n")) == expected


def test_times_are_better_lower_and_rates_higher(analyze, sample):
    findings = analyze("ucx_perftest", sample("ucx_perftest-1.22_csv.txt"), argv="-t tag_bw -s 16,48")
    assert {metric.name: (metric.better, metric.size) for metric in findings.metrics} == {
        "latency": ("lower", 64),
        "p50_latency": ("lower", 64),
        "bandwidth": ("higher", 64),
        "message_rate": ("higher", 64),
    }


def test_imb(analyze):
    found = values(analyze("imb", IMB))
    assert len(found) == 9
    assert found["PingPong bandwidth np=2", 1024] == 2048
    assert found["Barrier latency np=4", None] == 1.2
    assert found["Unidir_Put non-aggregate latency np=2", 4] == 2


def test_netpipe_rows_that_are_split_or_scaled(analyze):
    text = "  0:   1 bytes   50 times --> 1: n2\n   4.56 Mbps in   1.67 usec\n"
    text += " 61:   1.024 KB   900 times -->   2.5 Gbps  in   1.2 msecs\n"
    assert values(analyze("netpipe", text)) == {
        ("latency", 1): 1.67,
        ("bandwidth", 1): 4.56,
        ("latency", 1024): 1200,
        ("bandwidth", 1024): 2500,
    }


def test_a_benchmark_that_says_it_failed_fails(analyze, sample):
    for module, text in (
        ("osu", "# Size  Latency (us)  Validation\n1  0.9  Pass\n2  0.9  Fail\n"),
        ("ucx_perftest", sample("ucx_perftest-1.22_batch.txt") + sample("ucx_perftest_no_gpu.txt")),
        ("imb", IMB.replace("2.00         0.00", "2.00         1.00")),
        ("netpipe", sample("netpipe.stderr.txt") + "Integrity check failed: Expecting 1 but received 2\n"),
        ("hpl", sample("hpl.txt").replace("PASSED", "FAILED")),
        ("hpcc", sample("hpcc_summary.txt").replace("Success=1", "Success=0")),
        ("hpcc", sample("hpcc_summary.txt")[:2000]),
    ):
        assert analyze(module, text)[:3:2] == ("fail", ()), module


def test_hpcc_ignores_what_earlier_runs_left(analyze, sample, tmp_path):
    file, summary = tmp_path / "hpccoutf.txt", sample("hpcc_summary.txt")
    file.write_text(summary)
    assert analyze("hpcc", "", started=time.time() + 5).status == "error"
    file.write_text(summary + "This is the DARPA/DOE HPC Challenge Benchmark version 1.5.0\n")
    assert analyze("hpcc", "").status == "error"


def test_regex(analyze, sample):
    keys = r"""
        regex_pattern = ^(?P<size>\d+[km]?) .*s +(?P<bandwidth>\S+) +(?P<latency>\S+) +\S+$
        regex_pattern = ^(?P<name>\w+) took (?P<value>\S+) (?P<unit>\w+)
        regex_unit = latency=us, bandwidth=MB/s
    """
    metrics = analyze("regex", sample("fi_pingpong.txt") + "setup took 1e-3 s\n", keys).metrics
    assert len(metrics) == 13
    assert metrics[-3:] == [
        ("bandwidth", 79.38, "MB/s", 2**20, "higher", None),
        ("latency", 13209.95, "us", 2**20, "lower", None),
        ("setup", 0.001, "s", None, "lower", None),
    ]
    assert analyze("regex", "nothing\n", keys).status == "error"
    with pytest.raises(MttError, match="'long' is not a number"):
        analyze("regex", "it took long s\n", keys)
    with pytest.raises(MttError, match=r"test\.ini:2: .*no named group"):
        analyze("regex", "", r"regex_pattern = (\d+)")


def test_damaged_output_never_raises(analyze, sample):
    rng = random.Random(1)
    texts = [(module, sample(name)) for name, module, _, _ in SAMPLES] + [("imb", IMB)]
    texts += [("tap", sample("bats_tap13.tap")), ("fabtests", sample("runfabtests_fail.txt"))]
    texts += [("junit", sample("gtest.xml")), ("iodemo", sample("io_demo_reconnect.client.log"))]
    for module, text in texts * 20:
        for _ in range(20):
            at = rng.randrange(len(text) + 1)
            text = (
                text[:at]
                + rng.choice(["", " ", "\n", ".", "nan", "#", ",", "²", "9" * 30])
                + text[at + rng.randrange(4) :]
            )
        findings = analyze(module, text)
        assert findings.status in ("fail", "error") or findings.metrics or findings.subtests


def test_real_netpipe_and_hpcc(mtt, require):
    require("mpirun", "NPopenmpi", "hpcc")
    sample_input = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    small = {5: "100 Ns", 10: "1 Ps", 11: "1 Qs"}
    mtt.write("hpccinf.txt", "\n".join(small.get(number, line) for number, line in enumerate(sample_input)))
    launch = f"{shutil.which('mpirun')} --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
    ran = mtt.run(
        f"""
        [Step: netpipe]
        command = {launch} -np 2 NPopenmpi -u 4 -n 50 -p 0
        merge_stdout_stderr = no
        analyze_module = NetPipe
        [Step: hpcc]
        command = cp {mtt.folder}/hpccinf.txt . && {launch} -np 1 hpcc
        analyze_module = HPCC
        """,
        env={"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "UCX_NET_DEVICES": "lo"}
        | {"OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_btl_tcp_if_include": "lo"},
    )
    assert ran.status == 0, ran.out
    assert {metric.size for metric in ran.result("netpipe").metrics} == {1, 2, 3, 4}
    assert values(ran.result("hpcc"))["HPL_Tflops", None] > 0
