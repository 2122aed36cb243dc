"""The raw requests and responses of model APIs."""

import re
from typing import Any

from sidecar.traces.messages.chat import read_prompt, read_reply, recorded
from sidecar.traces.messages.contents import documents, text_part
from sidecar.traces.reprs import from_repr
from sidecar.traces.steps import Part, Role, Step
from sidecar.traces.values import decoded, fields, first, items, salvaged, string, unquoted

_MESSAGE_KEYS = {"role", "parts", "tool_calls", "message", "kwargs"}
_REQUEST_REPR = re.compile(r"Request\(model=")
_RESPONSE_REPR = re.compile(r'"?(?:(?:Model)?Response|ChatCompletion|\w*Message)\((?:\\n|\s)*\w+=')
_HOSTED_SEARCH = re.compile(
    r"""["']type["']: ?["'](?:file_search|web_search|provider)|["']google_?search["']: ?\{"""
    r"""|\{"name": ?"(?:web_search|web_fetch|file_search|code_execution)"\}""",
    re.IGNORECASE,
)


def read_request(call: Step, value: Any) -> None:
    """Sets the call's prompt from a request, a list of messages or bare text."""
    request, cut = recorded(value)
    if _REQUEST_REPR.match(inner := string(fields(request), "prompt")):  # DSPy passes its whole request as the prompt.
        request = fields(from_repr(inner)) or request
    if not isinstance(request, dict) or "role" in request:
        call.prompt = read_prompt(value)
        return
    settings = {**fields(request.get("config")), **request}
    system = first(settings, "system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
    call.prompt = read_prompt([system] if isinstance(system, str) else system, Role.SYSTEM)
    if attached := request.get("documents") or request.get("docs"):
        call.prompt += documents(attached)
    messages = first(request, "messages", "input", "contents", "prompt", "prompts")
    call.prompt += read_prompt([messages] if isinstance(messages, str) else messages)
    if cut:
        for part in call.prompt[-1:]:
            part.lost = True
        call.prompt.append(Part(Role.GAP, lost=True))
    call.model = call.model or string(request, "model")
    call.resumes = bool(first(settings, "previous_response_id", "conversation", "cached_content", "cachedContent"))
    offer_tools(call, first(settings, "tools", "functions", "toolConfig"))


def read_response(call: Step, value: Any) -> None:
    """Sets the call's reply from a response, a list of choices or items, a message, or bare text."""
    if isinstance(value, str) and _RESPONSE_REPR.match(value) and (parsed := fields(from_repr(unquoted(value)))):
        value = {"role": "assistant", **parsed}
    response, cut = salvaged(value)
    body = fields(response)
    choices = items(first(body, "choices", "candidates", "generations", "replies"))
    if choices:
        choice = next(iter(items(choices[0])), None)
        details = fields(choice)
        call.reply = read_reply([fields(details.get("content")) or choice])
        if first(details, "groundingMetadata", "grounding_metadata") or first(body, "citations", "search_results"):
            call.reply.insert(0, Part(Role.DOCUMENT, lost=True))
    elif isinstance(body.get("output"), list | dict):
        call.reply = read_reply(body["output"])
    elif _are_messages(response):
        call.reply = read_reply(response)
    elif isinstance(value, str) and value:
        call.reply = [text_part(Role.ASSISTANT, value)]
    # Google's SDK can run the tools by itself, inside one call.
    rounds = read_prompt(body.get("automatic_function_calling_history"))
    call.reply[:0] = [part for part in rounds if part.role in (Role.CALL, Role.RESULT)]
    if cut and not call.wants_tool:
        call.reply.append(Part(Role.ASSISTANT, lost=True))
    if choices or "model" in body:
        output = fields(body.get("llm_output")) or body
        call.response_id = call.response_id or string(output, "id", "responseId", "response_id")
        call.model = string(output, "model", "model_name", "modelVersion", "model_version") or call.model
    call.failed = call.failed or bool(body.get("error"))


def _are_messages(value: Any) -> bool:
    """Whether it is a list of messages, and not an answer that happens to be JSON."""
    head = fields(next(iter(items(value)), None))
    kind = string(head, "type")
    return (
        not _MESSAGE_KEYS.isdisjoint(head) or kind in ("text", "reasoning", "thinking", "ai") or kind.endswith("_call")
    )


def offer_tools(call: Step, tools: Any) -> None:
    if tools and (not isinstance(tools, str) or len(tools) > 4 or decoded(tools)):
        call.tools_offered = True
        call.hosted_search = call.hosted_search or _HOSTED_SEARCH.search(str(tools)) is not None


def completeness(parts: list[Part]) -> tuple[bool, int, int]:
    """A sort key for choosing the more complete of two recordings of one prompt or reply."""
    return any(part.text for part in parts), -sum(part.lost for part in parts), len(parts)
