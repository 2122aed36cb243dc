import random
import threading
import time
from contextlib import closing

import pytest
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from sidecar.core.errors import UserError
from sidecar.core.records import Format, Origin
from sidecar.kafka import batches
from sidecar.kafka.peek import peek
from sidecar.sources.kafka import source as kafka_source
from sidecar.sources.kafka.lag import CAUGHT_UP_FOR
from tests.support.kafka import Kafka, unique
from tests.support.kafka_source import Inbox, config_for, numbered
from tests.support.services import wait_for
from tests.traces.builders import reader


def committed_total(kafka, config):
    return sum(kafka.committed(config.group).values())


def test_reads_every_codec_with_times_and_headers(kafka, replica):
    topic = kafka.create_topic()
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        kafka.send(topic, [codec.encode() * 500], time=1_700_000_000, headers={"tenant": "é"}, compression_type=codec)
    inbox = replica(config_for(kafka, topic)).inbox
    inbox.wait_for([codec.encode() * 500 for codec in codecs])
    last = inbox.records[-1]
    assert (last.time, last.headers, last.format) == (1_700_000_000, {"tenant": "é"}, Format.JSON)
    assert last.origin == Origin(topic, 0, 3)


def test_passes_tombstones_and_transaction_markers_and_leaves_out_aborted_records(kafka, replica):
    topic = kafka.create_topic()
    producer = kafka.producer(transactional_id=unique("writer"))
    producer.init_transactions()
    for values, end in (([b"aborted"], producer.abort_transaction), ([None, b"kept"], producer.commit_transaction)):
        producer.begin_transaction()
        for value in values:
            producer.send(topic, value, key=b"k").get()
        end()
    producer.close()
    config = config_for(kafka, topic)
    running = replica(config)
    wait_for(lambda: committed_total(kafka, config) == 5)
    assert running.inbox.values == [b"", b"kept"]
    assert running.metric("kafka_lag_records", topic=topic) == 0


def test_a_new_group_starts_at_the_newest_offset_and_pins_it(kafka, replica):
    topic = kafka.create_topic(partitions=2)
    kafka.send(topic, numbered(0, 10))
    config = config_for(kafka, topic, start="newest", commit_delay=60)
    first = replica(config).until_ready()
    assert committed_total(kafka, config) == 10
    first.stop()
    kafka.send(topic, numbered(10, 14))
    inbox = replica(config.model_copy(update={"commit_delay": 0})).inbox
    inbox.wait_for(numbered(10, 14))
    assert len(inbox.values) == 4


@pytest.mark.parametrize("start", ["2h", "2023-11-14T22:13:20Z"])
def test_a_new_group_starts_at_a_given_time(kafka, replica, start):
    topic = kafka.create_topic(partitions=2)
    kafka.send(topic, [b"old", b"old"], time=1_600_000_000)
    kafka.send(topic, [b"new"], time=time.time() - 3600)
    inbox = replica(config_for(kafka, topic, start=start)).inbox
    inbox.wait_for([b"new"])
    assert inbox.values == [b"new"]


def test_later_topics_and_partitions_are_read_from_their_first_record(kafka, replica, monkeypatch):
    monkeypatch.setattr(kafka_source, "METADATA_AGE", 0.5)
    present, later = kafka.create_topic(), unique("later")
    running = replica(config_for(kafka, present, later, start="newest")).until_ready()
    kafka.send(kafka.create_topic(later), [b"first"])
    running.inbox.wait_for([b"first"])
    admin = kafka.admin()
    admin.create_partitions({present: 2})
    admin.close()
    kafka.send(present, [b"second"], partition=1)
    running.inbox.wait_for([b"second"])


def test_commits_behind_the_inbox_and_on_stop(kafka, replica):
    topic = kafka.create_topic()
    config = config_for(kafka, topic, commit_delay=2)
    running = replica(config).until_ready()
    sent_at = time.monotonic()
    kafka.send(topic, numbered(0, 5))
    running.inbox.wait_for(numbered(0, 5))
    running.ask_to_stop()
    wait_for(lambda: committed_total(kafka, config) == 5)
    assert time.monotonic() - sent_at >= 2
    running.stop()
    assert kafka.members(config.group) == 0


