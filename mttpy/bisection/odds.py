"""How well rates of failure that are not known explain what was seen.

A bad commit fails at one rate and a good one at another. Each pair of rates that is thought possible has a weight.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mttpy.api import Rate

_NEVER = 1e-9
_ALWAYS = 1 - _NEVER
_LEAST_ODDS_RATIO = 5  # rates that are closer take too long to tell apart


class _Pair(NamedTuple):
    """All are logarithms of chances."""

    weight: float
    bad_fails: float
    bad_passes: float
    good_fails: float
    good_passes: float


class Model(NamedTuple):
    apart: Sequence[_Pair]  # for a bad commit and a good one
    alike: Sequence[_Pair]  # for two of a kind

    def fit(self, bad: Rate, good: Rate) -> float:
        """The logarithm of the chance of these results, on commits that are bad and on those that are good."""
        return _fit(self.apart, bad, good)

    def chance_apart(self, bad: Rate, good: Rate) -> float:
        """That the first fails more than the second, from even odds that they are alike."""
        return shares([_fit(self.apart, bad, good), _fit(self.alike, bad, good)])[0]


def shares(logarithms: Sequence[float]) -> list[float]:
    """Chances that sum to 1, from the logarithms of their weights."""
    top = max(logarithms)
    weights = [math.exp(each - top) for each in logarithms]
    total = sum(weights)
    return [weight / total for weight in weights]


def _fit(pairs: Sequence[_Pair], bad: Rate, good: Rate) -> float:
    bad_passed = bad.tries - bad.failed
    good_passed = good.tries - good.failed
    fits = [
        weight + bad.failed * bad_fails + bad_passed * bad_passes + good.failed * good_fails + good_passed * good_passes
        for weight, bad_fails, bad_passes, good_fails, good_passes in pairs
    ]
    top = max(fits)
    return top + math.log(sum(math.exp(each - top) for each in fits))


def _model(bad_rates: Mapping[float, float], good_rates: Mapping[float, float]) -> Model:
    """Each maps a rate to its weight."""
    apart = {
        (bad, good): bad_rates[bad] * good_rates[good]
        for bad, good in itertools.product(bad_rates, good_rates)
        if bad * (1 - good) >= _LEAST_ODDS_RATIO * good * (1 - bad)
    }
    alike = {(rate, rate): weight for rate, weight in {**good_rates, **bad_rates}.items()}
    return Model(apart=_pairs(apart), alike=_pairs(alike))


def _pairs(weights: Mapping[tuple[float, float], float]) -> list[_Pair]:
    total = sum(weights.values())
    return [
        _Pair(*map(math.log, (weight / total, bad, 1 - bad, good, 1 - good))) for (bad, good), weight in weights.items()
    ]


# Most failures strike every time, and most good commits never fail; but one that is flaky already may get worse.
FAILING = _model(
    bad_rates={_ALWAYS: 3, **dict.fromkeys((0.9, 0.7, 0.5, 0.33, 0.2, 0.1, 0.05, 0.02), 1)},
    good_rates={_NEVER: 10, **dict.fromkeys((0.01, 0.03, 0.1, 0.2, 0.4), 0.4)},
)
# A run counts as failed if it is nearer to the slow level than to the fast, so noise errs both ways.
SLOW = _model(
    bad_rates=dict.fromkeys((0.99, 0.95, 0.85, 0.7, 0.5), 1),
    good_rates=dict.fromkeys((0.01, 0.05, 0.15, 0.3, 0.5), 1),
)
# One try of each commit is taken at its word.
CERTAIN = _model(bad_rates={_ALWAYS: 1}, good_rates={_NEVER: 1})
