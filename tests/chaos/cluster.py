"""Three replicas on a Kafka and a Redis of their own, and the faults that befall them."""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sidecar.kafka.batches import MAX_BATCH_BYTES
from tests.chaos.traffic import MALFORMED, Exchange
from tests.support.kafka import unique
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Redis, free_port, wait_for
from tests.support.sidecar import Sidecar, outcomes

POLL_INTERVAL = 6
JUDGE_DELAY = 0.1
# So that a crash has one log to cut.
NO_REWRITES = ("--auto-aof-rewrite-percentage", "0")
INDEXES = ("jobs:leased", "lanes:fresh", "lanes:length", "lanes:bytes", "totals", "traces")


class Cluster:
    def __init__(self, folder, kafka, redis, started, dice, replicas):
        self.kafka, self.redis, self.dice = kafka, redis, dice
        self.folder, self.started, self.prefix = folder, started, unique("chaos")
        self.llm = started(ScriptedLLM(delay=JUDGE_DELAY))
        self.spans, self.chats = kafka.create_topic(partitions=6), kafka.create_topic(partitions=6)
        self.group, self.records = unique("group"), Counter()
        config = {
            "kafka": {
                "brokers": [kafka.address],
                "topics": {self.spans: "otlp_traces", self.chats: "json"},
                "group": self.group,
                "start": "oldest",
                # Longer than traces settle, as by default.
                "session_timeout": 9,
                "max_poll_interval": POLL_INTERVAL,
            },
            "redis": {"url": redis.url, "prefix": self.prefix},
            "judge": self.llm.judge | {"timeout": POLL_INTERVAL + 2},
            "budget": {},
            "inbox": {"when_full": "pause"},
            "traces": {"settle": 5},
            "shutdown_grace": 2,
        }
        with ThreadPoolExecutor() as pool:
            self.replicas = list(pool.map(started, [Sidecar(folder / f"replica{n}", config) for n in range(replicas)]))
        kafka.wait_for_members(self.group, replicas)

    def send(self, exchanges, records=Exchange.records):
        """The spans of a trace go to any partitions. Some exchanges come twice, and some records are malformed."""
        with closing(self.kafka.producer(linger_ms=5, batch_size=2**18)) as producer:
            sent = []
            for exchange in exchanges:
                values = records(exchange) * (2 if self.dice.random() < 0.03 else 1)
                values += [self.dice.choice(MALFORMED)] if self.dice.random() < 0.01 else []
                topic = self.spans if exchange.traced else self.chats
                sent += [producer.send(topic, value, partition=self.dice.randrange(6)) for value in values]
            self.records.update(each.get().topic for each in sent)

    def settle(self, count, timeout):
        """The ledger, once that many exchanges have ended and nothing is left to read or to judge."""
        replica = self.replicas[0]

        def done():
            assert all(each.running for each in self.replicas), "a replica ended by itself"
            return (
                self._is_read(self.spans)
                and self._is_read(self.chats)
                and replica.metric("tcva_inbox_items") == 0
                and outcomes(replica.ledger()).total() >= count
            )

        wait_for(done, f"{count} exchanges to end; see the logs in {replica.folder.parent}", timeout, interval=1)
        return replica.ledger()

    # Each fault calls `traffic` once before it strikes, and once while it lasts.

    def kill_a_replica(self, traffic):
        self._busy(traffic)
        victim = self.dice.choice(self.replicas)
        victim.kill()
        traffic()
        victim.start()

    def leave_and_join(self, traffic):
        self._busy(traffic)
        leaver = self.dice.choice(self.replicas)
        assert leaver.stop() == 0
        traffic()
        leaver.start()

    def restart_the_broker(self, traffic):
        self._busy(traffic)
        self.dice.choice([self.kafka.stop, self.kafka.kill])()
        self.kafka.start()
        traffic()

    def crash_redis(self, traffic):
        """As in a power cut, the log loses its last moments. A mere kill -9 would leave them in the page cache."""
        [log] = self.redis.folder.glob("appendonlydir/*.incr.aof")
        sizes = []
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(self._busy, traffic)
            while not sending.done():
                sizes.append((time.monotonic(), log.stat().st_size))
                time.sleep(0.05)
            self.redis.kill()
            sending.result()
        whole = log.stat().st_size
        os.truncate(log, next((size for when, size in sizes if when > time.monotonic() - 1), whole))
        print(f"  Redis lost {whole - log.stat().st_size:,} bytes")
        traffic()
        self.redis.start()

    def fail_redis_over(self, traffic):
        """The address moves to the new primary, and open connections stay with the old one, which is read-only."""
        old = self.redis.client(single_connection_client=True)
        old.config_set("repl-diskless-sync-delay", 0)
        standby = self.started(
            Redis(self.folder / unique("redis"), *NO_REWRITES, "--replicaof", "127.0.0.1", self.redis.port)
        )
        new = standby.client(single_connection_client=True)
        wait_for(lambda: "online" in str(old.info("replication")), "the standby to catch up")
        self._busy(traffic)
        old.execute_command("FAILOVER")
        wait_for(lambda: new.role()[0] == b"master" and old.role()[0] == b"slave", "the failover")
        old.config_set("port", aside := free_port())
        # It stays read-only by following itself, and the next failover cannot choose it.
        old.replicaof("127.0.0.1", aside)
        new.config_set("port", self.redis.port)
        standby.port, standby.url, standby.options = self.redis.port, self.redis.url, NO_REWRITES
        self.redis = standby
        self._busy(traffic)
        wait_for(lambda: len(list(standby.folder.glob("appendonlydir/*.incr.aof"))) == 1, "the standby's own log")

    def evict_an_index(self, traffic):
        self._busy(traffic)
        keys = self.dice.sample(INDEXES, 2)
        self.redis.client().delete(*(f"{self.prefix}:{key}" for key in keys))
        print(f"  Redis lost {' and '.join(keys)}")
        traffic()

    def damage_values(self, traffic):
        self._busy(traffic)
        client = self.redis.client()
        for key in client.keys(f"{self.prefix}:kept:*answers:*"):
            client.set(key, b"damaged", xx=True, keepttl=True)
        entry = client.xadd(f"{self.prefix}:journal", {"e": b"\xc1"})
        traffic()
        wait_for(lambda: not client.xrange(f"{self.prefix}:journal", entry, entry), "the ledger to pass the damage")

    def send_an_oversized_batch(self, traffic):
        traffic()
        self.kafka.send(self.chats, [b" " * MAX_BATCH_BYTES], compression_type="zstd", max_request_size=2**30)
        self.records[self.chats] += 1
        traffic()

    def recreate_a_topic(self, traffic):
        traffic()
        wait_for(lambda: self._is_read(self.chats), "the topic to be read", interval=0.5)
        self.kafka.recreate_topic(self.chats, partitions=6)
        del self.records[self.chats]
        traffic()

    def hang_the_judge(self, traffic):
        self.llm.play(always="hang")
        traffic()
        wait_for(lambda: self.llm.in_flight, "a call to hang")
        time.sleep(POLL_INTERVAL + 1)
        traffic()
        self.judge_flakily()

    def judge_flakily(self):
        faults = {429: 0.01, 500: 0.02, "garbage": 0.02, "drop": 0.005}
        self.llm.play(delay=JUDGE_DELAY, random=faults, retry_after=0.1, seed=self.dice.random())

    def _is_read(self, topic):
        committed = self.kafka.committed(self.group)
        return sum(offset for place, offset in committed.items() if place.topic == topic) == self.records[topic]

    def _busy(self, traffic):
        calls = self.llm.calls
        traffic()
        wait_for(lambda: self.llm.calls > calls, "work in flight")


FAULTS = [
    Cluster.kill_a_replica,
    Cluster.leave_and_join,
    Cluster.restart_the_broker,
    Cluster.crash_redis,
    Cluster.hang_the_judge,
    Cluster.fail_redis_over,
    Cluster.evict_an_index,
    Cluster.damage_values,
    Cluster.send_an_oversized_batch,
    Cluster.recreate_a_topic,
]
