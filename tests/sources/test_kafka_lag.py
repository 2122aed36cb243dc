"""A trace is not closed while a partition that may hold the rest of it lies unread."""

import asyncio
import time

import pytest
from msgspec.structs import replace

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.pipeline.assembler import Assembler
from sidecar.pipeline.intake import Intake
from sidecar.pipeline.recorder import Recorder
from sidecar.sources.kafka.lag import CAUGHT_UP_FOR, Lag
from sidecar.telemetry.metrics import Metrics
from tests.traces.builders import NOW, chat, otlp


@pytest.fixture
def start(store, monkeypatch):
    monkeypatch.setattr("sidecar.pipeline.assembler._LOOK_AGAIN", 0)

    def replica(max_wait):
        policies, metrics = Policies(Config(traces={"settle": 0, "max_wait": max_wait})), Metrics()
        intake = Intake(store, b"salt", lambda: policies, metrics, Recorder(store, lambda: policies, metrics, []))
        return intake, Assembler(store, intake, lambda: policies)

    return replica


async def write_trace(intake, record_time):
    record = replace(otlp(chat(parent=None, at=time.time() - NOW)), time=record_time)
    await intake.write(intake.read([record]))


async def is_closed(store, assembler):
    await asyncio.sleep(0.01)
    await assembler.step()
    return (await store.depth()).jobs == 1


async def test_a_replica_that_died_caught_up_holds_later_traces(store, start):
    (dead, _), (intake, assembler) = start(600), start(600)
    await dead.report_lag("dead", time.time(), lasts=600)
    await write_trace(intake, time.time() + 10)
    assert not await is_closed(store, assembler)
    await dead.report_lag("dead", time.time(), lasts=0)
    assert await is_closed(store, assembler)


async def test_a_trace_from_before_a_restart_waits_for_the_lag_though_past_its_cap(store, start):
    await write_trace(start(0.001)[0], time.time())
    intake, assembler = start(0.001)
    # As if it were still within max_wait of its start.
    intake.reading_since += 600
    await intake.report_lag("new", 0, lasts=600)
    assert not await is_closed(store, assembler)
    intake.reading_since -= 600
    assert await is_closed(store, assembler)


def test_only_a_partition_that_keeps_up_vouches_for_the_present():
    spans, chat = ("spans", 0), ("chat", 0)
    lag = Lag({"spans": "otlp_traces", "chat": "json"})

    def survey(written, end, now):
        return lag.survey({spans: written, chat: 0}, {spans: end, chat: 9}, now)

    assert survey(0, 5, now=100) == ({"spans": 5, "chat": 9}, 0), "nothing is read yet"
    assert survey(5, 5, now=101)[1] == 101 + CAUGHT_UP_FOR
    assert survey(7, 8, now=102)[1] == 101 + CAUGHT_UP_FOR, "busy, and keeping up"
    assert survey(7, 9, now=103)[1] == survey(7, 9, now=200)[1] == 101, "stalled"