def test_waits_out_a_store_outage_in_the_group(kafka, replica):
    topic = kafka.create_topic()
    config = config_for(kafka, topic, format="otlp_traces", max_poll_interval=4, session_timeout=30)
    running = replica(config).until_ready()
    running.inbox.down = True
    kafka.send(topic, numbered(0, 30))
    sent_at = time.time()
    wait_for(lambda: running.metric("kafka_lag_records", topic=topic) == 30)
    reports = len(running.inbox.lag_reports)
    wait_for(lambda: len(running.inbox.lag_reports) > reports + 9, "more than a poll interval to pass")
    assert running.inbox.lag_reports[-1] <= sent_at
    assert (running.source.ready, running.source.alive, running.metric("kafka_paused")) == (False, True, 1)
    assert committed_total(kafka, config) == 0
    running.inbox.down = False
    running.inbox.wait_for(numbered(0, 30))
    wait_for(lambda: running.source.ready and running.inbox.lag_reports[-1] > time.time())
    assert running.metric("kafka_rebalances_total") == 1


def test_a_replica_that_stops_does_not_vouch_for_what_it_left_unread(kafka, replica):
    topic = kafka.create_topic()
    running = replica(config_for(kafka, topic, format="otlp_traces", commit_delay=4)).until_ready()
    kafka.send(topic, [b"read"])
    running.inbox.wait_for([b"read"])
    running.ask_to_stop()
    kafka.send(topic, numbered(0, 2000))
    sent_at = time.time()
    running.stop()
    assert running.inbox.lag_reports[-1] <= sent_at + CAUGHT_UP_FOR


def test_reads_again_what_the_store_lost_unnoticed(kafka, replica):
    class Forgetful(Inbox):
        crashed = False

        async def write(self, reading, writer):
            serial = await super().write(reading, writer)
            if reading.samples and not self.crashed:
                self.crashed, self.values = True, []
                self.serials[writer] -= 1
            return serial

    topic = kafka.create_topic()
    kafka.send(topic, numbered(0, 3))
    config = config_for(kafka, topic)
    running = replica(config, Forgetful())
    wait_for(lambda: committed_total(kafka, config) == 3)
    assert running.inbox.values == numbered(0, 3)
    assert running.metric("kafka_rewinds_total") == 1


def test_pauses_while_the_inbox_is_full(kafka, replica):
    topic = kafka.create_topic()
    running = replica(config_for(kafka, topic))
    running.inbox.full = True
    kafka.send(topic, numbered(0, 1000))
    wait_for(lambda: running.metric("kafka_paused") and running.metric("kafka_lag_records", topic=topic) >= 990)
    assert running.source.ready
    running.inbox.full = False
    running.inbox.wait_for(numbered(0, 1000))
    assert running.inbox.values == numbered(0, 1000)


def test_a_rebalance_commits_nothing_early(kafka, replica):
    topic = kafka.create_topic(partitions=2)
    kafka.send(topic, numbered(0, 10))
    config = config_for(kafka, topic, commit_delay=60)
    first = replica(config)
    first.inbox.wait_for(numbered(0, 10))
    second = replica(config)
    wait_for(lambda: len(second.inbox.values) == 5)
    assert committed_total(kafka, config) == 0
    assert len(first.inbox.values) == 10, "the partition that stayed carries on"
    # With nothing left to commit, stopping does not wait out the delay.
    first.inbox.down = second.inbox.down = True
    kafka.send(topic, numbered(10, 12))
    wait_for(lambda: first.metric("kafka_paused") and second.metric("kafka_paused"))


def test_many_joins_and_leaves_settle_and_lose_nothing(kafka, replica):
    topic, inbox, dice = kafka.create_topic(partitions=6), Inbox(), random.Random(1)
    config = config_for(kafka, topic)
    members = []
    for step in range(12):
        if len(members) < 2 or (len(members) < 4 and dice.random() < 0.5):
            members.append(replica(config, inbox))
        else:
            members.pop(dice.randrange(len(members))).ask_to_stop()
        kafka.send(topic, numbered(step * 60, step * 60 + 60))
        wait_for(lambda: kafka.members(config.group) == len(members), "the group to settle", timeout=30)
    inbox.wait_for(numbered(0, 720))
    wait_for(lambda: committed_total(kafka, config) == 720)


def test_a_stuck_group_fails_liveness(kafka, replica):
    topic = kafka.create_topic()
    config = config_for(kafka, topic)
    # It heartbeats but never polls again, so no rebalance can end.
    blocker = KafkaConsumer(topic, bootstrap_servers=kafka.address, group_id=config.group)
    wait_for(lambda: blocker.poll(1000) or blocker.assignment())
    running = replica(config)
    running.source._status.join_limit = 0.5
    wait_for(lambda: not running.source.alive)
    assert not running.source.ready
    blocker.close()
    running.source._status.join_limit = 30
    assert running.until_ready().source.alive


