import re

import pytest

from mttpy.api import ConfigError

OUTPUT = "Final: 1\nerror: reset by peer\nNEEDED libcuda\nNEEDED libcudart\n"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("required_output = ^Final:", None),
        ("required_output = ^Final:\nrequired_output = Done", "no line of output matches 'Done'"),
        ("forbidden_output = (?i)ERROR", "forbidden output: error: reset by peer"),
        ("forbidden_output = error\nallowed_output = reset by", None),
        ("output_count = 2 NEEDED.*cuda\noutput_count = 0 rocm\noutput_count = 1.. Final", None),
        ("output_count = ..1 NEEDED", "2 lines of output match 'NEEDED', not ..1"),
        ("max_silence = 3", None),
        ("max_silence = 1", "no output for 2 s; max_silence is 1 s"),
    ],
)
def test_verdicts(analyze, keys, reason):
    findings = analyze("verdicts", OUTPUT, keys, silence=2.0)
    assert (findings and findings[:2]) == (reason and ("fail", reason))


def test_a_mistaken_pattern_or_count_names_its_line(analyze):
    for keys in ("required_output = (", "output_count = two x", "output_count = 2"):
        with pytest.raises(ConfigError, match=r"test\.ini:2"):
            analyze("verdicts", "", keys)


def test_a_forbidden_word_is_found_anywhere_in_an_endless_line(analyze):
    for at in (2**18 - 3, 2**19, 2**20 - 2):
        assert analyze("verdicts", "x" * at + "corrupt" + "x" * 99, "forbidden_output = corrupt").status == "fail"


def test_a_log_that_lost_its_middle_does_not_pass(mtt):
    ran = mtt.run("""
        [MTT]
        max_log_size = 8k
        [Step: hidden]
        command = seq 9000; echo corrupt; seq 9000
        forbidden_output = corrupt|left out
        [Step: seen]
        command = seq 18000; echo Done >&2
        required_output = Done
    """)
    assert [result.status for result in ran.tests] == ["error", "pass"]


def test_a_forbidden_line_fails_even_a_log_that_lost_its_middle(analyze):
    assert analyze("verdicts", OUTPUT, "forbidden_output = reset", dropped=1).status == "fail"
    assert analyze("verdicts", OUTPUT, "required_output = Done", dropped=1).status == "error"


@pytest.mark.parametrize(("name", "passes"), [("stall", 1), ("reconnect", 1), ("no_recovery", 0), ("hang", 0)])
def test_io_demo_must_recover(analyze, sample, name, passes):
    client = analyze("iodemo", sample(f"io_demo_{name}.client.log"))
    assert client.status == (None if passes else "fail")
    assert passes or "traffic never resumed" in client.reason
    assert analyze("iodemo", sample(f"io_demo_{name}.server.log")).status is None


def test_io_demo_traffic_chart(analyze, sample):
    metrics = analyze("iodemo", sample("io_demo_stall.client.log"), started=1798886115.0, duration=9.0).metrics
    assert len(metrics) == 10
    assert metrics[2] == ("read", 14.2654, "MB/s", None, None, 4.641)


def test_io_demo_rules(analyze, sample):
    client, server = sample("io_demo_stall.client.log"), sample("io_demo_stall.server.log")
    warning = "[1798886123.4] [n:1:0] a.c:1 UCX  WARN  odd\n"
    for text, keys, reason in (
        ("", "", "no io_demo output"),
        (client[: client.index("random seed")], "", "neither listened nor connected"),
        (client[: client.index("[1798886119.641142]")], "", "never resumed"),
        (re.sub(r".*6(119|12[012])\.\d+\] \[DEMO\] total.*\n", "", client), "", "never resumed"),
        (re.sub(r"write [\d.]+ MBs", "write 0 MBs", client), "", "never reported write traffic"),
        (re.sub(r"MBs min:\d+", "MBs min:0", client), "", "with every server"),
        (client.replace("run-time exceeded", "connection retries exceeded"), "", "gave up"),
        (client + "[1798886123.4] [DEMO] ERROR: iov data corruption at 8\n", "", "data corruption"),
        (server + "[n:1:0] Assertion `x' failed: Destination is unreachable\n", "", "Assertion"),
        (server + warning, "", "WARN odd"),
        (client, "iodemo_max_stall = 3", "stalled for 3.2 s"),
        (client, "iodemo_duration = 60", "never resumed"),
    ):
        findings = analyze("iodemo", text, keys)
        assert findings.status == "fail" and reason in findings.reason
    assert analyze("iodemo", client + warning).status is None
    assert analyze("iodemo", server + warning, "allowed_output = odd$").status is None
    assert analyze("iodemo", client.replace("MBs", "MB/s")).status is None
    assert analyze("iodemo", client, dropped=1).status == "error"


def test_io_demo_with_clock_times_across_midnight(analyze, sample):
    def clock(match):
        second = (int(match[1]) - 1798886120) % 86400
        return f"[Sat Jan 02 {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}]"

    findings = analyze("iodemo", re.sub(r"\[(\d+)\.\d+\]", clock, sample("io_demo_stall.client.log")))
    assert findings.status is None and [metric.time for metric in findings.metrics[::2]] == [1, 4, 5, 6, 7]


@pytest.mark.parametrize("key", ["required_output", "forbidden_output", "output_count", "max_silence"])
def test_a_rule_may_not_read_an_absent_key(mtt, key):
    ran = mtt.run(f'[Step: a]\ncommand = echo lat 100\n{key} = &get_ini_val("Nope", "foo")')
    assert ran.status != 0
    assert "[Nope] has no key 'foo'" in ran.out + ran.err
