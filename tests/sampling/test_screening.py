"""With the screen, rates rest on the LLM's verdicts."""

import random

import pytest
from prometheus_client import generate_latest

from sidecar.sampling.screening import Screening
from tests.support.sidecar import metric_sum

SCREENED = {"model": "paid", "screen": "local"}


async def test_the_rate_includes_what_the_screen_misses_and_not_its_false_flags(rig):
    sidecar = await rig(judge=SCREENED, budget={})
    kinds = ["bad"] * 4 + ["bad doubted", *["sound doubted"] * 2] + ["sound"] * 13
    for _ in range(10):
        await sidecar.run([sidecar.sample(kind, repeated=True) for kind in kinds * 10])
    found, shown = await sidecar.hallucinated(), generate_latest(sidecar.metrics.registry).decode()
    assert found.low < 0.25 < found.high < 0.4
    assert found.answers <= 2000 / 5 + 10
    weighted = metric_sum(shown, "tcva_weighted_answers_total", criterion="faithfulness")
    assert metric_sum(shown, "tcva_weighted_hallucinated_answers_total") / weighted == pytest.approx(found.value, 1e-4)
    assert metric_sum(shown, "tcva_weighted_exchanges_total") == pytest.approx(weighted)
    draws = [metric_sum(shown, "tcva_draws_total", draw=draw) for draw in ("drawn", "left_out")]
    assert draws == [found.answers, 2000 - found.answers]
    assert metric_sum(shown, "tcva_screen_decisions_total", route="audit_missed") > 20
    assert {result.judge for result in sidecar.results if result.weight} == {"paid"}
    assert not any(result.hallucinated for result in sidecar.results if result.judge == "local")


async def test_the_detector_and_the_unweighted_metrics_see_an_even_sample(rig):
    sidecar = await rig(judge=SCREENED, budget={})
    await sidecar.run([sidecar.sample("sound" if n % 25 else "bad doubted", repeated=True) for n in range(1500)])
    cells, shown = await sidecar.cells(), generate_latest(sidecar.metrics.registry).decode()
    bad = cells.tally[:, -1]
    assert bad @ cells.count / cells.count.sum() > 0.2
    assert bad @ cells.even_count / cells.even_count.sum() == pytest.approx(0.04, abs=0.015)
    scored = metric_sum(shown, "tcva_score_count", criterion="faithfulness")
    assert metric_sum(shown, "tcva_hallucinated_answers_total") / scored < 0.13


@pytest.mark.parametrize("doubted_share", [0.02, 0.2, 0.7, 1])
@pytest.mark.parametrize("suspicion", [0, 10])
def test_at_most_a_fifth_goes_to_the_llm_whatever_the_screen_says(doubted_share, suspicion):
    rng, screening, sent = random.Random(0), Screening(), 0
    for _ in range(3000):
        doubted = rng.random() < doubted_share
        shares = screening.shares(doubted, 0.1, suspicion)
        assert 0.1 <= shares.passed <= shares.doubted <= 1
        sent += shares[doubted]
    assert 300 < sent <= 600


def test_what_a_calm_series_saves_is_spent_on_suspicion():
    screening = Screening()
    for n in range(2000):
        screening.shares(n % 25 == 0, 0.1, 0)
    assert all(screening.shares(False, 0.1, 5) == (1, 1) for _ in range(100))
