"""Seeded exchanges of the reference size, as plain JSON and as OTLP traces."""

import json
import random
import re
from pathlib import Path

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.traces import builders

REFERENCE = json.loads((Path(__file__).parents[2] / "tests/data/reference-exchange.jsonl").read_text())
TENANTS = 20
_GOODS = ["laptop", "camera", "printer", "monitor", "speaker", "router", "scanner", "console", "projector", "phone"]
_TOWNS = ["Columbus", "Tarnwick", "Eastmere", "Halden", "Port Avery", "Kingsmoor"]


def sentences(text):
    return re.split(r"(?<=[.?])\s+", text.strip())


def exchange(number, size=1, tenants=TENANTS):
    """The same number gives the same exchange. One in five has an invented sentence. `size` multiplies the evidence."""
    rng = random.Random(number)

    def varied(text):
        text = text.replace("laptop", good).replace("Columbus", rng.choice(_TOWNS))
        return re.sub(r"\d+", lambda _: str(rng.randrange(2, 99)), text)

    good = rng.choice(_GOODS)
    passages = [sentences(varied(text)) for text in REFERENCE["context"] * size]
    for passage in passages:
        passage[1:] = rng.sample(passage[1:], len(passage) - 1)
    rng.shuffle(passages)
    answer = rng.sample([sentence for passage in passages for sentence in passage[1:]], rng.choice([5, 6, 6, 7]))
    if rng.random() < 0.2:
        answer[-1] = varied(sentences(REFERENCE["answer"])[-1])
    return {
        "tenant": f"tenant-{number % tenants}",
        "domain": "support",
        "question": f"{varied(REFERENCE['question'])} It is order {number}.",
        "context": [" ".join(passage) for passage in passages],
        "answer": " ".join(answer),
    }


def plain(exchange, id):
    return json.dumps({"id": str(id), "conversation": f"c{id}", **exchange}).encode()


def trace(exchange, id, ends, tools=0):
    """The spans of a request that retrieves, makes `tools` rounds of tool calls, and answers at the time `ends`."""
    trace_id, at = random.Random(f"trace {id}").randbytes(16), ends - builders.NOW - 1
    spans = [
        builders.root({"tenant.id": exchange["tenant"], "session.id": f"c{id}"}, at=at, lasts=1, trace=trace_id),
        builders.retrieval(*exchange["context"], query=exchange["question"], at=at, trace=trace_id),
    ]
    system = "Answer from these documents.\n\n" + "\n\n".join(exchange["context"])
    messages = [builders.says("user", exchange["question"])]
    for step in range(tools):
        call = {"type": "tool_call", "id": f"call-{step}", "name": "find_order", "arguments": {"order": step}}
        asks, begins = builders.says("assistant", call), at + 0.1 + 0.4 * step / tools
        spans.append(builders.chat(messages, [asks], system, at=begins, lasts=0.2 / tools, trace=trace_id))
        result = {"order": step, "status": "delivered", "note": f"Parcel {step} of order {id} was left at the door."}
        messages += [asks, builders.says("tool", {"type": "tool_call_response", "id": call["id"], "response": result})]
    return [*spans, builders.chat(messages, exchange["answer"], system, at=at + 0.5, lasts=0.5, trace=trace_id)]


def otlp(spans):
    return builders.otlp(*spans, resource={"service.name": "support"}).value


def with_trace_ids(record, ids):
    """A copy of an OTLP record whose traces take their ids from an iterator. Far quicker than building it anew."""
    batch, renamed = TracesData.FromString(record), {}
    for span in batch.resource_spans[0].scope_spans[0].spans:
        if span.trace_id not in renamed:
            renamed[span.trace_id] = next(ids)
        span.trace_id = renamed[span.trace_id]
    return batch.SerializeToString()
