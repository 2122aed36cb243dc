"""OpenLLMetry: its workflow, task and tool spans, and the flat messages of its older releases."""

from typing import Any

from sidecar.traces.dialects import genai
from sidecar.traces.dialects.common import flat_prompt, retrieval, tool, wrapper
from sidecar.traces.messages.chat import read_reply
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Part, Role, Step
from sidecar.traces.values import FieldMap, decoded, fields, first, indexed, string

_SIGNS_OF_A_CALL = ("gen_ai.completion.0.role", "gen_ai.completion.0.content", "gen_ai.prompt.0.role")


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    request_type = string(attributes, "llm.request.type")
    if genai.is_call(request_type) or (not request_type and first(attributes, *_SIGNS_OF_A_CALL) is not None):
        return _call(span)
    kind, operation = string(attributes, "traceloop.span.kind"), string(attributes, "gen_ai.operation.name")
    if not kind or genai.is_call(operation):
        return None
    name = string(attributes, "gen_ai.tool.name", "traceloop.entity.name")
    given = first(attributes, "traceloop.entity.input", "gen_ai.task.input", "gen_ai.tool.call.arguments")
    returned = first(attributes, "traceloop.entity.output", "gen_ai.task.output", "gen_ai.tool.call.result")
    if operation == "vector_db_retrieve" or (name.endswith("Retriever") and returned):
        return retrieval(given, returned)
    if kind == "tool":
        call_id = string(attributes, "gen_ai.tool.call.id")
        return tool(span, name, call_id, _unwrapped(given, "inputs", "input_str"), _unwrapped(returned, "output"))
    return wrapper(given, returned)


def _unwrapped(value: Any, *keys: str) -> Any:
    """The LangChain instrumentation records a callback's arguments around the value."""
    recorded = fields(decoded(value))
    return first(recorded, *keys) or value if "kwargs" in recorded else value


def _call(span: OtlpSpan) -> Step:
    step = genai.call(span)
    prompt = {index: _message(flat) for index, flat in indexed(span.attributes, "gen_ai.prompt.").items()}
    choices = indexed(span.attributes, "gen_ai.completion.")
    if prompt:
        step.prompt = flat_prompt(prompt, span.dropped > 0, ends_whole=bool(choices))
    # LiteLLM writes only its tool requests in this form.
    step.reply += read_reply([_message(flat) | {"role": "assistant"} for flat in choices.values()])
    if span.dropped and not step.reply:
        step.reply = [Part(Role.ASSISTANT, lost=True)]
    step.stopped_for_tool |= "tool" in string(span.attributes, "gen_ai.completion.0.finish_reason")
    return step


def _message(flat: FieldMap) -> dict[str, Any]:
    calls = list(indexed(flat, "tool_calls.").values())
    if "function_call.name" in flat:
        calls.append({"name": flat["function_call.name"], "arguments": flat.get("function_call.arguments")})
    return {**flat, "tool_calls": calls}
