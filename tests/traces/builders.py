"""Small traces and records, written the way the tests read best."""

import json
from itertools import count

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.records import Format, Record
from sidecar.traces import TraceReader
from sidecar.traces.masking import Masker

NOW = 1_800_000_000
TRACE = bytes(range(1, 17))
ROOT = 1
QUESTION = "When does the pool open?"
FACT = "The Harbour Pool opens at 7 am."
OTHER_FACT = "A day pass costs 6 euros at the gate."
ANSWER = "It opens at 7 am every day."
_ids = count(1000)


def reader(mask=None, sample=True, **config):
    """`mask` is any function from text to text."""

    class OwnMasker(Masker):
        __call__ = staticmethod(mask)

    return TraceReader(Policies(Config.model_validate(config)), mask and OwnMasker(b""), sample)


def _value(value):
    if isinstance(value, dict):
        return AnyValue(kvlist_value=KeyValueList(values=pairs(value)))
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(_value, value)))
    return AnyValue(**{{str: "string_value", int: "int_value", bool: "bool_value"}[type(value)]: value})


def pairs(attributes):
    return [KeyValue(key=key, value=_value(value)) for key, value in attributes.items()]


def span(attributes, at=1.0, lasts=0.5, id=None, parent=ROOT, trace=TRACE, name="span", **more):
    """Lists and dicts become JSON strings, as they do on real spans."""
    flat = {key: json.dumps(value) if isinstance(value, dict | list) else value for key, value in attributes.items()}
    return Span(
        trace_id=trace,
        span_id=(id or next(_ids)).to_bytes(8),
        parent_span_id=parent.to_bytes(8) if parent else b"",
        name=name,
        start_time_unix_nano=int((NOW + at) * 1e9),
        end_time_unix_nano=int((NOW + at + lasts) * 1e9),
        attributes=pairs(flat),
        **more,
    )


def root(attributes=None, **options):
    return span(attributes or {}, **{"at": 0, "lasts": 1000, "id": ROOT, "parent": None} | options)


def says(role, *parts):
    return {"role": role, "parts": [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]}


def chat(question=QUESTION, answer=ANSWER, system=FACT, attributes=None, **options):
    """`question` and `answer` are text, or lists of messages."""
    prompt = [says("user", question)] if isinstance(question, str) else question
    recorded = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small-1",
        "gen_ai.input.messages": ([says("system", system)] if system else []) + prompt,
        "gen_ai.output.messages": [says("assistant", answer)] if isinstance(answer, str) else answer,
    }
    return span(recorded | (attributes or {}), **options)


def retrieval(*texts, query=QUESTION, at=0.1, **options):
    attributes = {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.retrieval.query.text": query,
        "gen_ai.retrieval.documents": [{"id": f"doc-{n}", "content": text} for n, text in enumerate(texts)],
    }
    return span(attributes, at=at, **{"lasts": 0.1} | options)


def event(name, body, id, at=1.0, attributes=None):
    return LogRecord(
        trace_id=TRACE,
        span_id=id.to_bytes(8),
        event_name=name,
        observed_time_unix_nano=int((NOW + at) * 1e9),
        body=_value(body),
        attributes=pairs(attributes or {}),
    )


def otlp(*items, resource=None, **options):
    """A record of spans, or of log records."""
    is_logs = isinstance(items[0], LogRecord)
    batch = LogsData() if is_logs else TracesData()
    group = (batch.resource_logs if is_logs else batch.resource_spans).add()
    group.resource.attributes.extend(pairs({"service.name": "pool"} | (resource or {})))
    (group.scope_logs.add().log_records if is_logs else group.scope_spans.add().spans).extend(items)
    return Record(batch.SerializeToString(), Format.OTLP_LOGS if is_logs else Format.OTLP_TRACES, NOW, **options)


def plain(value, **options):
    return Record(value if isinstance(value, bytes) else json.dumps(value).encode(), Format.JSON, NOW, **options)


def assemble(*records, using=None):
    """The records hold one trace."""
    using = using or reader()
    reading = using.read(records)
    assert reading.rejects == []
    assert len({piece.trace for piece in reading.pieces}) == 1
    return using.assemble(list({piece.id: piece.body for piece in reading.pieces}.values()))


def samples_of(*spans, resource=None, **config):
    return assemble(otlp(*spans, resource=resource), using=reader(**config)).samples


def sample_of(*spans, **options):
    [sample] = samples_of(*spans, **options)
    return sample


def exchange_of(*spans, **options):
    sample = sample_of(*spans, **options)
    assert sample.skip is None
    return sample.exchange


def row_sample(row, **config):
    reading = reader(**config).read([plain(row)])
    assert reading.rejects == []
    [sample] = reading.samples
    return sample
