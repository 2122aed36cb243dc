"""The steps around a model call, which every dialect records in much the same way."""

from collections.abc import Mapping
from typing import Any

from sidecar.traces.messages.chat import read_message, read_reply
from sidecar.traces.messages.contents import call_part, documents, result_part, text_part
from sidecar.traces.messages.truncation import is_lost
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Part, Role, Step, StepKind, fingerprint
from sidecar.traces.values import FieldMap, fields, main_text, salvaged

_LONGEST_QUESTION = 4000
_QUESTION_KEYS = ("question", "query", "query_str", "user_input", "task")
_INPUT_KEYS = (*_QUESTION_KEYS, "input", "inputs", "message", "prompt", "args", "kwargs")
_OUTPUT_KEYS = ("answer", "output", "outputs", "response", "result", "generation", "content", "text", "messages")
_MESSAGE_KEYS = ("role", "content", "parts", "tool_calls")
_WRAPPING_KEYS = ("parts", "data", "kwargs")


def flat_prompt(messages: Mapping[int, FieldMap], dropped: bool, ends_whole: bool) -> list[Part]:
    """From numbered attributes. At its limit an SDK drops the oldest of them or the newest, by its version."""
    if not messages:
        return []
    parts = [
        part
        for message in messages.values()
        if "role" in message or not dropped
        for part in read_message(message, Role.USER)
    ]
    if dropped and "role" not in messages.get(0, ()):
        return [Part(Role.DOCUMENT, lost=True), *parts]
    return [*parts, Part(Role.GAP, lost=True)] if dropped and not ends_whole else parts


def completion(value: Any) -> list[Part]:
    """From an attribute that holds messages or the bare answer, which may itself be JSON."""
    if isinstance(value, str) and value.startswith("{") and fields(salvaged(value)[0]).keys().isdisjoint(_MESSAGE_KEYS):
        return [text_part(Role.ASSISTANT, value)]
    return read_reply(value)


def bare_question(given: Any) -> str:
    text = main_text(given, _INPUT_KEYS, 0)
    return text if len(text) <= _LONGEST_QUESTION and not is_lost(text) else ""


def wrapper(given: Any, returned: Any) -> Step:
    """A chain, an agent or a function. Its copy of the answer is never judged, but shows which call gave it."""
    output = fingerprint(main_text(returned, _OUTPUT_KEYS + _WRAPPING_KEYS, -1))
    return Step(StepKind.OTHER, question=bare_question(given), output=output)


def retrieval(query: Any, found: Any, kind: StepKind = StepKind.RETRIEVAL) -> Step:
    return Step(kind, question=bare_question(query), reply=documents(found))


def tool(span: OtlpSpan, name: str, call_id: str, arguments: Any, result: Any) -> Step:
    name, failed = name or span.name, span.error is not None
    result = span.error if failed and result is None else result
    return Step(StepKind.TOOL, reply=[call_part(name, arguments, call_id), result_part(result, name, call_id, failed)])
