"""Agent runs and sessions of any length, through the assembler and a real store, under a clock that the test moves."""

import random
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.pipeline.assembler import Assembler
from sidecar.pipeline.intake import Intake
from sidecar.pipeline.jobs import sample_of
from sidecar.pipeline.recorder import Recorder
from sidecar.store.inbox import FinishedJob
from sidecar.telemetry.metrics import Metrics
from tests.traces.builders import ANSWER, FACT, NOW, QUESTION, chat, otlp, retrieval, root, says, span


class Pipeline:
    def __init__(self, store, **config):
        self.store, self.now, self.samples, self.most_bytes = store, 0, [], 0
        policies, metrics = Policies(Config.model_validate(config)), Metrics()
        self.intake = Intake(store, b"salt", lambda: policies, metrics, Recorder(store, lambda: policies, metrics, []))
        self.intake.timing = lambda timing=self.intake.timing: replace(timing(), now=NOW + self.now)
        self.assembler = Assembler(store, self.intake, lambda: policies)
        self.intake.reading_since = 0

    async def send(self, *spans):
        """Delivers the spans when the last of them ends."""
        await self.run_until(max(each.end_time_unix_nano for each in spans) / 1e9 - NOW)
        await self.intake.write(self.intake.read([replace(otlp(*spans), time=NOW + self.now)]))

    async def run_until(self, second):
        while self.now < second:
            self.now = min(self.now + max(8, min(60, (second - self.now) / 4)), second)
            await self.assembler.step()
            jobs = await self.store.lease(100, NOW + self.now, NOW + self.now + 15)
            if jobs:
                await self.store.finish([FinishedJob(job.key, b"") for job in jobs], self.intake.timing())
                self.samples += [sample_of(job) for job in jobs]
            self.most_bytes = max(self.most_bytes, (await self.store.depth()).trace_bytes)

    async def finish(self, seconds=200):
        await self.run_until(self.now + seconds)
        assert (await self.store.depth()).traces == 0
        return self.samples

    def answers(self):
        return Counter(sample.skip or sample.exchange.answer for sample in self.samples)


@pytest.fixture
def pipeline(store, monkeypatch):
    def make(**config):
        made = Pipeline(store, **config)
        clock = SimpleNamespace(time=lambda: NOW + made.now, monotonic=time.monotonic)
        monkeypatch.setattr("sidecar.pipeline.intake.time", clock)
        return made

    return make


def request(n):
    return says("assistant", {"type": "tool_call", "id": f"c{n}", "name": "look", "arguments": {"n": n}})


def result(n, text=FACT):
    return says("tool", {"type": "tool_call_response", "id": f"c{n}", "response": f"{text} ({n})"})


def turn(n, at, **options):
    return chat(f"What about pool {n}?", f"Pool {n} opens at 7 am.", at=at, **options)


async def test_an_agent_of_an_hour_is_judged_once_with_evidence_from_its_start(pipeline):
    run = pipeline()
    await run.send(
        retrieval("A day pass costs 6 euros at the gate."), chat(answer="First I will look it all up.", system="Plan.")
    )
    prompt = [says("user", QUESTION)]
    for n, at in enumerate([20, 40, 100, 700, 2500, 3500]):
        await run.send(chat(prompt, [request(n)], system="", at=at))
        prompt = [*prompt, request(n), result(n)]
    await run.send(chat(prompt, system="", at=3600), root({"tenant.id": "acme"}, lasts=3601))
    [sample] = await run.finish(10)
    assert (sample.tenant, sample.exchange.answer, sample.exchange.evidence_lost) == ("acme", ANSWER, False)
    assert len(sample.exchange.evidence) == 7


