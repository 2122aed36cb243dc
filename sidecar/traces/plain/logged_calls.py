"""Model calls logged as JSON: LiteLLM's logging payload, a request with its response, or a list of messages."""

from typing import Any

from sidecar.traces.dialects.genai import is_call
from sidecar.traces.messages.bodies import read_request, read_response
from sidecar.traces.messages.chat import read_prompt
from sidecar.traces.messages.replies import normalize_reply
from sidecar.traces.steps import Role, Step, StepKind
from sidecar.traces.values import FieldMap, decoded, fields, first, string

_REQUEST_KEYS = {"messages", "input", "contents", "prompt", "body"}
_RESPONSE_KEYS = {"choices", "candidates", "output", "role", "body"}


def is_litellm_payload(row: FieldMap) -> bool:
    return "call_type" in row and "messages" in row


def is_logged_call(given: FieldMap) -> bool:
    """Whether the row is a logged model call. In a plain exchange, the question and the answer are text."""
    answer, question = fields(given.get("answer")), given.get("question")
    if isinstance(question, list) or "messages" in fields(question):
        return True
    if not _RESPONSE_KEYS.isdisjoint(answer) and not isinstance(answer.get("output"), str):
        return True
    request = given.get("request")
    has_prompt = isinstance(request, str) or not _REQUEST_KEYS.isdisjoint(fields(request))
    return "question" not in given and (has_prompt or isinstance(given.get("messages"), list | str))


def is_model_call(row: FieldMap) -> bool:
    """LiteLLM also logs embeddings, images, speech and more."""
    kind = string(row, "call_type")
    return not kind or is_call(kind) or kind.endswith("endpoint")


def read_logged_call(row: FieldMap, given: FieldMap) -> Step:
    call = Step(
        StepKind.CALL, model=string(row, "model"), failed=row.get("status") == "failure" or bool(row.get("error"))
    )
    if request := given.get("request") or fields(given.get("question")):
        read_request(call, _body(request))
    else:
        messages = first(given, "messages", "question")
        settings = {"instructions": given.get("instructions"), "tools": row.get("tools")}
        read_request(call, {**settings, **fields(row.get("model_parameters")), "messages": messages})
    if "answer" in given:
        read_response(call, _body(given["answer"]))
    elif "choices" in row:
        read_response(call, dict(row))
    elif not is_litellm_payload(row):
        # A whole conversation, which ends with the answer.
        while call.prompt and call.prompt[-1].role in (Role.ASSISTANT, Role.CALL):
            call.reply.insert(0, part := call.prompt.pop())
            if not part.continues:
                break
    call.prompt[:0] = read_prompt(given.get("history"))
    normalize_reply(call)
    return call


def _body(message: Any) -> Any:
    """Batch APIs and HTTP logs wrap the body."""
    return fields(decoded(message)).get("body") or message
