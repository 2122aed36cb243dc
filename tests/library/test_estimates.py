import numpy as np
import pytest

from tcva.estimates import estimate, mean_of, sums

RUNS = 2000


def coverage(values, weights, truth):
    found = estimate(sums(values, weights).sum(axis=2))
    return np.mean((found.low <= truth) & (truth <= found.high)), np.median(found.high - found.low)


def test_a_share_comes_with_its_count_and_interval():
    found = mean_of([1] * 20 + [0] * 480)
    assert found.percent() == "4.0% (2.6% to 6.1%)"
    assert found.to_json() == {"value": 0.04, "low": 0.0257, "high": 0.0613, "answers": 500}
    assert found.effective == pytest.approx(500)


def test_no_answers_give_no_figure_and_weight_zero_is_not_counted():
    for found in (mean_of([]), mean_of([1, 1], 0)):
        assert (found.percent(), found.to_json()["value"], found.low, found.high) == ("-", None, 0, 1)
    assert mean_of([1, 0, 1], [3, 1, 0])[::3] == (0.75, 2)


def test_equal_weights_change_nothing():
    assert mean_of([1, 0, 0, 0.5], 50) == pytest.approx(mean_of([1, 0, 0, 0.5]))


@pytest.mark.parametrize("rate", [0.01, 0.03, 0.1, 0.3])
@pytest.mark.parametrize("answers", [30, 100, 500])
def test_intervals_cover_shares_and_scores(rate, answers):
    rng = np.random.default_rng(answers)
    bad = rng.random((RUNS, answers)) < rate
    for weights in (1, rng.choice([1, 5, 100], bad.shape)):
        assert coverage(bad, weights, rate)[0] >= 0.93
        scores = np.where(bad, 0.1, rng.choice([0.8, 1], bad.shape))
        assert coverage(scores, weights, 0.9 - 0.8 * rate)[0] >= 0.93


@pytest.mark.parametrize(("doubted_chance", "other_chance"), [(1, 0.1), (0.1, 1)])
def test_intervals_cover_when_the_chance_depends_on_the_answer(doubted_chance, other_chance):
    rng = np.random.default_rng(0)
    bad = rng.random((500, 2000)) < 0.04
    chance = np.where(rng.random(bad.shape) < np.where(bad, 0.6, 0.05), doubted_chance, other_chance)
    assert coverage(bad, (rng.random(bad.shape) < chance) / chance, 0.04)[0] >= 0.92


def test_steady_scores_have_a_narrower_interval_than_a_share():
    rng = np.random.default_rng(0)
    scores, shares = rng.uniform(0.7, 0.9, (50, 500)), rng.random((50, 500)) < 0.8
    assert coverage(scores, 1, 0.8)[1] < coverage(shares, 1, 0.8)[1] / 4
