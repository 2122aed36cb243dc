"""A one-node Apache Kafka, and what tests do with it."""

import uuid
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from tests.support import installers
from tests.support.services import Service, free_port, wait_for

_SMALL_JVM = ["-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]


def unique(prefix):
    """A name for a topic, a group or a Redis prefix that no other test has."""
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


class Kafka(Service):
    """`settings` are further broker properties. Topics are never created by use."""

    def __init__(self, folder, settings=None):
        super().__init__(folder)
        self.listeners = {"PLAINTEXT": self.address}
        self._controller = f"127.0.0.1:{free_port()}"
        self.settings = settings or {}

    def command(self):
        java = [installers.java(), *_SMALL_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        java += ["-cp", installers.kafka_jars() / "*"]
        properties = self.folder / "server.properties"
        properties.write_text("".join(f"{key}={value}\n" for key, value in self._properties().items()))
        if not (self.folder / "data").exists():
            installers.run(*java, "kafka.tools.StorageTool", "format", "-t", "dGN2YS10ZXN0LWJyb2tlcg", "-c", properties)
        return [*java, "kafka.Kafka", properties]

    def answers(self):
        super().answers()
        try:
            # Answered only once the broker can coordinate groups.
            return self.committed("probe") == {}
        except KafkaError:
            return False

    def _properties(self):
        listeners = ",".join(f"{name}://{address}" for name, address in self.listeners.items())
        protocols = ",".join(f"{name}:{name}" for name in self.listeners)
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{self._controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 2_000_000,
            "log.index.size.max.bytes": 1_000_000,
            # Tests write records with old timestamps.
            "log.retention.ms": -1,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "background.threads": 2,
        } | self.settings

    def admin(self, **options):
        return KafkaAdminClient(bootstrap_servers=self.address, **options)

    def producer(self, **options):
        return KafkaProducer(bootstrap_servers=self.address, **options)

    def create_topic(self, name=None, partitions=1):
        """Returns its name once it can be used."""
        name = name or unique("topic")
        with closing(self.admin()) as admin:
            admin.create_topics({name: {"num_partitions": partitions, "replication_factor": 1}}, wait_for_metadata=True)
        return name

    def recreate_topic(self, name, partitions=1):
        with closing(self.admin()) as admin:
            admin.delete_topics([name])
            wait_for(lambda: name not in admin.list_topics(), "the topic to be deleted")
        self.create_topic(name, partitions)

    def send(self, topic, values, *, partition=None, time=None, headers=None, **producer_options):
        """Writes the values (bytes) and waits for the broker. Without `partition` they go to each in turn."""
        headers = [(name, value.encode()) for name, value in (headers or {}).items()]
        timestamp_ms = time and int(time * 1000)
        with closing(self.producer(linger_ms=5, batch_size=256_000, **producer_options)) as producer:
            turns = sorted(producer.partitions_for(topic)) if partition is None else [partition]
            sent = [
                producer.send(topic, value, None, headers, turns[index % len(turns)], timestamp_ms)
                for index, value in enumerate(values)
            ]
            producer.flush()
            for each in sent:
                each.get()

    def read(self, topic):
        """Every record that the topic holds now."""
        with closing(KafkaConsumer(bootstrap_servers=self.address, fetch_max_wait_ms=50)) as consumer:
            partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            ends, records = consumer.end_offsets(partitions), []
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                records += [record for batch in consumer.poll(200).values() for record in batch]
            return records

    def committed(self, group):
        """The group's offsets by topic and partition."""
        with closing(self.admin()) as admin:
            return {partition: found.offset for partition, found in admin.list_group_offsets(group)[group].items()}

    def members(self, group):
        """How many the group has. None while it rebalances."""
        with closing(self.admin()) as admin:
            found = admin.describe_groups([group])[group]
        return None if "Rebalance" in found["group_state"] else len(found["members"])

    def wait_for_members(self, group, count):
        wait_for(lambda: self.members(group) == count, f"{count} members in the group", interval=0.1)
