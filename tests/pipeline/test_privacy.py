import json
import logging

import pytest

from sidecar.commands.erasure import erase_tenant
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.records import Format, Record
from sidecar.core.series import Series
from sidecar.examples import picker
from sidecar.traces import TraceReader
from sidecar.traces.masking import Masker
from tests.support.sidecar import read_ledger

PERSONAL = {
    "question": "I am ada@example.org. Whom do I call?",
    "context": ["Call +44 20 7946 0958."],
    "answer": "Call +44 20 7946 0958. Call +44 20 7946 0111.",
}


async def kept(sidecar, tenant):
    collection = picker.collection_of(Series(tenant, "default"), picker.Grade.HALLUCINATED)
    return [picker.decode_answer(value) for _, value in await sidecar.service.store.list_latest(collection, 99, 0)]


async def until_kept(sidecar, tenant):
    async def is_kept():
        return await kept(sidecar, tenant)

    await sidecar.until(is_kept)
    return await kept(sidecar, tenant)


def redis_dump(redis, prefix):
    """Every name and value under the prefix."""
    client, parts = redis.client(), []
    readers = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"set": client.smembers,
        b"stream": client.xrange,
    }
    for key in client.scan_iter(f"{prefix}:*"):
        parts += [key, readers.get(client.type(key), str)(key)]
    return repr(parts)


async def test_masked_text_still_shows_an_invented_number(serve, llm):
    sidecar = await serve()
    await sidecar.post(PERSONAL)
    [result] = await until_kept(sidecar, "default")
    assert [claim.verdict for claim in result.assessments["faithfulness"].claims] == ["fully", "none"]
    for seen in (str(llm.requests), str(result)):
        assert "7946" not in seen
        assert "ada@" not in seen


@pytest.mark.parametrize("stored", ['{"owner": "2079460958"}', '{"id": 442079460958}', "Ref 020 7946 0958 is ours."])
def test_a_number_that_one_text_gives_away_is_masked_in_all(stored):
    row = {"context": [stored, "Parcel 2079460111 left."], "answer": "Ring +44 20 7946 0958."}
    reader = TraceReader(Policies(Config()), Masker(b"salt"))
    [sample] = reader.read([Record(json.dumps(row).encode(), Format.JSON, 0)]).samples
    assert sample.exchange.answer.removeprefix("Ring ").rstrip(".") in sample.exchange.evidence[0]
    assert "0958" not in str(sample.exchange)
    assert sample.exchange.evidence[1] == "Parcel 2079460111 left."


async def test_a_tenant_can_have_no_text_kept(serve, redis, redis_config):
    sidecar = await serve(redis=redis_config, tenants={"shy": {"retention": {"text": 0}}})
    await sidecar.post({"tenant": "shy", "answer": "The zebra is blue."})
    await sidecar.ended(1)
    dump = redis_dump(redis, redis_config["prefix"])
    assert "none" in dump
    assert not [word for word in ("zebra", "finds fault", picker.COLLECTION_PREFIX) if word in dump]


async def test_kept_answers_are_bounded(serve):
    sidecar = await serve(limits={"answers_per_series": 3})
    await sidecar.post(*({"answer": f"Room {n} is blue."} for n in range(20)))
    await sidecar.ended(20)
    assert len(await until_kept(sidecar, "default")) <= 3


async def test_erasing_leaves_nothing_of_a_tenant_and_all_of_the_others(serve, llm, redis, redis_config):
    sidecar = await serve(redis=redis_config)
    await sidecar.post(PERSONAL | {"tenant": "goner"}, PERSONAL | {"tenant": "stayer"})
    await until_kept(sidecar, "goner")
    await until_kept(sidecar, "stayer")
    llm.play(always=401)
    await sidecar.post({"tenant": "goner", "answer": "Still waiting."})
    store = sidecar.service.store
    erased = await erase_tenant(store, sidecar.service.live.policies.config, "goner")
    assert erased.items() >= {"waiting": 1, "series": 1, "verdicts": 2, "answers": 1}.items()
    await sidecar.post(PERSONAL | {"tenant": "stayer"})
    assert await sidecar.ended(3) == {"judged": 2}
    assert {key[0] for key in await read_ledger(store)} == {"stayer"}
    assert "goner" not in redis_dump(redis, redis_config["prefix"])


@pytest.mark.parametrize("fault", [400, 401, "garbage"])
async def test_logs_hold_no_text_and_no_key(serve, llm, caplog, capfd, monkeypatch, fault):
    monkeypatch.setenv("JUDGE_KEY", "sk-very-secret")
    monkeypatch.setattr("sidecar.core.loops._last_warned", {})
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.INFO, "tcva")
    llm.play(always=fault)
    sidecar = await serve(judge=llm.judge | {"api_key_env": "JUDGE_KEY"})
    await sidecar.request("/v1/exchanges", b'{"answer": "zebra')
    await sidecar.post({"answer": "The zebra is blue."})
    await sidecar.until(lambda: sidecar.metric("tcva_judge_errors_total"))
    shown = caplog.text + "".join(capfd.readouterr()) + await (await sidecar.request("/metrics")).text()
    assert "listening on" in shown
    assert "zebra" not in shown
    assert "very-secret" not in shown
