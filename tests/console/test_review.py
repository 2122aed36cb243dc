"""The review queue, and what labels do to later answers."""

import random
import time

import numpy as np
import pytest

from benchmarks.review import SETTINGS, reviewed, simulate
from sidecar.commands.erasure import erase_tenant
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.records import Sample
from sidecar.core.results import Outcome, Result
from sidecar.core.time import DAY
from sidecar.examples.overrides import read_override
from sidecar.examples.review.pool import FEWEST, PoolPicker, read_pool
from sidecar.examples.review.repository import Reviews
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span
from tcva.verdicts import Verdict
from tests.console.exchanges import FACT, exchange, invented
from tests.console.test_api import ACME, SCOPE, Console


@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_the_interval_holds_the_true_rate(rate):
    setting = SETTINGS["Uneven sample"]._replace(judged=1000)
    held, _, mean = simulate(rate, setting, runs=150, labels=(50, 500)).T
    assert min(held) >= 0.93
    assert mean[1] == pytest.approx(rate, rel=0.1)


def test_the_labels_said_to_halve_the_interval_about_halve_it():
    rng, ratios = np.random.default_rng(1), []
    for _ in range(20):
        draw, truth = reviewed(0.1, SETTINGS["Poor judge"], rng)
        first = draw.findings(dict(truth[:100]))
        then = draw.findings(dict(truth[: 100 + first["to_halve"]]))
        before, after = (each["true_rate"]["high"] - each["true_rate"]["low"] for each in (first, then))
        ratios.append(after / before)
    assert np.median(ratios) == pytest.approx(0.5, abs=0.07)


def test_labels_count_only_up_to_the_first_answer_that_was_passed_over():
    draw, truth = reviewed(0.1, SETTINGS["Good judge"], np.random.default_rng(2))
    chosen_by_eye = {content: label for content, label in truth[100:] if label == "wrong"}
    assert draw.findings(dict(truth[:40]) | chosen_by_eye) == draw.findings(dict(truth[:40]))


async def test_the_pool_is_a_fair_sample_of_the_traffic_over_periods_replicas_and_weights(store):
    policy, rng = Policies(Config()).of(*ACME), random.Random(1)
    now, claims = time.time(), {"faithfulness": Assessment((Claim(Span(0, 1), Verdict.FULLY),))}
    start = now // (3.5 * DAY) * (3.5 * DAY)
    # Each kind stands for a third of the traffic.
    kinds = [("earlier", start - DAY / 24, 1)] * 3000 + [("thin", now, 10)] * 300 + [("full", now, 1)] * 3000
    rng.shuffle(kinds)
    replicas, values = [PoolPicker(), PoolPicker()], []
    for number, (kind, when, weight) in enumerate(kinds):
        sample = Sample(key=str(number), time=when, exchange=Exchange(answer=kind), weight=weight)
        result = Result(sample=sample, outcome=Outcome.JUDGED, temperature=0.5, assessments=claims)
        values.append(rng.choice(replicas).pick(result, ACME, policy, 40_000, now))
    await store.put(list(filter(None, values)), now)
    pool = [each.sample.exchange.answer for each in await read_pool(store, ACME, policy, False, now)]
    assert len(pool) > 300 and values.count(None) > len(values) / 3
    for kind in ("earlier", "thin", "full"):
        assert pool.count(kind) / len(pool) == pytest.approx(1 / 3, abs=0.07)

    crowded = PoolPicker()
    for number in range(1000):
        value = crowded.pick(result, ACME._replace(tenant=str(number)), policy, 40_000, now)
    assert value.capacity == FEWEST


async def review(console, label_of, most=1000):
    """Labels the queue as a person would. Returns its last state."""
    for _ in range(most):
        if not (answer := (await console.get("review", **SCOPE))["answer"]):
            break
        assert set(answer) == {"id", "label", "question", "answer", "history", "evidence"}
        reply = await console.call("POST", "review/label", **SCOPE, id=answer["id"], label=label_of(answer["answer"]))
        assert reply.status == 200
    return await console.get("review", **SCOPE)


