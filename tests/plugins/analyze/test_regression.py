import pytest

from mttpy.api import Metric, Result
from mttpy.store.history import History
from mttpy_plugins.analyze import regression
from plugins.report.small_site import site

MEASURED = "analyze_module = Regex\nregex_unit = us\n" + r"regex_pattern = latency (?P<latency>[\d.]+) us" + "\n"


def test_a_slowdown_against_history_fails_until_it_is_accepted(mtt):
    ini = site(mtt, run=MEASURED + "perf_regression = yes")
    first = mtt.run(ini)
    assert first.status == 0
    assert "0 of the 5 passing runs" in first.tests[0].notes[0]
    run = first.view
    for night, value in enumerate([9.9, 10.1, 10.0, 9.8, 10.2, 10.1, 9.9, 10.0]):
        results = [r._replace(metrics=tuple(m._replace(value=value) for m in r.metrics)) for r in run.results]
        History(mtt.scratch / "history").add(run._replace(info=run.info._replace(id=f"0{night}"), results=results))

    assert mtt.run(ini, env={"LATENCY": "10.2"}).status == 0
    slow = mtt.run(ini, env={"LATENCY": "11.5"})
    assert slow.status == 1
    assert "all 9 tests fail: regression: latency is 15% higher than in the last 10 runs (noise 1.3%)" in slow.out
    warned = mtt.run(ini, "perf_regression=warn", env={"LATENCY": "11.5"})
    assert (warned.status, "15% higher" in warned.tests[0].notes[0]) == (0, True)
    assert mtt.run(ini, "perf_since=2999-01-01", env={"LATENCY": "20"}).status == 0


@pytest.mark.parametrize(
    "nights",
    [
        [("fail", 20)] * 40,
        [("pass", 20)] * 70,  # as with `warn`
        [None] * 40,  # as with -k
        [("pass", 10 * 1.003**night) for night in range(232)],
    ],
    ids=["red", "warned", "left out", "creeping"],
)
def test_a_slowdown_never_becomes_the_norm(mtt, nights):
    ini = site(mtt, run=MEASURED + "perf_regression = yes")
    run = mtt.run(ini, env={"LATENCY": "20"}).view
    for number, night in enumerate([("pass", value) for value in (9.9, 10.1, 10, 9.8, 10.2, 10)] + nights):
        results = []
        if night:
            metrics = (Metric("latency", night[1], "us", None, "lower"),)
            results = [each._replace(status=night[0], metrics=metrics) for each in run.results]
        History(mtt.scratch / "history").add(run._replace(info=run.info._replace(id=f"0{number:03}"), results=results))
    slow = mtt.run(ini, env={"LATENCY": "20"}).tests[0]
    assert (slow.status, slow.cause, slow.metrics[0].value) == ("fail", "performance", 20)


@pytest.mark.parametrize("slow_nights", [5, 40])
def test_a_gain_is_held(mtt, slow_nights):
    ini = site(mtt, run=MEASURED + "perf_regression = yes")
    run = mtt.run(ini, env={"LATENCY": "10"}).view
    for night, value in enumerate([30] * slow_nights + [10] * 6):
        metrics = (Metric("latency", value, "us", None, "lower"),)
        results = [each._replace(status="pass", metrics=metrics) for each in run.results]
        History(mtt.scratch / "history").add(run._replace(info=run.info._replace(id=f"0{night:02}"), results=results))
    assert "200% higher than in the last 7 runs" in mtt.run(ini, env={"LATENCY": "30"}).tests[0].reason


@pytest.mark.parametrize(
    ("reference", "problem"),
    [
        ("latency at 8 <= 2", None),
        ("Latency at 1k <= 9.5", "latency at 1024 bytes is 10 us, above 9.5"),
        ("latency <= 9.5 within 10%", None),
        ("latency at 8 = 1.95", None),
        ("latency at 8 = 1.8", "above 1.89"),
        ("latency at 8 = 5", None),
        ("message rate = 120 within 10%", "message rate is 100 msg/s, below 108"),
        ("message rate >= 1e2", None),
        ("latncy <= 5", "no figure 'latncy'; did you mean 'latency'?"),
        ("latency at 16 <= 5", "no figure 'latency' at 16 bytes"),
    ],
)
def test_fixed_references(mtt_step, reference, problem):
    metrics = (
        Metric("latency", 2, "us", 8, "lower"),
        Metric("latency", 10, "us", 1024, "lower"),
        Metric("message rate", 100, "msg/s", None, "higher"),
    )
    step = mtt_step(f"perf_reference = {reference}")
    result = Result("id", "test_run", "Test run: t", "t", "pass", metrics=metrics)
    findings = regression.mtt_test_analyze(step, step.scope.bind(regression.RegressionKeys), result)
    assert findings is None if problem is None else (findings.status, problem in findings.reason) == ("fail", True)


def test_a_bad_reference_is_refused_before_the_run(mtt):
    ran = mtt.run(site(mtt, run=MEASURED + "perf_reference = latency about 5"))
    assert (ran.status, "test.ini:" in ran.err, "expected lines such as" in ran.err) == (2, True, True)
