"""The captures, as an SDK with lower limits would have sent them. Less may be judged, but nothing wrongly."""

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from sidecar.core.records import Format, Record
from sidecar.sources.offline import gather
from tests.traces.builders import NOW, reader
from tests.traces.test_captures import CAPTURES, CASES

WHOLE = [
    case
    for case in CASES
    if case["answers"]
    and "traces_pb" in case["files"]
    and "logs_pb" not in case["files"]
    and "truncated" not in case["id"]
]


def cut_to(length):
    def limit(span):
        for pair in span.attributes:
            if len(pair.value.string_value) > length:
                pair.value.string_value = pair.value.string_value[:length]

    return limit


def drop(part):
    def limit(span):
        if len(span.attributes) > 12:
            before = len(span.attributes)
            del span.attributes[part]
            span.dropped_attributes_count += before - len(span.attributes)

    return limit


LIMITS = {f"length {length}": cut_to(length) for length in (100, 150, 200, 256, 300, 400, 500, 512, 1000)}
LIMITS |= {f"oldest {count}": drop(slice(count)) for count in (2, 5, 8, 11)}
LIMITS |= {f"newest {count}": drop(slice(-count, None)) for count in (2, 5, 8, 11)}


@pytest.mark.parametrize("limit", LIMITS)
def test_what_a_limit_took_is_never_missed(limit):
    using, wrong, judged = reader(), [], 0
    for case in WHOLE:
        batch = TracesData.FromString(b"".join((CAPTURES / name).read_bytes() for name in case["files"]["traces_pb"]))
        for span in (span for group in batch.resource_spans for scope in group.scope_spans for span in scope.spans):
            LIMITS[limit](span)
        [expected] = case["answers"]
        for sample in gather([using.read([Record(batch.SerializeToString(), Format.OTLP_TRACES, NOW)])], using, NOW):
            if exchange := sample.exchange:
                judged += 1
                evidence = "\n".join(exchange.evidence or ())
                facts = [text for text in expected["evidence_contains"] if not text.startswith("Tool ")]
                whole = exchange.evidence_lost or all(text in evidence for text in facts)
                if not (whole and exchange.question == expected["question"] and expected["answer"] in exchange.answer):
                    wrong.append(case["id"])
    assert wrong == []
    assert judged
