from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcva import Tally, score_tallies
from tcva.agreement import Ranking, share
from tcva.calibration import calibrate, detection


def tallies(count, seed):
    random = np.random.default_rng(seed)
    return [Tally(*random.multinomial(random.integers(3, 9), [0.5, 0.15, 0.15, 0.12, 0.08])) for _ in range(count)]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=2, max_size=20))
def test_correlations_match_their_definitions(pairs):
    scores, labels = np.array(pairs).T
    spearman, kendall = Ranking(scores, labels).correlations()
    if len(set(scores)) == 1 or len(set(labels)) == 1:
        assert np.isnan([spearman, kendall]).all()
        return
    ranks = [[(values < value).sum() + (values == value).sum() / 2 for value in values] for values in (scores, labels)]
    assert spearman == pytest.approx(np.corrcoef(ranks)[0, 1], abs=1e-9)
    by_score, by_label = np.sign([np.subtract(*two) for two in combinations(pairs, 2)]).T
    assert kendall == pytest.approx(by_score @ by_label / np.sqrt((by_score @ by_score) * (by_label @ by_label)))


@pytest.mark.parametrize("truth", [0.2, 0.9])
def test_it_finds_the_temperature_behind_the_labels(truth):
    answers = tallies(400, seed=1)
    ranks = score_tallies(answers, truth).round(4).argsort().argsort()
    found = calibrate(answers, list((ranks + np.random.default_rng(2).normal(0, 15, 400)) // 40))
    assert truth in found.as_good and abs(found.temperature - truth) < 0.15 and 0.5 not in found.as_good
    assert found.held_out_spearman > 0.9
    assert all(row.spearman.low < row.spearman.value < row.spearman.high for row in found.agreements)


@pytest.mark.parametrize(
    ("answers", "labels", "reason"),
    [
        (tallies(10, 1), list(range(10)), "at least 30"),
        (tallies(50, 1), [1] * 50, "same label"),
        (tallies(200, 1), list(np.random.default_rng(3).integers(5, size=200)), "do not clearly follow"),
        ([Tally(fully=1)] * 40, [0, 1] * 20, "do not clearly follow"),
        ([Tally(fully=1), Tally(minor=1)] * 20, [1, 0] * 20, "clearly better"),
    ],
)
def test_it_says_when_the_data_cannot_tell(answers, labels, reason):
    found = calibrate(answers, labels)
    assert found.temperature is None and reason in found.reason


def test_answers_without_claims_are_refused():
    with pytest.raises(ValueError, match="at least one verdict"):
        calibrate([Tally()], [1])


def test_precision_and_recall():
    found = detection([True, True, False, False, False], [True, False, True, True, False])
    assert (found.precision.value, found.recall.value) == (1 / 2, 1 / 3)
    assert share(8, 10) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
