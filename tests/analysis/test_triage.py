import random
from pathlib import Path

import pytest

from analysis.synthetic import AXES, NODES, matrix, result, run_of
from mttpy.analysis.signature import signatures
from mttpy.analysis.triage import triage
from mttpy_plugins.launch.plugin import mtt_launchers

SEEDS = range(40)


def causes_of(results, **info):
    run = run_of(results, **info)
    causes = triage(run, signatures(run, mtt_launchers()))
    failed = sorted(r.id for r in run.results if r.status in ("fail", "timeout", "error"))
    assert sorted(test_id for cause in causes for test_id in cause.ids) == failed, "each failure is counted once"
    return causes


def claims(causes):
    return [dict(cause.when) for cause in causes if cause.when]


@pytest.mark.parametrize("axes", [1, 2, "node"])
@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_planted_cause_is_found_and_no_other(axes, noise):
    for seed in SEEDS:
        rng = random.Random(seed)
        if axes == "node":
            planted = {"node": rng.choice(NODES)}
        else:
            planted = {axis: rng.choice(AXES[axis]) for axis in rng.sample(list(AXES), axes)}

        def error_of(choices, planted=planted, rng=rng):
            return "boom" if planted.items() <= choices.items() else "reset" if rng.random() < noise else None

        assert claims(causes_of(matrix(error_of, rng))) == [{axis: str(value) for axis, value in planted.items()}]


@pytest.mark.parametrize("rate", [0.03, 0.2, 0.6])
def test_random_failures_are_given_no_cause(rate):
    blamed = 0
    for rng in map(random.Random, range(200)):
        blamed += bool(claims(causes_of(matrix(lambda _, rng=rng: rng.random() < rate and "boom", rng))))
    assert blamed <= 2


def test_overlapping_causes_are_told_largest_first_in_the_users_words():
    axes = {
        "executable": ["put", "get", "atomics", "locks"],
        "argv_set": ["a", "b"],
        "heap": ["", "-mca sshmem mmap", "-mca sshmem verbs"],
        "tls": ["-mca spml ucx", "-mca spml ucx -x UCX_TLS=rc"],
    }

    def error_of(choices):
        if "verbs" in choices["heap"]:
            return "no component"
        return "no rc" if "rc" in choices["tls"] else "abort" if choices["executable"] == "atomics" else None

    assert [cause.summary for cause in causes_of(matrix(error_of, axes=axes))] == [
        "all 24 tests with `UCX_TLS=rc` fail: no rc (8 with another error)",
        "all 8 other tests with `-mca sshmem verbs` fail: no component",
        "all 4 other tests with `executable=atomics` fail: abort",
    ]


def test_a_cause_that_does_not_always_strike_is_not_overstated():
    rng = random.Random(1)
    (cause,) = causes_of(matrix(lambda choices: choices["tls"] == "rc" and rng.random() < 0.6 and "boom"))
    assert cause.when == {"tls": "rc"}
    assert cause.claim == f"{len(cause.ids)} of 40 tests with `tls=rc` fail"


def test_a_small_run_that_splits_exactly_has_a_cause():
    axes = {"np": [2, 4], "tls": ["tcp", "rc"]}
    assert claims(causes_of(matrix(lambda choices: choices["tls"] == "rc" and "boom", axes=axes))) == [{"tls": "rc"}]


@pytest.mark.parametrize(
    ("sizes", "planted"),
    [
        ((2, 2, 2), [{"a": "0"}, {"b": "1"}]),
        ((2, 4), [{"b": "0"}, {"b": "2"}]),
        ((2, 2, 2), [{"a": "0", "c": "1"}]),
        ((4, 2, 3), [{"b": "1"}, {"c": "0"}, {"c": "1"}]),
    ],
)
def test_small_runs_with_one_error_for_several_causes(sizes, planted):
    axes = {axis: [str(value) for value in range(size)] for axis, size in zip("abc", sizes, strict=False)}
    tests = matrix(lambda choices: any(when.items() <= choices.items() for when in planted) and "boom", axes=axes)
    assert sorted(claims(causes_of(tests)), key=str) == planted


def test_when_everything_fails_the_errors_tell_the_causes():
    assert [cause.summary for cause in causes_of(matrix(lambda _: "boom"))] == ["all 120 tests fail: boom"]
    causes = causes_of(matrix(lambda choices: "no rc" if choices["tls"] == "rc" else "boom"))
    assert {"tls": "rc"} in claims(causes)


def test_programs_with_their_own_errors_are_not_blamed_on_their_section():
    tests = [
        result(name, status, id=f"{name}{n}", section=section, reason=reason)
        for name, section, status, reason in [("a", "S", "fail", "x"), ("b", "S", "fail", "y"), ("c", "T", "pass", "")]
        for n in range(8)
    ]
    assert sorted(claims(causes_of(tests)), key=str) == [{"executable": "a"}, {"executable": "b"}]


