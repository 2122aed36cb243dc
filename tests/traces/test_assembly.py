"""Pieces, their order, and what is worth a wait."""

import json
import random

import pytest
from msgspec.structs import replace
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from sidecar.config.sampling import is_sampled
from sidecar.core.records import Format, Record
from tests.traces.builders import (
    ANSWER,
    FACT,
    NOW,
    QUESTION,
    assemble,
    chat,
    event,
    exchange_of,
    otlp,
    pairs,
    reader,
    retrieval,
    root,
    says,
    span,
)
from tests.traces.test_captures import CAPTURES, CASES

BARE_CALL = {"gen_ai.operation.name": "chat"}


@pytest.mark.parametrize("case", [case for case in CASES if "traces_pb" in case["files"]], ids=lambda case: case["id"])
def test_order_and_repeats_change_nothing(case):
    formats = {"traces_pb": Format.OTLP_TRACES, "logs_pb": Format.OTLP_LOGS}
    files = [(name, format) for form, format in formats.items() for name in case["files"].get(form, ())]
    records = [Record((CAPTURES / name).read_bytes(), format, NOW) for name, format in files]
    using, shuffler = reader(), random.Random(1)
    pieces = using.read(records).pieces
    assert len({(piece.trace, piece.id) for piece in using.read(records * 2).pieces}) == len(pieces)
    for trace in {piece.trace for piece in pieces}:
        bodies = [piece.body for piece in pieces if piece.trace == trace]
        assembly = using.assemble(bodies)
        for _ in range(5):
            assert using.assemble(shuffler.sample(bodies, len(bodies))) == assembly
        if case["answers"] and assembly.samples[0].trace_id:
            assert not assembly.incomplete


@pytest.mark.parametrize(
    ("spans", "incomplete"),
    [
        ([root(), chat()], False),
        ([chat()], True),
        ([chat(flags=0x300)], False),
        ([span({}, id=7, parent=99, kind=Span.SPAN_KIND_SERVER), chat(parent=7)], False),
        ([root(), span(BARE_CALL)], True),
        ([root(), span(BARE_CALL, status={"code": 2})], False),
        ([retrieval(FACT)], True),
        ([root()], False),
    ],
)
def test_what_is_worth_a_wait(spans, incomplete):
    assert assemble(otlp(*spans)).incomplete == incomplete


def test_a_trace_whose_root_never_comes_has_lost_no_evidence():
    exchange = exchange_of(chat())
    assert (exchange.evidence, exchange.evidence_lost) == ((FACT,), False)


def test_events_wait_for_each_other_and_keep_their_order():
    texts = [
        ("system", FACT),
        ("user", "Hi"),
        ("assistant", "Hello."),
        ("user", "Hi"),
        ("assistant", "Yes?"),
        ("user", QUESTION),
    ]
    prompt = otlp(*(event(f"gen_ai.{role}.message", {"content": text}, 7) for role, text in texts))
    choice = otlp(event("gen_ai.choice", {"index": 0, "message": {"content": ANSWER}}, 7, at=1.4))
    call = otlp(span(BARE_CALL, id=7, parent=None))
    for some in ([prompt, call], [choice, call], [prompt, choice]):
        assert assemble(*some).incomplete
    whole = assemble(choice, call, prompt)
    assert not whole.incomplete
    assert whole.samples[0].exchange == assemble(prompt, choice).samples[0].exchange
    assert [turn.text for turn in whole.samples[0].exchange.history] == ["Hi", "Hello.", "Hi", "Yes?"]


def test_messages_as_span_events():
    events = [
        Span.Event(name="gen_ai.user.message", attributes=pairs({"content": json.dumps([{"text": QUESTION}])})),
        Span.Event(name="gen_ai.choice", attributes=pairs({"message": json.dumps([{"text": ANSWER}])})),
    ]
    exchange = exchange_of(span(BARE_CALL, parent=None, events=events))
    assert (exchange.question, exchange.answer) == (QUESTION, ANSWER)


