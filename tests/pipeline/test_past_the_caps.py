"""The label caps change labels, and neither a policy nor what can be erased."""

import asyncio
import time

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sidecar.commands.erasure import erase_tenant
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.series import Series
from sidecar.judging.pool import PooledJudge
from sidecar.pipeline.label_caps import LabelCaps
from tests.pipeline.test_privacy import redis_dump
from tests.support.scripted_llm import ScriptedLLM
from tests.traces.builders import NOW, chat, otlp, root

LONG = "m" * 98
RULES = {
    "domains": {"medical": {"temperature": 0.1}, "medical@eu": {"retention": {"text": 0}}, LONG: {"sample_rate": 0.5}},
    "tenants": {"acme": {"domains": {"legal": {"temperature": 0.2}}}},
}
NAMES = st.lists(st.sampled_from(["medical", "eu", "legal", "chat", "default", "_other", LONG]), min_size=1, max_size=3)


class Slots:
    def __init__(self, full):
        self.full = full

    async def reserve_labels(self, group, names, *_):
        return [group not in self.full] * len(names)


@given(
    st.sampled_from(["acme", "anyone"]), NAMES.map("@".join), st.sets(st.sampled_from(["tenants", "domains", "series"]))
)
async def test_a_capped_label_has_the_rules_of_its_series(tenant, domain, full):
    policies, wanted = Policies(Config.model_validate(RULES)), Series(tenant, domain)
    [label] = (await LabelCaps(Slots(full)).resolve([wanted], policies, 0)).values()
    assert replace(policies.of(*label), tenant=tenant) == policies.of(*wanted)


async def test_text_goes_to_its_own_judge_past_the_caps(serve, llm, started):
    in_house = started(ScriptedLLM())
    sidecar = await serve(limits={"domains": 0, "tenants": 0}, domains={"medical": {"judge": in_house.judge}})
    await sidecar.post({"tenant": "clinic", "domain": "medical", "environment": "eu-west"})
    await sidecar.ended(1)
    assert (llm.calls, in_house.calls) == (0, 1)
    assert sidecar.metric("tcva_exchanges_total", tenant="_other", domain="medical@_other") == 1
    assert sidecar.metric("tcva_label_overflow_total") == 1


async def test_erasing_finds_shared_queues_open_traces_and_calls_in_flight(serve, llm, redis, redis_config):
    llm.play(delay=2)
    judge = llm.judge | {"max_concurrency": 1}
    sidecar = await serve(redis=redis_config, limits={"tenants": 0}, judge=judge, traces={"settle": 0})
    await sidecar.post({"tenant": "goner", "answer": "The zebra is in flight."})
    await sidecar.until(lambda: llm.in_flight)
    await sidecar.post(*({"tenant": "goner", "answer": f"Zebra {n} waits."} for n in range(300)), {"tenant": "stayer"})
    intake, at = sidecar.service.intake(), time.time() - NOW
    records = [
        otlp(chat(answer="The zebra has no root.", at=at), resource={"tenant.id": "goner"}),
        otlp(chat(answer="The zebra came by token.", at=at), tenant="goner"),
        otlp(chat(at=at, trace=b"s" * 16), resource={"tenant.id": "stayer"}),
        otlp(root({"tenant.id": "goner"}, at=at, lasts=1, trace=b"r" * 16)),
    ]
    await intake.write(intake.read([replace(record, time=time.time()) for record in records]))
    await sidecar.until(lambda: sidecar.metric("tcva_arrivals_total", fate="no_model_call"))
    llm.play()

    erased = await erase_tenant(sidecar.service.store, sidecar.service.live.policies.config, "goner")
    assert (erased["waiting"], erased["trace_labels"]) == (303, 1)
    assert await sidecar.ended(1) == {"judged": 1}
    assert (await sidecar.service.store.depth()).traces == 1
    await sidecar.until(lambda: "The zebra is in flight." in llm.graded)
    await sidecar.stop()
    dump = redis_dump(redis, redis_config["prefix"]).lower()
    assert not [word for word in ("zebra", "goner", "finds fault") if word in dump]


async def test_exchanges_that_a_replica_already_holds_are_not_sent_after_an_erase(serve, llm, monkeypatch):
    monkeypatch.setattr("sidecar.pipeline.worker.LEASE", 1)
    loaded, start = asyncio.Event(), PooledJudge.start

    async def start_late(pooled):
        waiting.append(1)
        await loaded.wait()
        await start(pooled)

    waiting = []
    monkeypatch.setattr(PooledJudge, "start", start_late)
    sidecar = await serve()
    await sidecar.post({"tenant": "goner", "answer": "The zebra waits."}, {"tenant": "stayer"})
    await sidecar.until(lambda: len(waiting) >= 3)
    await erase_tenant(sidecar.service.store, sidecar.service.live.policies.config, "goner")
    await asyncio.sleep(0.5)
    loaded.set()
    assert await sidecar.ended(1) == {"judged": 1}
    await sidecar.stop()
    assert "zebra" not in str(llm.requests)
