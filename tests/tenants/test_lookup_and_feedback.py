import time

import pytest

from sidecar.commands.erasure import erase_tenant
from sidecar.config import Config
from sidecar.examples.recent import Recent
from sidecar.pipeline import feedback
from tests.console.exchanges import FACT, INVENTION, exchange, invented
from tests.support.sidecar import outcomes
from tests.tenants.client import Client
from tests.traces import builders

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
SCOPE = {"tenant": "acme", "domain": "billing"}


@pytest.fixture(autouse=True)
def quick_votes(monkeypatch):
    monkeypatch.setattr(feedback, "_RETRY_EVERY", 0.05)
    monkeypatch.setattr(feedback, "TURN_ARRIVES_WITHIN", 0.1)


async def vote(api, *votes, status=200):
    return await api.call("POST", "/v1/feedback", [{"feedback": "down"} | each for each in votes], status)


def scored(ledger):
    return sum(count for key, count in ledger.items() if key[2:4] == ("tally", "faithfulness"))


async def test_an_exchange_is_found_by_each_id_only_by_its_tenant_and_until_it_is_erased(serve, tokens, redis_config):
    tokens["birch"]["retention"] = {"text": 0}
    running = await serve(tenants=tokens, redis=redis_config)
    main, acme, birch = (Client(running, name) for name in ("main", "acme", "birch"))
    turns = [exchange(minutes_ago=9 - n, id=f"turn-{n}", conversation="chat", question=f"Q{n}?") for n in range(9)]
    await main.send(*reversed(turns), invented(id=7, trace_id=TRACE), invented(id="turn-1", tenant="birch"))

    rows = (await acme.get("lookup", id="chat"))["exchanges"]
    assert [(row["question"], row["hallucinated"]) for row in rows] == [(f"Q{n}?", False) for n in range(9)]
    for id in ("7", TRACE.upper(), "4bf92f35-77b3-4da6-a3ce-929d0e0e4736"):
        (row,) = (await main.get("lookup", id=id))["exchanges"]
        assert (row["hallucinated"], row["criteria"]["faithfulness"]["tally"]) == (True, {"fully": 1, "none": 1})
        assert INVENTION in (await main.get("answer", id=id))["answer"]
    await acme.call("POST", "/api/label", id="turn-4", label="wrong")
    assert (await acme.get("answer", **rows[4]["kept"]))["label"] == "wrong"

    assert [row["tenant"] for row in (await main.get("lookup", id="turn-1"))["exchanges"]] == ["acme", "birch"]
    (row,) = (await birch.get("lookup", id="turn-1"))["exchanges"]
    assert (row["tenant"], row["hallucinated"], row["question"], row["kept"]) == ("birch", True, None, None)
    assert "text of that exchange is not kept" in await birch.refusal("GET", "/api/answer", None, 404, id="turn-1")
    for path in ("/api/lookup", "/api/answer"):
        assert "nothing has that id" in await birch.refusal("GET", path, None, 404, id=TRACE)
    assert "add `tenant`" in (await vote(main, {"id": "turn-1"}, status=400))["message"]
    assert (await vote(birch, {"trace_id": TRACE, "tenant": "acme"}))["matched"] == 0

    policies = running.service.live.policies
    later = Recent(main.store, policies, time.time() + 2 * 3600)
    (found,) = await later.find([("acme", "turn-2")])
    assert await later.held(found[0].entry.series, [found[0].answer_id]) == [None]
    assert await Recent(main.store, policies, time.time() + 8 * 86400).find([("acme", "turn-2")]) == [[]]

    await vote(acme, {"id": "never-sent"}, {"id": "turn-3"})
    erased = await erase_tenant(main.store, Config(), "acme")
    assert (erased["recent"], erased["votes"]) == (10, 1)
    await main.call("GET", "/api/lookup", status=404, id="chat")
    assert [row["tenant"] for row in (await main.get("lookup", id="turn-1"))["exchanges"]] == ["birch"]


async def test_thumbs_count_once_whether_they_come_before_with_or_after_their_exchange(serve):
    running = await serve()
    api = Client(running)
    assert (await vote(api, {"id": "early"}))["waiting"] == 1
    turns = [exchange(minutes_ago=2 - n, conversation="chat", question=f"Turn {n}?") for n in range(2)]
    others = [exchange(id=id, question=id) for id in ("early", "late", "resent", "liked")]
    await api.send(*turns, *others, exchange(feedback=False, question="with"), exchange(feedback="Quite slow."))
    reply = await vote(
        api, {"id": "late"}, {"id": "late"}, {"id": "liked", "feedback": "👍"}, {"session_id": "chat"}, {}
    )
    assert reply == {
        "matched": 3,
        "waiting": 1,
        "rejected": 1,
        "errors": ["item 5: it needs `trace_id`, `id` or `conversation`"],
    }
    for _ in range(2):
        await api.send(exchange(id="resent", question="resent", feedback="thumbs_down"))

    async def all_kept():
        return len((await api.get("feedback", **SCOPE))["answers"]) == 5

    await api.until(all_kept)
    ledger = await api.settled()
    page = await api.get("feedback", **SCOPE)
    assert {row["question"] for row in page["answers"]} == {"early", "late", "resent", "with", "Turn 1?"}
    assert (page["thumbed_down"]["value"], page["thumbed_down"]["answers"]) == (0.8333, 6)
    assert [running.metric("tcva_feedback_total", thumb=thumb) for thumb in ("up", "down")] == [1, 5]
    assert (outcomes(ledger), scored(ledger)) == ({"judged": 8}, 8)
    assert (await api.get("lookup", id="liked"))["exchanges"][0]["feedback"] == "up"

    for body, status, cause in [
        (b"down", 400, "must be JSON"),
        ({"id": "late", "feedback": 5}, 400, '"up" or "down"'),
        ([{}] * 1001, 413, "at most 1000"),
    ]:
        assert cause in await api.refusal("POST", "/v1/feedback", body, status)


