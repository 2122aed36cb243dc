"""A Kafka source in a thread of its own, in front of an inbox whose faults a test controls."""

import asyncio
import json
import threading
from collections import Counter
from contextlib import suppress

from prometheus_client import CollectorRegistry

from sidecar.config.kafka import KafkaConfig
from sidecar.core.errors import StoreUnavailable
from sidecar.core.records import Reading, Reject, Sample
from sidecar.sources.kafka.source import KafkaSource
from tests.support.kafka import unique
from tests.support.services import wait_for


def kafka_section(kafka, topics, **settings):
    quick = {"start": "oldest", "commit_delay": 0.2, "session_timeout": 4}
    return {"brokers": [kafka.address], "topics": topics, "group": unique("group")} | quick | settings


def config_for(kafka, *topics, format="json", **settings):
    return KafkaConfig.model_validate(kafka_section(kafka, dict.fromkeys(topics, format), **settings))


def numbered(first, end):
    return [str(number).encode() for number in range(first, end)]


class Inbox:
    def __init__(self):
        self.records, self.values, self.serials, self.lag_reports = [], [], Counter(), []
        self.down = self.full = False

    def read(self, records):
        self.records += records
        return Reading(
            samples=[Sample(key=each.value.decode(), time=each.time) for each in records if each.value != b"bad"],
            rejects=[Reject("malformed", "not JSON", each.origin) for each in records if each.value == b"bad"],
        )

    async def write(self, reading, writer):
        if self.down:
            raise StoreUnavailable("the test took it down")
        self.values += [sample.key.encode() for sample in reading.samples]
        self.serials[writer] += 1
        return self.serials[writer]

    async def is_full(self):
        return self.full

    async def report_lag(self, writer, read_until, lasts):
        self.lag_reports.append(read_until)

    def wait_for(self, values):
        wait_for(lambda: set(values) <= set(self.values), "the records to reach the inbox")


class Replica:
    def __init__(self, config, inbox=None):
        self.inbox, self.registry = inbox or Inbox(), CollectorRegistry()
        self.source = KafkaSource(config, self.inbox, self.registry)
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self.source.run(self._stop))

    def until_ready(self):
        wait_for(lambda: self.source.ready, "the source to be ready")
        return self

    def metric(self, name, **labels):
        return self.registry.get_sample_value(f"tcva_{name}", labels)

    def ask_to_stop(self):
        # A source that was asked before may have closed its loop by now.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._stop.set)

    def stop(self):
        self.ask_to_stop()
        self._thread.join()


def plain(name, answer="Parking is free.", **more):
    return json.dumps(
        {"id": name, "question": "Where?", "context": ["Parking is free."], "answer": answer} | more
    ).encode()


def service_config(kafka, topics, redis_config, llm, **kafka_settings):
    return {"kafka": kafka_section(kafka, topics, **kafka_settings), "redis": redis_config, "judge": llm.judge}
