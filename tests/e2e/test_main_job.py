"""Apache Kafka in, two replicas on one Redis, and scores out of a real Prometheus."""

import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult

from tcva import Tally
from tests.support.kafka import unique
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Prometheus, wait_for
from tests.support.sidecar import Sidecar, outcomes

DOCUMENT = "The clinic opens at 8 am. Parking is free. Visits last 20 minutes."
ANSWER = "The clinic opens at 8 am. Parking is free. Visits last about half an hour (minor)."
# The power mean of 1, 1 and 0.3, at T = 0.2 (p = -5.75) and T = 0.9 (p = 10).
STRICT = ((2 + 0.3**-5.75) / 3) ** (1 / -5.75)
LENIENT = ((2 + 0.3**10) / 3) ** (1 / 10)


class KafkaExporter(SpanExporter):
    """Writes each span as a record of its own, to the partitions in turn."""

    def __init__(self, kafka, topic):
        self.kafka, self.topic, self.sent = kafka, topic, 0

    def export(self, spans):
        self.sent += 1
        self.kafka.send(self.topic, [encode_spans(spans).SerializeToString()], partition=self.sent % 4)
        return SpanExportResult.SUCCESS


def chat(exporter, service, question="When is the clinic open?"):
    provider = TracerProvider(resource=Resource.create({"service.name": service}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("chatbot")

    def messages(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    with tracer.start_as_current_span("POST /chat", attributes={"tenant.id": "acme"}):
        with tracer.start_as_current_span("retrieval") as span:
            span.set_attribute("gen_ai.operation.name", "retrieval")
            span.set_attribute("gen_ai.retrieval.documents", json.dumps([{"id": "hours", "content": DOCUMENT}]))
        with tracer.start_as_current_span("chat") as span:
            span.set_attribute("gen_ai.operation.name", "chat")
            span.set_attribute("gen_ai.input.messages", messages("user", question))
            span.set_attribute("gen_ai.output.messages", messages("assistant", ANSWER))


def plain(name, answer=ANSWER, **labels):
    return json.dumps({"id": name, "question": "When?", "context": [DOCUMENT], "answer": answer} | labels).encode()


@pytest.fixture
def llm(started):
    return started(ScriptedLLM())


@pytest.fixture
def topics(kafka):
    return kafka.create_topic(partitions=4), kafka.create_topic(partitions=4)


@pytest.fixture
def config(kafka, topics, redis_config, llm):
    return {
        "kafka": {
            "brokers": [kafka.address],
            "topics": dict(zip(topics, ("otlp_traces", "json"), strict=True)),
            "group": unique("group"),
            "session_timeout": "6s",
        },
        "redis": redis_config,
        "judge": llm.judge,
        "traces": {"settle": "3s"},
        "domains": {
            "medical": {"temperature": 0.2, "match": {"service.name": "clinic-*"}},
            "chat": {"temperature": 0.9},
        },
    }


@pytest.fixture
def replicas(kafka, config, started, tmp_path):
    pair = [started(Sidecar(tmp_path / name, config)) for name in ("one", "two")]
    kafka.wait_for_members(config["kafka"]["group"], 2)
    return [replica.ready() for replica in pair]


def test_traces_become_scores_at_each_domains_temperature(kafka, topics, config, replicas, llm, started, tmp_path):
    prometheus = started(Prometheus.scraping(tmp_path / "prometheus", [replica.address for replica in replicas]))

    def value(expression):
        return sum(found for _, found in prometheus.query(f"sum({expression})"))

    def mean(domain):
        labels = f'{{tenant="acme", domain="{domain}", criterion="faithfulness"}}'
        return value(f"tcva_score_sum{labels}") / value(f"tcva_score_count{labels}")

    exporter = KafkaExporter(kafka, topics[0])
    chat(exporter, "clinic-north")
    wait_for(lambda: value("tcva_exchanges_total") == 1, "the first answer")
    # The same content in a new trace, and at another temperature, comes from the cache.
    chat(exporter, "chat")
    chat(exporter, "clinic-south")
    kafka.send(topics[1], [b'{"answer": "cut of', plain("behind", "Parking is free.")], partition=0)
    wait_for(lambda: value('tcva_exchanges_total{outcome="judged"}') == 4, "all answers")
    wait_for(lambda: value('tcva_arrivals_total{fate="rejected", reason="malformed"}') == 1, "the malformed record")
    wait_for(lambda: value("tcva_cache_hits_total") == 2, "the cache hits")

    assert (mean("medical"), mean("chat")) == pytest.approx((STRICT, LENIENT))
    assert value('tcva_claims_total{domain="medical", criterion="faithfulness", verdict="minor"}') == 2
    assert value('tcva_hallucinated_answers_total{tenant="acme"}') == 3
    assert value('max(tcva_temperature{domain="medical"})') == 0.2
    assert llm.calls == 2

    ledger = replicas[0].ledger()
    again = config | {"kafka": config["kafka"] | {"group": unique("group"), "start": "oldest"}}
    replay = started(Sidecar(tmp_path / "replay", again))

    def arrived(fate):
        """A trace's pieces are counted by whichever replica assembles it."""
        return sum(each.metric("tcva_arrivals_total", fate=fate) for each in (*replicas, replay))

    wait_for(lambda: (arrived("duplicate"), arrived("rejected")) == (4, 2), "every record to be read again")
    assert arrived("queued") == 4
    assert (replay.ledger(), llm.calls, value("tcva_exchanges_total")) == (ledger, 2, 4)


def test_kill_in_mid_run_loses_and_doubles_nothing(kafka, topics, replicas, llm):
    llm.play(delay=0.3)
    records = [plain(f"a{n}", f"Parking is free. Room {n} is blue.", tenant=f"t{n % 3}") for n in range(600)]
    kafka.send(topics[1], records[:300])
    wait_for(lambda: replicas[0].metric("tcva_exchanges_total") and llm.in_flight, "work in flight")
    replicas[0].kill()
    kafka.send(topics[1], records[300:])

    wait_for(lambda: outcomes(replicas[1].ledger()).total() >= 600, "every exchange to end", interval=0.5)
    wait_for(lambda: replicas[1].metric("tcva_inbox_items") == 0, "an empty inbox")
    ledger = replicas[1].ledger()
    assert outcomes(ledger) == {"judged": 600}
    for tenant in ("t0", "t1", "t2"):
        assert ledger[tenant, "default", "tally", "faithfulness", "", Tally(fully=1, none=1)] == 200