def test_outlives_a_broker_outage_without_failing_liveness(tmp_path, started, replica, monkeypatch):
    monkeypatch.setattr("sidecar.kafka.clients.CONNECT_TIMEOUT", 0.3)
    monkeypatch.setattr("sidecar.sources.kafka.member.REQUEST_TIMEOUT_MS", 1000)
    kafka = started(Kafka(tmp_path / "kafka"))
    topic = kafka.create_topic()
    running = replica(config_for(kafka, topic)).until_ready()
    running.source._status.join_limit = 0.5
    threads = threading.active_count()
    kafka.kill()
    wait_for(lambda: not running.source.ready)
    until = time.monotonic() + 4
    while time.monotonic() < until:
        assert running.source.alive
        time.sleep(0.05)
    assert threading.active_count() <= threads, "failed attempts to connect leave nothing behind"
    running.source._status.join_limit = 30
    kafka.start()
    kafka.send(topic, [b"after"])
    running.inbox.wait_for([b"after"])
    running.stop()


def test_peek_shows_the_newest_records_and_leaves_the_group_alone(kafka):
    topic, empty = kafka.create_topic(partitions=3), kafka.create_topic()
    kafka.send(topic, numbered(0, 50), partition=0)
    kafka.send(topic, [b"only"], partition=1)
    config = config_for(kafka, topic, empty)
    assert {record.value for record in peek(config, [topic, empty], 10)} == {b"only", *numbered(41, 50)}
    assert kafka.committed(config.group).get(TopicPartition(topic, 0)) is None
    with pytest.raises(UserError, match="the topic missing does not exist"):
        list(peek(config, {"missing": Format.JSON}, 10))


def test_a_batch_that_unpacks_too_far_is_one_rejected_record(kafka, replica, monkeypatch):
    monkeypatch.setattr(batches, "MAX_BATCH_BYTES", 100_000)
    topic, codecs = kafka.create_topic(), ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        with closing(kafka.producer(compression_type=codec, linger_ms=5000, batch_size=10**6)) as producer:
            for _ in range(3):
                producer.send(topic, b" " * 50_000)
            producer.flush()
            producer.send(topic, codec.encode())
    inbox = replica(config_for(kafka, topic)).inbox
    inbox.wait_for([codec.encode() for codec in codecs])
    rejects = reader().read([each for each in inbox.records if each.oversized]).rejects
    assert [(each.reason, each.origin.offset) for each in rejects] == [("too_large", at) for at in (2, 6, 10, 14)]
    assert len(inbox.records) == 8


def test_a_fetch_that_unpacks_too_far_is_read_in_parts(kafka, replica, monkeypatch):
    monkeypatch.setattr(batches, "FETCH_BYTES", 500_000)
    topic, values = kafka.create_topic(partitions=3), [each.ljust(300_000) for each in numbered(0, 30)]
    kafka.send(topic, values, compression_type="zstd")
    inbox, sizes = Inbox(), []
    inbox.read = lambda records, read=inbox.read: sizes.append(len(records)) or read(records)
    replica(config_for(kafka, topic), inbox).inbox.wait_for(values)
    assert len(inbox.values) == 30
    assert max(sizes) <= 4


@pytest.mark.parametrize("new_records", [3, 15])
def test_a_topic_that_is_made_again_is_read_from_its_start(kafka, replica, monkeypatch, new_records):
    monkeypatch.setattr(kafka_source, "METADATA_AGE", 0.5)
    topic = kafka.create_topic()
    config = config_for(kafka, topic, start="newest")
    running = replica(config).until_ready()
    kafka.send(topic, [b'{"answer": "Same."}'] * 10)
    wait_for(lambda: committed_total(kafka, config) == 10)
    kafka.recreate_topic(topic)
    kafka.send(topic, [b'{"answer": "Same."}'] * new_records)

    def exchanges():
        return len({sample.key for sample in reader().read(list(running.inbox.records)).samples})

    wait_for(lambda: exchanges() == 10 + new_records and committed_total(kafka, config) == new_records)


def test_an_offset_from_an_earlier_topic_of_that_name_is_not_trusted(kafka, replica):
    topic = kafka.create_topic()
    config = config_for(kafka, topic, start="newest")
    kafka.send(topic, numbered(0, 5))
    with closing(KafkaConsumer(bootstrap_servers=kafka.address, group_id=config.group)) as consumer:
        consumer.commit({TopicPartition(topic, 0): OffsetAndMetadata(3, "topic-id=0123")})
    replica(config).inbox.wait_for(numbered(0, 5))
