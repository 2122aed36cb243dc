"""OpenInference (Arize Phoenix)."""

import re
from typing import Any

from sidecar.traces.dialects import genai
from sidecar.traces.dialects.common import bare_question, flat_prompt, retrieval, tool, wrapper
from sidecar.traces.messages.bodies import completeness, offer_tools, read_request, read_response
from sidecar.traces.messages.chat import read_prompt, read_reply
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Part, Role, Step, StepKind
from sidecar.traces.values import FieldMap, first, indexed, string

_GEMINI_TOOL = "message.tool_calls.0.tool_call.function.name"
_REPR = re.compile(r"[A-Z]\w+\(\w+=")
_SIGNS_OF_A_CALL = ("llm.output_messages.0.message.role", "llm.input_messages.0.message.role")


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    kind = string(attributes, "openinference.span.kind").upper()
    given, returned = attributes.get("input.value"), attributes.get("output.value")
    if kind == "LLM" or (not kind and first(attributes, *_SIGNS_OF_A_CALL)):
        return _call(span)
    match kind:
        case "":
            return None
        case "RETRIEVER":
            return retrieval(given, _documents(span, "retrieval.documents.") or returned)
        case "RERANKER":
            found = _documents(span, "reranker.output_documents.") or returned
            return retrieval(attributes.get("reranker.query"), found, StepKind.RERANK)
        case "TOOL":
            return tool(span, string(attributes, "tool.name"), string(attributes, "tool.id"), given, returned)
        case "GUARDRAIL" | "EVALUATOR":
            return Step(StepKind.CHECK)
        case "EMBEDDING" | "PROMPT":
            return Step(StepKind.OTHER)
    return wrapper(given, returned)


def _documents(span: OtlpSpan, prefix: str) -> list[FieldMap]:
    found = [_under(flat, "document.") for flat in indexed(span.attributes, prefix).values()]
    return [*found, {"id": "dropped"}] if found and span.dropped else list(found)


def _call(span: OtlpSpan) -> Step:
    attributes = span.attributes
    step, raw = genai.call(span), Step(StepKind.CALL)
    messages = {index: _message(flat) for index, flat in indexed(attributes, "llm.input_messages.").items()}
    prompt = flat_prompt(messages, span.dropped > 0, ends_whole=False) or read_prompt(_completion_prompt(attributes))
    reply = read_reply([_message(flat) for flat in indexed(attributes, "llm.output_messages.").values()])
    if span.dropped and next(reversed(attributes)).startswith("llm.output_messages."):
        reply.append(Part(Role.ASSISTANT, lost=True))
    # The raw bodies hold what the flat messages lack: ids, search results, and whatever the attribute limit dropped.
    read_request(raw, attributes.get("input.value"))
    read_response(raw, attributes.get("output.value"))
    if _is_request(raw.prompt, prompt):
        has_system = any(part.role is Role.SYSTEM for part in raw.prompt)
        prompt = [part for part in prompt if part.role is Role.SYSTEM and not has_system] + raw.prompt
    if raw.reply and (
        not (reply or span.dropped)
        or (raw.response_id and not any(p.lost for p in raw.reply if p.role is Role.ASSISTANT))
    ):
        reply = raw.reply
    step.prompt, step.reply = max(step.prompt, prompt, key=completeness), max(step.reply, reply, key=completeness)
    if span.dropped and not step.reply:
        step.reply = [Part(Role.ASSISTANT, lost=True)]
    step.model = string(attributes, "llm.model_name") or raw.model or step.model
    step.response_id = raw.response_id or step.response_id
    step.resumes, step.tools_offered, step.hosted_search = raw.resumes, raw.tools_offered, raw.hosted_search
    step.stopped_for_tool = "tool" in string(attributes, "llm.finish_reason") or _GEMINI_TOOL in attributes
    offer_tools(step, [flat.get("tool.json_schema") for flat in indexed(attributes, "llm.tools.").values()])
    step.question = step.question or bare_question(attributes.get("llm.prompt_template.variables"))
    return step


def _is_request(raw: list[Part], flat: list[Part]) -> bool:
    """Some frameworks record a function's arguments instead, or messages as their `repr`."""
    if any(_REPR.match(part.text) for part in raw):
        return False
    if not raw or raw[-1].role is Role.GAP or not any(part.text for part in raw):
        return not flat
    texts = {part.text for part in raw}
    return all(part.text in texts for part in flat if part.role is Role.USER and not part.lost and not part.continues)


def _completion_prompt(attributes: FieldMap) -> Any:
    return first(attributes, "llm.prompts.0.prompt.text", "llm.prompts")


def _message(flat: FieldMap) -> dict[str, Any]:
    message = _under(flat, "message.")
    if blocks := [_under(block, "message_content.") for block in indexed(message, "contents.").values()]:
        # Some write the text both ways.
        whole = message.get("content")
        message["content"] = whole if whole and not any("text" in block for block in blocks) else blocks
    message["tool_calls"] = [
        {"id": call.get("tool_call.id"), "function": _under(call, "tool_call.function.")}
        for call in indexed(message, "tool_calls.").values()
    ]
    if name := message.get("function_call_name"):
        message["tool_calls"].append({"name": name, "arguments": message.get("function_call_arguments_json")})
    return message


def _under(flat: FieldMap, prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): value for key, value in flat.items() if key.startswith(prefix)}