async def test_blind_labels_correct_the_rate_and_labels_picked_by_eye_do_not(serve):
    running = await serve()
    console = Console(running)
    falsely_flagged = [invented(f"Kind words number {number}.") for number in range(6)]
    missed = [exchange(f"{FACT} Lunch is free (fully).")] * 2
    await console.send(*[exchange()] * 28, *falsely_flagged, *missed, *[invented()] * 4)
    assert (await console.get("review", **SCOPE))["draw"] is None
    for row in (await console.get("answers", **SCOPE))["answers"]:
        await console.call("POST", "label", **SCOPE, id=row["id"], label="wrong")
    state = await (await console.call("POST", "review", **SCOPE)).json()
    assert (state["findings"], state["draw"]["labelled"], state["draw"]["left"]) == (None, 0, 9)

    state = await review(console, lambda answer: "wrong" if "free" in answer else "right")
    found = state["findings"]
    assert (state["draw"]["labelled"], state["draw"]["left"]) == (40, 0)
    values = [found[name]["value"] for name in ("flagged", "true_rate", "judge_accuracy", "wrong_if_flagged")]
    assert values == [10 / 40, 6 / 40, 32 / 40, 4 / 10]
    assert (await console.get("overview"))["series"][0]["review"] == found
    assert (await console.get("series", **SCOPE))["review"] == found
    assert len((await (await console.call("GET", "labels")).text()).splitlines()) == 9

    # The labels now overrule the judge, and the next draw must not correct those answers a second time.
    await console.send(*[exchange()] * 28, *falsely_flagged, *missed, *[invented()] * 4)
    assert (await console.get("overview"))["series"][0]["hallucinated"] == (10 + 6) / 80
    found = (await (await console.call("POST", "review", **SCOPE)).json())["findings"]
    assert [found[name]["value"] for name in ("flagged", "true_rate")] == [10 / 40, 6 / 40]

    reviews = Reviews(console.store, running.service.live.policies, ACME, time.time())
    draw = await reviews.current()
    sample = (await reviews.result(draw.answers[0])).sample
    await erase_tenant(console.store, reviews.policies.config, "acme")
    assert await read_pool(console.store, ACME, reviews.policy, True, reviews.now) == []
    left = await reviews.current(), await reviews.result(draw.answers[0]), await reviews.reviews(draw)
    assert (*left, await read_override(console.store, sample, reviews.now)) == (None, None, {}, None)
    await console.send(exchange())
    assert (await console.get("overview"))["series"][0]["review"] is None


async def test_a_label_overrules_the_judge_for_that_tenant_until_it_is_removed(serve):
    running = await serve()
    console = Console(running)
    await console.send(invented())
    (row,) = (await console.get("answers", **SCOPE))["answers"]
    await console.call("POST", "label", **SCOPE, id=row["id"], label="right")
    await console.send(invented(domain="sales"), invented(tenant="birch"), invented(domain="other", question="Why?"))
    await console.call("POST", "label", **SCOPE, id=row["id"])
    await console.send(invented(domain="later"))
    shares = {(row["tenant"], row["domain"]): row["hallucinated"] for row in (await console.get("overview"))["series"]}
    assert [series for series, share in shares.items() if share == 0] == [("acme", "sales")]
    assert running.metric("tcva_hallucinated_answers_total") == 4


async def test_nothing_is_drawn_where_no_text_is_kept(serve):
    console = Console(await serve(retention={"text": 0}))
    await console.send(invented())
    state = await (await console.call("POST", "review", **SCOPE)).json()
    assert (state["keeps_text"], state["draw"], state["answer"]) == (False, None, None)
    assert (await console.call("POST", "review/label", **SCOPE, id="any", label="right")).status == 404
