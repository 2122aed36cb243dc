"""One trace in three records, which reach two replicas in any order."""

import asyncio
import json
import time
from contextlib import closing
from itertools import permutations, product

from msgspec.structs import replace

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.pipeline.assembler import Assembler
from sidecar.pipeline.intake import Intake
from sidecar.pipeline.jobs import sample_of
from sidecar.pipeline.recorder import Recorder
from sidecar.telemetry.metrics import Metrics
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import wait_for
from tests.support.sidecar import Sidecar, outcomes
from tests.traces.builders import FACT, NOW, OTHER_FACT, QUESTION, chat, otlp, retrieval, root


def three_records(number):
    """Each holds something that the others lack: the documents, the answer, the tenant."""
    trace, now = (number + 1).to_bytes(16), time.time() - NOW - 5
    spans = [
        retrieval(FACT, OTHER_FACT, trace=trace, at=now + 0.1),
        chat(answer=OTHER_FACT, system="", trace=trace, at=now + 1),
        root({"tenant.id": "acme"}, trace=trace, at=now, lasts=2),
    ]
    return [replace(otlp(span), time=time.time()) for span in spans]


async def test_every_order_and_every_share_among_replicas_gives_one_whole_exchange(store):
    policies = Policies(Config.model_validate({"traces": {"settle": "300ms"}}))

    def replica():
        metrics = Metrics()
        intake = Intake(store, b"salt", lambda: policies, metrics, Recorder(store, lambda: policies, metrics, []))
        return intake, Assembler(store, intake, lambda: policies)

    replicas = [replica(), replica()]
    plans = list(product(permutations(range(3)), product(range(2), repeat=3)))
    traces = [three_records(number) for number in range(len(plans))]
    for turn in range(3):
        for records, (order, shares) in zip(traces, plans, strict=True):
            intake, _ = replicas[shares[turn]]
            await intake.write(intake.read([records[order[turn]]] * 2))
    async with asyncio.timeout(60):
        while (await store.depth()).traces:
            await asyncio.sleep(max(await asyncio.gather(*(assembler.step() for _, assembler in replicas))))

    samples = [sample_of(job) for job in await store.lease(1000, time.time(), time.time() + 60)]
    assert len({sample.trace_id for sample in samples}) == len(samples) == 48
    found = {(each.tenant, each.exchange.question, each.exchange.evidence, each.exchange.answer) for each in samples}
    assert found == {("acme", QUESTION, (FACT, OTHER_FACT), OTHER_FACT)}


def test_three_partitions_and_two_processes(kafka, redis_config, started, tmp_path):
    topic, results = kafka.create_topic(partitions=3), kafka.create_topic()
    section = {"brokers": [kafka.address], "group": topic, "topics": {topic: "otlp_traces"}, "results_topic": results}
    config = {
        "kafka": section | {"start": "oldest", "commit_delay": 0.2},
        "redis": redis_config,
        "traces": {"settle": 4},
        "judge": started(ScriptedLLM()).judge,
    }
    replicas = [started(Sidecar(tmp_path / name, config)) for name in "ab"]
    kafka.wait_for_members(topic, 2)
    orders = list(permutations(range(3)))
    traces = [three_records(number) for number in range(len(orders))]
    with closing(kafka.producer()) as producer:
        for turn in range(3):
            for records, order in zip(traces, orders, strict=True):
                producer.send(topic, records[order[turn]].value, partition=order[turn]).get(60)

    wait_for(lambda: len(kafka.read(results)) >= 6, "six results")
    judged = [json.loads(record.value) for record in kafka.read(results)]
    assert len({result["trace_id"] for result in judged}) == len(judged) == 6
    assert {(result["tenant"], result["criteria"]["faithfulness"]["score"]) for result in judged} == {("acme", 1)}
    assert outcomes(replicas[0].ledger()) == {"judged": 6}