@pytest.mark.parametrize("held", [True, False])
async def test_a_thumbed_down_answer_that_was_left_out_is_judged_outside_the_rates(serve, held):
    running = await serve(sample_rate=0.25, feedback={"hold_unsampled": held})
    api = Client(running)
    sent = [invented(id=n, question=f"{n}?") for n in range(24)]
    sent += [invented(id=f"inline-{n}", question=f"inline {n}?", feedback=n % 2) for n in range(16)]
    await api.send(*sent)
    before, rate = await api.settled(), await api.get("report", tenant="acme")
    reply = await vote(api, *({"id": n} for n in range(24)))
    after, page = await api.settled(), await api.get("feedback", **SCOPE)

    assert after == before and scored(before) < 20
    assert (await api.get("report", tenant="acme"))["signals"][0] == rate["signals"][0]
    assert reply["matched"] == 24 if held else 0 < reply["matched"] < 12
    assert [row["grade"] for row in page["answers"]] == ["hallucinated"] * (8 + reply["matched"])
    stood_for = reply["matched"] * (1 if held else 4)
    assert page["thumbed_down"]["value"] == round((8 + stood_for) / (16 + stood_for), 4)


async def test_an_answer_that_the_budget_left_out_is_kept_and_is_judged_only_within_it(serve):
    running = await serve()
    api = Client(running)
    await api.call("PUT", "/api/tenants/acme", {"budget": {"calls": 0}})
    await api.send(invented(id="first"), invented(id="second", question="Why?"))
    await vote(api, {"id": "first"})
    await api.settled()
    await api.call("DELETE", "/api/tenants/acme")
    await vote(api, {"id": "second"})
    ledger = await api.settled()
    rows = (await api.get("feedback", **SCOPE))["answers"]
    assert {row["question"]: row["grade"] for row in rows} == {"When?": None, "Why?": "hallucinated"}
    assert (outcomes(ledger), scored(ledger)) == ({"skipped:budget": 2}, 0)
    assert (await api.get("answer", id="first"))["answer"] == f"{FACT} {INVENTION}"
    assert (await api.get("lookup", id="second"))["exchanges"][0]["hallucinated"]


async def test_a_trace_that_was_left_out_is_judged_when_its_thumb_comes_first(serve):
    running = await serve(sample_rate=1e-9, feedback={"hold_unsampled": True}, traces={"settle": 0.1})
    api, now = Client(running), time.time() - builders.NOW
    assert (await vote(api, {"trace_id": builders.TRACE.hex().upper()}))["waiting"] == 1
    spans = builders.root(at=now - 3, lasts=2), builders.chat(answer=INVENTION, at=now - 2)
    body = builders.otlp(builders.retrieval(FACT, at=now - 3), *spans).value
    assert (await running.request("/v1/traces", body, Content_Type="application/x-protobuf")).status == 200

    async def judged():
        reply = await running.request(f"/api/lookup?id={builders.TRACE.hex()}")
        return [row for row in (await reply.json()).get("exchanges", ()) if row["hallucinated"]]

    (row,) = await api.until(judged)
    assert (row["feedback"], row["answer"], await api.settled()) == ("down", INVENTION, {})


async def test_a_busy_tenant_pushes_out_only_its_own_lookups_and_labels(serve, monkeypatch):
    monkeypatch.setattr("sidecar.examples.overrides._CAPACITY", 2)
    api = Client(await serve(lookup={"max_megabytes": 0.01}, feedback={"max_megabytes": 0.01}))
    await api.send(invented(minutes_ago=5, id="quiet", tenant="birch"))
    await api.call("POST", "/api/label", id="quiet", label="right")
    await api.send(*(invented(minutes_ago=(40 - n) / 60, id=f"busy-{n}", question=f"{n}?") for n in range(40)))
    for n in range(37, 40):
        await api.call("POST", "/api/label", id=f"busy-{n}", label="right")
    await api.call("GET", "/api/lookup", status=404, id="busy-0")
    await api.send(invented(id="again", tenant="birch"), invented(id="busy-again", question="37?"))
    found = [(await api.get("lookup", id=id))["exchanges"][0] for id in ("quiet", "again", "busy-again")]
    assert [row["hallucinated"] for row in found] == [True, False, True]
