"""Made-up calls as the OTLP traces that an instrumented application would export."""

import json
from collections.abc import Iterable, Mapping
from hashlib import blake2b

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData

from sidecar.commands.demo.bots import BOTS
from sidecar.commands.demo.traffic import Call

_ROOT, _LOOK_UP, _CHAT = (number.to_bytes(8) for number in (1, 2, 3))


def export_request(calls: Iterable[Call]) -> bytes:
    request = TracesData()
    for call in calls:
        group = request.resource_spans.add()
        group.resource.attributes.extend(_attributes({"service.name": call.series.domain}))
        group.scope_spans.add().spans.extend(_trace(call))
    return request.SerializeToString()


def _trace(call: Call) -> list[Span]:
    trace_id, bot, topic = blake2b(repr(call).encode(), digest_size=16).digest(), BOTS[call.series.domain], call.topic

    def span(name: str, id: bytes, start: float, end: float, attributes: Mapping[str, object]) -> Span:
        return Span(
            trace_id=trace_id,
            span_id=id,
            parent_span_id=b"" if id == _ROOT else _ROOT,
            name=name,
            start_time_unix_nano=int((call.time + start) * 1e9),
            end_time_unix_nano=int((call.time + end) * 1e9),
            attributes=_attributes(attributes),
        )

    if topic.arguments:
        operation = "execute_tool"
        found: dict[str, object] = {
            "gen_ai.tool.name": topic.source,
            "gen_ai.tool.call.arguments": topic.arguments,
            "gen_ai.tool.call.result": topic.facts,
        }
    else:
        operation, found = "retrieval", {"gen_ai.retrieval.documents": [{"id": topic.source, "content": topic.facts}]}
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": bot.model,
        "gen_ai.input.messages": [_message("system", bot.instructions), _message("user", topic.question)],
        "gen_ai.output.messages": [_message("assistant", call.answer)],
    }
    return [
        span(operation, _LOOK_UP, -0.9, -0.8, {"gen_ai.operation.name": operation} | found),
        span(f"chat {bot.model}", _CHAT, -0.8, 0, chat),
        span("POST /ask", _ROOT, -1, 0, {"tenant.id": call.series.tenant, "prompt.version": call.prompt_version}),
    ]


def _message(role: str, text: str) -> dict[str, object]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _attributes(values: Mapping[str, object]) -> list[KeyValue]:
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
    return [KeyValue(key=key, value=AnyValue(string_value=text)) for key, text in texts.items()]
