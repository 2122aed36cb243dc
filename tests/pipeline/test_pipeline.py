"""How exchanges end, and what that costs."""

import time

import pytest

from sidecar.core.time import iso_time
from sidecar.pipeline import worker
from tests.support.scripted_llm import ScriptedLLM
from tests.support.sidecar import read_ledger


def distinct(count, **labels):
    return [{"answer": f"Room {labels.get('tenant', '')}{n} is blue."} | labels for n in range(count)]


async def test_equal_exchanges_in_flight_share_a_call_but_tenants_do_not(serve, llm):
    llm.play(delay=0.2)
    sidecar = await serve()
    await sidecar.post(*({"id": n, "tenant": "ab"[n % 2]} for n in range(20)))
    assert await sidecar.ended(20) == {"judged": 20}
    assert (llm.calls, sidecar.metric("tcva_cache_hits_total")) == (2, 18)
    assert sidecar.metric("tcva_judge_calls_total") == 2
    assert sidecar.metric("tcva_judge_tokens_total", kind="prompt") > 0


async def test_a_new_criterion_buys_only_itself(serve, llm):
    sidecar = await serve(criteria=["faithfulness"], domains={"both": {"criteria": ["faithfulness", "relevance"]}})
    await sidecar.post({})
    await sidecar.ended(1)
    await sidecar.post({"domain": "both"})
    await sidecar.ended(2)
    assert "\nfaithfulness" not in llm.requests[-1]["messages"][0]["content"]
    assert sidecar.metric("tcva_score_count", domain="both") == 2


async def test_what_has_no_score_says_why(serve, llm):
    sidecar = await serve()
    await sidecar.post({"answer": "Sorry, I do not know."}, {"context": None}, {"question": ""})
    assert await sidecar.ended(3) == {"judged": 2, "skipped:refusal": 1}
    assert sidecar.metric("tcva_unscored_total", criterion="faithfulness", reason="no_evidence") == 1
    assert sidecar.metric("tcva_unscored_total", criterion="relevance", reason="no_question") == 1
    assert sidecar.metric("tcva_hallucinated_answers_total") == 0


async def test_a_failure_to_judge_is_no_score(serve, llm):
    llm.play(always="garbage")
    sidecar = await serve()
    await sidecar.post({})
    assert await sidecar.ended(1) == {"failed:bad_reply": 1}
    assert sidecar.metric("tcva_score_count") == 0


async def test_a_tenant_can_move_the_hallucination_line(serve):
    sidecar = await serve(tenants={"strict": {"hallucination": "partial"}})
    await sidecar.post(*({"answer": "We open early (partial).", "tenant": name} for name in ("strict", "usual")))
    await sidecar.ended(2)
    counts = [sidecar.metric("tcva_hallucinated_answers_total", tenant=name) for name in ("strict", "usual")]
    assert counts == [1, 0]


async def test_a_wrong_key_is_an_outage_that_spares_other_judges(serve, llm, started):
    llm.play(always=401)
    other, spare = started(ScriptedLLM()), "openai/other"
    sidecar = await serve(tenants={"own": {"judge": other.judge | {"model": spare}}})
    await sidecar.post(*distinct(400))
    await sidecar.until(lambda: sidecar.metric("tcva_judge_errors_total", reason="unauthorized"))
    await sidecar.post({"tenant": "own"})
    assert await sidecar.ended(1) == {"judged": 1}
    await sidecar.until(lambda: sidecar.metric("tcva_judge_up") == sidecar.metric("tcva_judge_up", judge=spare) == 1)
    llm.play()
    assert await sidecar.ended(401) == {"judged": 401}


async def test_an_exchange_that_alone_breaks_the_judge_fails_in_the_end(serve, llm, monkeypatch):
    monkeypatch.setattr(worker, "_MOST_STRIKES", 1)
    grade = llm.respond
    llm.respond = lambda body: 1 / 0 if "poison" in str(body) else grade(body)
    sidecar, others = await serve(), iter(distinct(5000))
    await sidecar.post({"answer": "This is poison."})

    async def failed():
        await sidecar.post(next(others))
        return sidecar.metric("tcva_exchanges_total", outcome="failed", reason="provider_error")

    await sidecar.until(failed)
    assert sidecar.metric("tcva_exchanges_total", outcome="failed") == 1


async def test_a_full_inbox_thins_the_flood_and_counts_it(serve, llm):
    llm.play(always=401)
    sidecar = await serve(inbox={"max_exchanges": 100})
    await sidecar.post(*distinct(3, tenant="quiet"), *distinct(900, tenant="flood"))
    assert (await sidecar.service.store.depth()).jobs <= 100 + sidecar.service.pool.capacity
    llm.play()
    ended = await sidecar.ended(903)
    assert ended.keys() == {"judged", "skipped:inbox_full"}
    assert ended.total() == 903
    assert sidecar.metric("tcva_exchanges_total", tenant="quiet", outcome="judged") == 3


async def test_a_paused_inbox_asks_senders_to_come_back(serve, llm):
    llm.play(always=401)
    sidecar = await serve(inbox={"max_exchanges": 5, "when_full": "pause"})
    await sidecar.post(*distinct(9))
    refused = await sidecar.post({})
    assert (refused.status, refused.headers["Retry-After"]) == (503, "2")
    llm.play()
    assert await sidecar.ended(9) == {"judged": 9}


async def test_times_out_of_range(serve):
    sidecar, now = await serve(), time.time()
    reply = await sidecar.post({"time": iso_time(now - 90_000)}, {"time": iso_time(now + 9e6)})
    assert (await reply.json())["too_old"] == sidecar.metric("tcva_arrivals_total", fate="too_old") == 1
    assert await sidecar.ended(1) == {"judged": 1}
    assert sidecar.metric("tcva_delay_seconds_sum") > 0


@pytest.mark.parametrize("limits", [{"tenants": 3}, {"series": 3}])
async def test_labels_are_capped_across_replicas(serve, redis_config, limits):
    config = {"redis": redis_config, "limits": limits, "tenants": {"listed": {}}}
    one, two = await serve(**config), await serve(**config)
    await one.post(*({"tenant": "x" * 200 + str(n)} for n in range(2)))
    await two.post(*({"tenant": f"t{n}"} for n in range(10)), {"tenant": "listed"})
    await one.until(lambda: one.metric("tcva_exchanges_total") + two.metric("tcva_exchanges_total") == 13)
    tenants = {key[0] for key in await read_ledger(one.service.store)}
    assert sorted(map(len, tenants - {"t0", "listed", "_other"})) == [100, 100]
    assert len(tenants) == 5
    assert two.metric("tcva_label_overflow_total") == 9


async def test_stopping_finishes_quick_calls_and_hands_back_slow_ones(serve, llm):
    llm.play(delay=0.3, next=["hang"])
    sidecar = await serve(shutdown_grace=3)
    await sidecar.post(*distinct(3))
    await sidecar.until(lambda: llm.calls == 3)
    await sidecar.stop()
    assert sidecar.metric("tcva_exchanges_total") == 2
    assert await (await serve()).ended(1) == {"judged": 3}
    assert llm.calls == 4
