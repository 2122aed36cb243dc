import random
from collections import Counter

import pytest

from sidecar.config.rules import Budget
from sidecar.core.time import DAY, HOUR
from sidecar.sampling.budgets import Purchase, limits_of
from sidecar.sampling.draw import Draw
from sidecar.sampling.pacing import BudgetPacer, slack_of
from tcva.judgement import Usage


def spend_a_day(calls, rates, suspicion=lambda series, hour: 0, replicas=1):
    """Calls by series and hour, for series that each ask so many times an hour."""
    rng, pacers, granted, spent = random.Random(0), [BudgetPacer() for _ in range(replicas)], Counter(), 0
    for now, series in sorted((rng.random() * DAY, name) for name, rate in rates.items() for _ in range(24 * rate)):
        pacer, hour = rng.choice(pacers), int(now // HOUR)
        chance = pacer.chance(series, slack_of(1 - spent / calls, now), now, suspicion(series, hour), replicas)
        pacer.note_demand(series, 1 / calls)
        if rng.random() < chance and spent < calls:
            granted.update([(series, hour), series])
            spent += 1
    return granted


@pytest.mark.parametrize("replicas", [1, 5])
def test_the_evening_is_watched_as_well_as_the_morning(replicas):
    granted = spend_a_day(2400, {"a": 1000}, replicas=replicas)
    assert granted["a"] >= 2350
    assert all(20 <= granted["a", hour] <= 200 for hour in range(1, 24))


def test_traffic_that_the_budget_covers_is_all_judged():
    granted = spend_a_day(2400, {"a": 80, "b": 10})
    assert (granted["a"], granted["b"]) == (1920, 240)


def test_floods_share_equally_and_leave_room_for_a_quiet_series():
    granted = spend_a_day(2400, {"a": 200, "b": 500, "c": 1000, "quiet": 5})
    assert granted["quiet"] >= 24 * 5 - 2
    assert 0.75 < granted["a"] / granted["c"] < 1.33


def test_a_flood_among_many_small_series_gets_more_than_their_share():
    granted = spend_a_day(600, {"flood": 600} | dict.fromkeys(map(str, range(100)), 2))
    assert 100 < granted["flood"] < 300


def test_a_thousand_small_series_are_watched_all_day():
    granted = spend_a_day(2400, dict.fromkeys(map(str, range(1000)), 1))
    assert all(sum(granted[str(series), hour] for series in range(1000)) >= 20 for hour in range(24))


def test_a_series_that_stays_under_suspicion_leaves_the_others_their_part():
    granted = spend_a_day(2400, {"a": 1000, "b": 1000}, lambda series, hour: 10 * (series == "a" and hour >= 6))
    assert granted["a", 6] > 800
    assert all(sum(granted["b", hour] for hour in range(first, first + 6)) > 60 for first in (6, 12, 18))


@pytest.mark.parametrize(
    ("usd", "price_known", "spent"), [(0.05, True, 50_000), (0, False, 20_000), (0.01, False, 10_000)]
)
def test_a_limit_in_money_holds_whether_or_not_the_price_is_known(usd, price_known, spent):
    usage, limits = Usage(1, 9000, 1000, usd), list(limits_of([((None, None), Budget(usd=10))], ""))
    assert list(Purchase("", limits, price_known, usage, 0).amounts(usage).values()) == [spent]


async def test_tenants_and_domains_have_limits_of_their_own(rig):
    limits = {"tenants": {"big": {"budget": {"calls": 50}}}, "domains": {"d": {"budget": {"calls": 7}}}}
    sidecar = await rig(budget={}, tenant_budget={"tokens": 10_000}, **limits)
    sidecar.clock[0] += DAY - 365
    labels = [{"tenant": "big"}, {"tenant": "small"}, {"tenant": "a", "domain": "d"}, {"tenant": "b", "domain": "d"}]
    results = await sidecar.run([sidecar.sample(**each) for each in labels for _ in range(60)])
    judged = Counter(result.sample.tenant for result in results if result.assessments)
    assert (judged["big"], judged["small"], judged["a"] + judged["b"]) == (50, 10, 7)


async def test_a_budget_holds_across_replicas_and_restarts(serve, llm, redis_config, monkeypatch):
    monkeypatch.setattr(BudgetPacer, "chance", lambda *_: 1)
    config = {"redis": redis_config, "budget": {"calls": 25}}
    one, two = await serve(**config), await serve(**config)
    for number, replica in enumerate((one, two)):
        await replica.post(*({"answer": f"Room {number} {n} is blue."} for n in range(200)))
    await one.until(lambda: one.metric("tcva_exchanges_total") + two.metric("tcva_exchanges_total") == 400)
    await one.stop()
    await two.stop()
    three = await serve(**config)
    await three.post({"answer": "Something new."}, {"answer": next(iter(llm.graded))})
    assert await three.ended(2) == {"judged": 26, "skipped:budget": 376}
    assert (llm.calls, three.metric("tcva_score_count")) == (25, 0)
    await three.until(lambda: three.metric("tcva_budget_used_ratio") == 1)


async def test_calls_that_time_out_count_against_the_budget(serve, llm, monkeypatch):
    monkeypatch.setattr(BudgetPacer, "chance", lambda *_: 1)
    llm.play(always="hang")
    sidecar = await serve(judge=llm.judge | {"timeout": 0.2}, budget={"calls": 5})
    await sidecar.post(*({"answer": f"Room {n} is blue."} for n in range(3)))
    assert await sidecar.ended(3) == {"skipped:budget": 3}
    assert llm.calls <= 6


async def test_a_retry_keeps_the_chance_of_its_first_draw(serve, llm, monkeypatch):
    chance = [0.25]
    monkeypatch.setattr(BudgetPacer, "chance", lambda *_: chance[0])
    monkeypatch.setattr(Draw, "number", property(lambda _: 0.1, lambda *_: None), raising=False)
    llm.play(always=401)
    sidecar = await serve()
    await sidecar.post({})
    await sidecar.until(lambda: llm.calls)
    chance[0] = 1
    llm.play()
    assert await sidecar.ended(1) == {"judged": 1}
    assert sidecar.metric("tcva_weighted_answers_total", criterion="faithfulness") == 4