async def test_a_tools_own_model_call_is_no_answer_while_the_tool_runs(pipeline):
    run = pipeline()
    await run.send(chat(answer=[request(0)]))
    for n in range(6):
        await run.send(turn(n, 60 + 60 * n, parent=7))
    tool = span({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look"}, at=2, lasts=400, id=7)
    await run.send(tool, chat([says("user", QUESTION), request(0), result(0)], at=403), root(lasts=404))
    await run.finish(10)
    assert run.answers() == {ANSWER: 1}


@pytest.mark.parametrize("seed", range(3))
async def test_each_turn_of_a_session_is_judged_once_whatever_is_delivered_again(pipeline, seed):
    run, rng, at, sent = pipeline(), random.Random(seed), 0, []
    for n in range(40):
        at += rng.choice([3, 10, 10, 30, 200])
        sent += [retrieval(f"Pool {n} is open from 7 am.", at=at), turn(n, at + 1, system="Be kind.")]
        await run.send(*sent[-2:])
        if rng.random() < 0.3:
            await run.send(rng.choice(sent[1::2]))
        assert len(run.samples) >= sum(each.start_time_unix_nano / 1e9 < NOW + at - 200 for each in sent[1::2])
    await run.send(root(lasts=at + 2))
    samples = await run.finish()
    assert run.answers() == {f"Pool {n} opens at 7 am.": 1 for n in range(40)}
    for sample in samples:
        assert sample.exchange.evidence[0] == sample.exchange.answer.replace("opens at", "is open from")
    assert run.most_bytes < 15_000


async def test_later_requests_of_a_trace_are_judged_as_soon_as_they_settle(pipeline):
    run = pipeline()
    for n in range(3):
        server = span({}, at=20 * n, lasts=2, id=10 + n, parent=999, kind=Span.SPAN_KIND_SERVER)
        await run.send(server, turn(n, 20 * n + 1, parent=10 + n))
        await run.finish(8)
        assert len(run.samples) == n + 1


async def test_later_turns_keep_the_labels_and_filters_of_a_root_that_has_ended(pipeline):
    run = pipeline(traces={"only": {"route": "/voice"}})
    await run.send(root({"tenant.id": "clinic", "tcva.domain": "medical", "route": "/voice"}, lasts=1))
    for n in range(3):
        await run.send(turn(n, 30 + 1000 * n))
    assert [(each.tenant, each.domain, each.skip) for each in await run.finish()] == [("clinic", "medical", None)] * 3


async def test_a_draft_that_is_delivered_again_alone_is_not_judged(pipeline):
    run, draft = pipeline(), chat(answer="It never opens, as far as I know.", at=1)
    await run.send(draft, chat(at=2), root(lasts=3))
    await run.finish(10)
    await run.send(draft)
    await run.finish()
    assert run.answers() == {ANSWER: 1}


async def test_an_abandoned_run_is_counted_and_an_answer_after_it_is_not_called_unsupported(pipeline):
    run = pipeline(traces={"max_idle": 600})
    await run.send(retrieval(FACT), chat(answer=[request(0)]))
    await run.run_until(590)
    assert run.samples == []
    assert [sample.skip for sample in await run.finish(30)] == ["tool_request"]
    await run.send(chat(at=700, system="Our pool has 6 lanes."), root(lasts=701))
    await run.send(turn(1, 720))
    assert [sample.exchange.evidence_lost for sample in (await run.finish())[1:]] == [True, False]


async def test_an_endless_run_keeps_a_bounded_size(pipeline, monkeypatch):
    monkeypatch.setattr("sidecar.traces.assembly.progress.MOST_BYTES", 20_000)
    run = pipeline()
    for n in range(60):
        await run.send(retrieval(f"Page {n} says: " + FACT * 100, at=30 * n))
    await run.send(chat(at=1800), root(lasts=1801))
    [sample] = await run.finish(10)
    assert sample.exchange.evidence_lost
    assert run.most_bytes < 40_000


async def test_runs_that_never_end_do_not_fill_the_inbox(pipeline):
    run = pipeline(inbox={"max_exchanges": 10})
    for n in range(1, 30):
        await run.send(chat(answer=[request(0)], at=60 * n, trace=bytes([n] * 16)))
        assert not await run.intake.is_full()


async def test_a_trace_with_no_model_call_is_counted_once(pipeline):
    run = pipeline()
    await run.send(span({"vendor.prompt": QUESTION}), span({}, at=2), root(lasts=3))
    await run.send(span({"vendor.prompt": QUESTION}, at=4, trace=b"x" * 16))
    await run.send(chat(at=5, trace=b"y" * 16))
    await run.send(root(lasts=300, trace=b"y" * 16))
    await run.finish()
    assert run.intake.arrivals.totals == {"no_model_call": 2, "queued": 1, "late_piece": 1}


HOSTED, OWN = {"judge": "openai/hosted"}, {"judge": "ollama/own"}
TENANT, DOMAIN = {"tenant.id": "acme"}, {"tcva.domain": "medical"}


async def session(run):
    """Three turns, with a pause that is longer than `max_wait`."""
    for n, at in enumerate([0, 100, 700]):
        await run.send(turn(n, at, system="Be kind."))
    await run.run_until(900)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (HOSTED | {"tenants": {"acme": OWN}}, TENANT),
        (HOSTED | {"domains": {"medical": {"judge": "local", "match": {"app": "clinic"}}}}, {"app": "clinic"}),
        (HOSTED | {"tenants": {"acme": {"domains": {"medical": OWN}}}}, TENANT | DOMAIN),
        ({"tenants": {"acme": {"retention": {"text": 0}}}}, TENANT),
    ],
)
async def test_turns_wait_for_the_root_that_may_name_a_more_private_owner(pipeline, config, named):
    run = pipeline(**config)
    await session(run)
    assert run.samples == []
    await run.send(root(named, lasts=901))
    samples = await run.finish(10)
    assert run.answers() == {f"Pool {n} opens at 7 am.": 1 for n in range(3)}
    assert all(each.tenant == "acme" or each.domain == "medical" for each in samples)


async def test_turns_whose_root_never_comes_are_counted_without_their_text(pipeline):
    run = pipeline(**HOSTED, tenants={"acme": OWN})
    await session(run)
    assert [(each.skip, each.exchange) for each in await run.finish(3600)] == [("owner_unknown", None)] * 3


async def test_a_session_that_waits_for_its_owner_stays_within_the_limits(pipeline, monkeypatch):
    monkeypatch.setattr("sidecar.traces.assembly.progress.MOST_PIECES", 1)
    run = pipeline(**HOSTED, tenants={"acme": OWN})
    await session(run)
    assert run.answers() == {"owner_unknown": 2}
    await run.send(root(TENANT, lasts=901))
    assert [each.tenant for each in await run.finish(10) if each.exchange] == ["acme"]


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (HOSTED | {"tenants": {"acme": OWN}, "traces": {"require_owner": False}}, {}),
        (HOSTED | {"tenants": {"acme": {"temperature": 0.1}}, "domains": {"medical": HOSTED}}, {}),
        ({"tenants": {"acme": OWN}}, {}),
        (HOSTED | {"tenants": {"birch": OWN}}, TENANT),
        (HOSTED | {"tenants": {"acme": OWN}, "domains": {"medical": {"judge": "local"}}}, TENANT),
    ],
)
async def test_turns_do_not_wait_where_no_other_owner_is_more_private(pipeline, config, named):
    run = pipeline(**config)
    await run.send(span(named))
    await session(run)
    assert [bool(each.exchange) for each in run.samples] == [True] * 3
