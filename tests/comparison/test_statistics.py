"""The errors of the two tests, in simulation."""

import numpy as np
import pytest

from benchmarks.version_quality import CASES, LOOKS, run
from tcva.differences import Test as Settings
from tcva.differences import difference
from tcva.estimates import sums

ONE_LOOK = Settings(margin=0.03, error=0.025)


def group(bad, answers):
    return sums([0, 1], [answers - bad, bad], [answers - bad, bad], [answers - bad, bad]).sum(axis=1)


@pytest.mark.parametrize(
    ("old", "new", "sizes"), [(0.04, 0.04, (200, 200)), (0.005, 0.005, (3000, 60)), (0.04, 0.12, (900, 100))]
)
def test_the_interval_holds_the_true_difference(old, new, sizes):
    counts = np.random.default_rng(0).binomial(sizes, (old, new), (500, 2))
    found = [difference(group(one, sizes[0]), group(other, sizes[1]), ONE_LOOK) for one, other in counts]
    assert np.mean([each.low > new - old for each in found]) <= 0.035
    assert np.mean([each.high < new - old for each in found]) <= 0.035


def test_a_few_flawless_answers_prove_nothing_and_many_do():
    few = difference(group(0, 30), group(0, 30), ONE_LOOK)
    assert few.outcome == "undecided"
    enough = round(30 * few.growth[1])
    assert difference(group(0, enough + 5), group(0, enough + 5), ONE_LOOK).outcome == "not_worse"
    assert difference(group(0, enough - 10), group(0, enough - 10), ONE_LOOK).outcome == "undecided"


def test_a_sure_difference_within_the_margin_is_not_worse():
    found = difference(group(4000, 100_000), group(5000, 100_000), ONE_LOOK)
    assert found.low > 0
    assert found.outcome == "not_worse"


@pytest.mark.parametrize("case", ["equal", "equal-incident", "equal-screened"])
def test_asking_again_and_again_does_not_call_an_equal_canary_worse(case):
    rng = np.random.default_rng(1)
    assert sum(np.isfinite(run(rng, CASES[case], LOOKS[LOOKS <= 300][::2])[0]) for _ in range(20)) <= 1


def test_a_canary_that_triples_the_rate_is_found_within_300_answers():
    rng = np.random.default_rng(1)
    assert sum(run(rng, CASES["triples"], [100, 200, 300])[0] <= 300 for _ in range(20)) >= 15