def test_a_long_tail_of_broken_programs_is_all_named():
    axes = {"executable": [f"t{n}" for n in range(300)], "tls": list("abcdefgh")}
    causes = causes_of(matrix(lambda choices: choices["executable"].endswith("0") and "boom", axes=axes))
    assert len(claims(causes)) == len(causes) == 30


def test_a_failed_build_comes_first_and_other_statuses_are_no_evidence():
    build = result("osu", "fail", phase="test_build", section="Test build: osu", reason="no compiler")
    others = [result(status, status) for status in ("skip", "xfail", "cancelled", "flaky")]
    causes = causes_of([result("t", "timeout", reason="timed out"), *others, build])
    assert [cause.summary for cause in causes] == [
        "[Test build: osu] fails: no compiler",
        "[Test run: suite] t fails: timed out",
    ]


def logged(folder: Path, name, text, status="fail"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return result(name, status, log=str(folder / name), exit_code=int(status == "fail"), reason="exit status 1")


def test_addresses_pids_hosts_and_times_do_not_split_an_error(tmp_path):
    text = "[{0}:{1}:0] 2025-01-0{2} 10:0{2}:00 error at 0x7f{1}a0 from {0}, pid {1}, rank {2}\n"
    tests = [
        logged(tmp_path, f"t{n}", text.format(host, 4000 + n, n)) for n, host in enumerate(["oak", "elm", "oak"], 1)
    ]
    (cause,) = causes_of(tests, hosts={"oak": 1, "elm": 1})
    assert cause.line == "<time> error at <address> from <host>, pid <pid>, rank N"


def test_temporary_names_dates_and_short_addresses_do_not_split_an_error(tmp_path):
    texts = (
        "Sat Jan  2 23:59:59 UTC 2027 error 3 at 0x62cf in /tmp/tmp.WWnmhYabcd",
        "Sun Jan  3 00:00:01 UTC 2027 error 4 at 0xa1b0 in /tmp/tmp.q0PzKKlmno",
    )
    (cause,) = causes_of([logged(tmp_path, f"t{n}", text) for n, text in enumerate(texts)])
    assert cause.summary == "both tests fail: <time> error N at … in /tmp/tmp…"


RULE = "-" * 74 + "\n"
AFTERWORD = f"{RULE}Primary job  terminated normally, but 1 process returned\na non-zero exit code. Aborted.\n{RULE}"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (
            f"+ run --on-error\n{RULE}No spml!\n\nA fatal error.\n{RULE}[1.5] [n1:7   :0] UCX  ERROR no device\n",
            "UCX ERROR no device",
        ),
        (
            "0 errors\nt.c:9: main: Assertion `x' failed.\n[n1:7] Signal: Aborted (6)\n",
            "t.c:9: main: Assertion `x' failed.",
        ),
        (
            f"bound\n{RULE}A requested component was\nnot found.  This means\nmuch.\n\nHost: n1\n{RULE}{AFTERWORD}",
            "A requested component was not found.",
        ),
        ("a.c:3:1: error: oops\nmake[1]: *** [all] Error 1\n", "a.c:3:1: error: oops"),
        ("starting\nsum is 7\n+ exit 1\n" + AFTERWORD, "sum is 7 (exit status 1)"),
        (b"\x00\xff\x1b[31mfatal: red\x1b[0m\r\n", "\ufffdfatal: red"),
        ("ok\n" * 100_000 + "error: at the end\n", "error: at the end"),
        ("", "exit status 1"),
    ],
    ids=["ucx", "assertion", "help text", "make", "no alarm", "bytes", "long", "empty"],
)
def test_the_telling_line(tmp_path, text, line):
    assert causes_of([logged(tmp_path, "test", text)])[0].line == line


def test_a_line_that_passing_tests_print_too_is_passed_over(tmp_path):
    tests = [
        logged(tmp_path, "good", "error: no hugepages\n", "pass"),
        logged(tmp_path, "bad", "error: no hugepages\ncheck failed\n"),
    ]
    assert causes_of(tests)[0].line == "check failed"


def test_a_sub_result_is_not_given_its_neighbours_error(tmp_path):
    silent = logged(tmp_path, "first", "not ok 1 first\nnot ok 2 error handling\n")._replace(parent="x", reason="")
    assert causes_of([silent])[0].summary == "[Test run: suite] first fails"


def test_a_run_of_nothing_says_so_once():
    nothing = result("nothing ran", "error", phase="step", section="MTT", reason="no section has work to do")
    assert causes_of([nothing])[0].summary == "nothing ran: no section has work to do"


def test_a_setting_that_a_whole_section_shares_is_not_blamed():
    broken = [result(f"a{n}", "fail", section="A", np=4, params={"spread": "1"}, reason="boom") for n in range(6)]
    others = [result(f"b{n}", section="B", np=2) for n in range(6)]
    assert claims(causes_of(broken + others)) == [{"section": "A"}]
