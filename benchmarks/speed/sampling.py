"""OTLP records sampled at 1%, against only consuming and parsing them."""

import random
import time
from contextlib import closing
from itertools import count

from kafka import TopicPartition
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.speed import traffic
from benchmarks.speed.rig import PARTITIONS, Figure, check
from sidecar.config.kafka import KafkaConfig
from sidecar.config.sampling import is_sampled
from sidecar.kafka.clients import open_consumer

RATE = 0.01
TRACES_A_RECORD = 20
DISTINCT_RECORDS = 500


def _consume_and_parse(deployment, records):
    """CPU seconds, with the client and the settings that the sidecar has."""
    with closing(open_consumer(KafkaConfig(brokers=[deployment.kafka.address]))) as consumer:
        consumer.assign([TopicPartition(deployment.topic, number) for number in range(PARTITIONS)])
        began = time.process_time()
        while records:
            for batch in consumer.poll(1000).values():
                for message in batch:
                    TracesData.FromString(message.value)
                records -= len(batch)
        return time.process_time() - began


def _record(number):
    ids = range(number * TRACES_A_RECORD, (number + 1) * TRACES_A_RECORD)
    return traffic.otlp([span for id in ids for span in traffic.trace(traffic.exchange(id), id, time.time())])


def sampled(rig):
    rng, distinct = random.Random(0), list(map(_record, range(rig.sized(DISTINCT_RECORDS))))
    ids = (rng.randbytes(16) for _ in count())

    def new_round(chosen):
        """The same exchanges under new trace ids, such that the `chosen` one of each hundred is sampled."""

        def trace_id(kept):
            return next(id for id in ids if is_sampled(id.hex(), RATE) == kept)

        renaming = (trace_id(number % round(1 / RATE) == chosen) for number in count())
        return [traffic.with_trace_ids(record, renaming) for record in distinct]

    rounds, traces = 5, len(distinct) * TRACES_A_RECORD
    records = [record for chosen in range(rounds) for record in new_round(chosen)]
    kept = sum(number % round(1 / RATE) < rounds for number in range(traces))
    with rig.deployment("otlp_traces", sample_rate=RATE, traces={"settle": 1}) as deployment:
        deployment.work_off(new_round(rounds)[:1])
        costs = {"with the 1% judged by an LLM": deployment.work_off(records, kept)}
        repeats = [record for chosen in range(rounds) for record in new_round(chosen)]
        costs["with their verdicts cached"] = deployment.work_off(repeats, kept)
        check(deployment.metric("tcva_cache_hits_total") == kept, "the verdicts were not cached")
        check(deployment.metric("tcva_kafka_records_total") == 2 * len(records) + 1, "not all was read")
        floor = _consume_and_parse(deployment, 2 * len(records) + 1)
    floor /= 2 * rounds * traces
    for name, cost in costs.items():
        each = cost.cpu / (rounds * traces)
        measured = f"{each * 1e6:.0f} µs a trace against {floor * 1e6:.0f} µs: **{each / floor:.1f}x**"
        yield Figure(f"OTLP sampled at 1%, {name}", measured, "2x consuming and parsing", each <= 2 * floor)
