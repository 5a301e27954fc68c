import random

import pytest

from mttpy.api import Metric
from mttpy_plugins.analyze.noise import slowdowns, t_tail
from mttpy_plugins.analyze.regression import FALSE_ALARMS_PER_RUN


def curve(rng, sizes, own, shared, slower=1.0):
    """Latencies with noise of their own, and noise that moves the whole curve."""
    level = rng.gauss(1, shared) * slower
    return [Metric("latency", (1 + n) * level * rng.gauss(1, own), "us", 2**n, "lower") for n in range(sizes)]


def rates(runs, tests, sizes, own, shared, history):
    """The share of unchanged runs with an alarm, and of 15% slowdowns that are caught."""
    rng = random.Random(1)
    alarms = caught = 0
    for _ in range(runs):
        alarmed = False
        for _ in range(tests):
            earlier = [curve(rng, sizes, own, shared) for _ in range(history)]
            alarmed |= bool(slowdowns(curve(rng, sizes, own, shared), earlier, FALSE_ALARMS_PER_RUN / tests, 0.05))
        alarms += alarmed
        caught += bool(slowdowns(curve(rng, sizes, own, shared, 1.15), earlier, FALSE_ALARMS_PER_RUN / tests, 0.05))
    return alarms / runs, caught / runs


SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("runs", "tests", "sizes", "own", "shared", "history", "least_caught"),
    [
        (3000, 1, 1, 0.03, 0, 30, 0.95),
        (200, 5, 23, 0.03, 0, 10, 0.99),
        pytest.param(1000, 20, 23, 0.03, 0, 30, 0.99, marks=SLOW),
        pytest.param(1000, 20, 23, 0.03, 0, 5, 0.98, marks=SLOW),
        pytest.param(1000, 20, 23, 0.021, 0.021, 30, 0.95, marks=SLOW),
        pytest.param(1000, 20, 23, 0, 0.03, 30, 0.65, marks=SLOW),
        pytest.param(3000, 10, 1, 0.03, 0, 30, 0.8, marks=SLOW),
    ],
)
def test_false_alarms_are_rare_and_slowdowns_caught(runs, tests, sizes, own, shared, history, least_caught):
    false_alarms, caught = rates(runs, tests, sizes, own, shared, history)
    print(f"false alarms in {false_alarms:.2%} of runs; {caught:.1%} caught")
    assert false_alarms < 0.01
    assert caught >= least_caught


@pytest.mark.parametrize(("t", "freedom"), [(12.706, 1), (4.303, 2), (2.571, 5), (2.228, 10), (2.045, 29)])
def test_students_t_agrees_with_the_tables(t, freedom):
    assert t_tail(t, freedom) == pytest.approx(0.025, abs=2e-5)


def test_direction_and_tolerance():
    def judged(value, better):
        earlier = [[Metric("x", 100, "", None, better)]] * 5
        return [str(found) for found in slowdowns([Metric("x", value, "", None, better)], earlier, 0.01, 0.05)]

    assert judged(85, "higher") == ["x is 15% lower than in the last 5 runs (noise 0.0%)"]
    assert judged(0, "higher") == ["x is 100% lower than in the last 5 runs (noise 0.0%)"]
    assert judged(85, "lower") == judged(115, "higher") == judged(104, "lower") == judged(200, None) == []


def test_a_slowdown_of_large_messages_alone_is_located():
    rng = random.Random(1)
    earlier = [curve(rng, 21, 0.03, 0) for _ in range(20)]
    now = curve(rng, 21, 0.03, 0)[:14] + curve(rng, 21, 0.03, 0, 1.12)[14:]
    (found,) = slowdowns(now, earlier, 0.001, 0.05)
    assert "from 16384 to 1048576 bytes" in str(found)


@pytest.mark.parametrize(
    ("levels", "now", "caught"),
    [
        ([300] * 5 + [100] * 12, 300, True),
        ([130] * 20 + [100] * 10, 130, True),
        ([300] + [100] * 9, 250, True),
        ([100, 300, 100, 100, 100], 250, True),
        ([300] * 5 + [100] * 12, 102, False),
        ([100, 130] * 8, 130, False),
    ],
)
def test_a_gain_or_a_cold_run_is_not_noise(levels, now, caught):
    rng = random.Random(1)
    earlier = [curve(rng, 1, 0.01, 0, level) for level in levels]
    assert bool(slowdowns(curve(rng, 1, 0.01, 0, now), earlier, FALSE_ALARMS_PER_RUN, 0.05)) == caught
