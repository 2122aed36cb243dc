import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tcva
from tcva import Tally, Verdict
from tcva.scoring import score_tally

VECTORS = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/tcva-vectors.jsonl").read_text().splitlines()
]
STEPS = [round(0.1 + step / 100, 2) for step in range(91)]
verdict_lists = st.lists(st.sampled_from(Verdict), min_size=1, max_size=40)
temperatures = st.floats(0.1, 1.0)


def test_scores_match_the_papers_implementation():
    assert len(VECTORS) == 213
    for vector in VECTORS:
        assert tcva.score(vector["verdicts"], vector["temperature"]) == pytest.approx(vector["score"], abs=5.1e-5)


@given(verdict_lists, temperatures)
def test_score_is_in_range(verdicts, temperature):
    assert 0 <= tcva.score(verdicts, temperature) <= 1


@given(verdict_lists, temperatures, st.randoms())
def test_order_of_claims_does_not_matter(verdicts, temperature, random):
    assert tcva.score(random.sample(verdicts, len(verdicts)), temperature) == tcva.score(verdicts, temperature)


@given(verdict_lists)
def test_score_rises_with_temperature(verdicts):
    assert np.diff(tcva.score_tallies([Tally.of(verdicts)], STEPS)[0]).min() >= -1e-12


@given(verdict_lists, st.sampled_from(STEPS))
def test_a_better_verdict_never_lowers_the_score(others, temperature):
    scores = [tcva.score([*others, verdict], temperature) for verdict in Verdict]
    assert np.diff(scores).max() <= 1e-12


@given(st.lists(verdict_lists, min_size=1, max_size=5), st.lists(temperatures, min_size=1, max_size=4))
def test_many_at_once_equal_one_at_a_time(answers, settings):
    table = tcva.score_tallies([Tally.of(verdicts) for verdicts in answers], settings)
    assert table == pytest.approx(np.array([[tcva.score(verdicts, t) for t in settings] for verdicts in answers]))


def test_a_long_table_is_scored_and_checked_to_its_last_row():
    tallies = np.random.default_rng(0).integers(1, 4, (20_001, 5))
    expected = [score_tally(Tally(*row), 0.7) for row in tallies.tolist()]
    assert tcva.score_tallies(tallies, 0.7) == pytest.approx(expected)
    tallies[-1, 0] = -1
    with pytest.raises(ValueError, match="not negative"):
        tcva.score_tallies(tallies)


def test_geometric_mean_where_the_exponent_is_zero():
    assert tcva.score(["fully", "minor"], 0.1 + 8 * 0.9 / 20.25) == pytest.approx(0.3**0.5)


def test_named_temperatures():
    verdicts = ["fully", "partial"]
    for name, number in {"strict": 0.2, "balanced": 0.5, "lenient": 0.9}.items():
        assert tcva.score(verdicts, name) == tcva.score(verdicts, number)


@pytest.mark.parametrize("temperature", [0, 0.09, 1.01, float("nan"), "warm", None, True])
def test_temperature_out_of_range_is_an_error(temperature):
    with pytest.raises(ValueError, match="not a temperature"):
        tcva.score(["fully"], temperature)


def test_no_claims_means_no_score():
    with pytest.raises(ValueError, match="no verdicts"):
        tcva.score([])
    assert np.isnan(tcva.score_tallies([Tally()])[0])


def test_unknown_verdict_is_an_error():
    with pytest.raises(ValueError, match="unknown verdict 'great'"):
        tcva.score(["great"])