def test_a_trace_with_no_model_call_leaves_one_small_piece():
    record = otlp(root({"http.route": "/pay"}), *(span({"db.statement": "SELECT 1" * 50}) for _ in range(30)))
    [piece] = reader().read([record]).pieces
    assert len(piece.body) < 200
    assert assemble(record).samples == []


def test_an_agents_pieces_grow_with_its_steps_and_not_with_their_square():
    def stored(steps):
        prompt, spans = [says("user", QUESTION)], [root()]
        for n in range(steps):
            request = says("assistant", {"type": "tool_call", "id": f"c{n}", "name": "look", "arguments": {"n": n}})
            spans.append(chat(prompt, [request], at=1 + n))
            prompt = [
                *prompt,
                request,
                says("tool", {"type": "tool_call_response", "id": f"c{n}", "response": FACT * 30}),
            ]
        record = otlp(*spans, chat(prompt, at=1 + steps))
        assert len(assemble(record).samples[0].exchange.evidence) == steps + 1
        return sum(len(piece.body) for piece in reader().read([record]).pieces)

    assert stored(40) < 4.2 * stored(10)


def test_traces_are_sampled_whole_at_the_highest_rate():
    ids = [random.Random(n).randbytes(16) for n in range(300)]
    record = otlp(*(each for trace in ids for each in (root(trace=trace), chat(trace=trace))))
    reading = reader(sample_rate=0.01, tenants={"big": {"sample_rate": 0.2}}).read([record])
    kept = [trace.hex() for trace in ids if is_sampled(trace.hex(), 0.2)]
    assert [piece.trace for piece in reading.pieces] == [trace for trace in kept for _ in range(2)]
    assert reading.unsampled == 300 - len(kept)


def test_each_text_is_masked_once_and_none_escapes():
    seen = []

    def mask(text):
        seen.append(text)
        return text.replace("7 am", "[time]").replace("pool", "[place]")

    using = reader(mask)
    record = otlp(
        root({"openinference.span.kind": "CHAIN", "input.value": QUESTION, "output.value": ANSWER}),
        retrieval(FACT),
        chat(),
    )
    bodies = b"".join(piece.body for piece in using.read([record]).pieces)
    assert b"7 am" not in bodies and b"the pool" not in bodies
    assert len(seen) == len(set(seen))


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"\xff\xfe\x00", "malformed"),
        (b'{"answer": "secret"}', "wrong_format"),
        (b'{"resourceSpans": "secret"}', "malformed"),
        (b'{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "secret!"}]}]}]}', "malformed"),
        (b'{"resourceSpans": [{"resource": {"attributes": ' + b"[" * 1_000_000, "too_deep"),
    ],
    ids=range(5),
)
def test_a_bad_record_is_rejected_and_the_next_is_read(value, reason):
    good = otlp(chat())
    reading = reader().read([replace(good, value=value), good])
    assert ([reject.reason for reject in reading.rejects], len(reading.pieces)) == ([reason], 1)
    assert "secret" not in reading.rejects[0].detail


def test_protobuf_that_starts_like_json():
    records = [otlp(root(name="x" * length), resource={"pad": "y" * pad}) for length in range(60) for pad in range(12)]
    lookalikes = [record for record in records if record.value.startswith(b"\n{")]
    assert lookalikes
    assert len(reader().read(lookalikes).pieces) == len(lookalikes)


def test_half_an_emoji_does_not_cost_the_batch():
    value = (CAPTURES / "vercel-ai-6/rag_system.js-exporter.traces.json").read_bytes()
    [sample] = assemble(
        Record(value.replace(b"You can borrow", rb"\ud83d You can borrow"), Format.OTLP_TRACES, NOW)
    ).samples
    assert sample.exchange.answer.startswith("\ufffd You can borrow")
