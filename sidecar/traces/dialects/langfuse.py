"""The Langfuse SDK."""

from typing import Any

from sidecar.traces.dialects import genai
from sidecar.traces.dialects.common import retrieval, tool, wrapper
from sidecar.traces.messages.bodies import offer_tools, read_request, read_response
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Step, StepKind
from sidecar.traces.values import decoded, fields, first, string, unquoted


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    kind = string(attributes, "langfuse.observation.type")
    if not kind:
        return None
    given, returned = (unquoted(attributes.get(f"langfuse.observation.{side}")) for side in ("input", "output"))
    if attributes.get("langfuse.observation.level") == "ERROR":
        span.error = string(attributes, "langfuse.observation.status_message")
    match kind:
        case "generation":
            step = genai.call(span)
            step.model = string(attributes, "langfuse.observation.model.name") or step.model
            arguments = fields(decoded(given))
            if "kwargs" in arguments:  # A decorated function, whose arguments may or may not be the prompt.
                step.question = wrapper(given, None).question
                given = arguments["kwargs"] if "messages" in fields(arguments["kwargs"]) else None
            if given is not None:
                read_request(step, _without_definitions(step, given))
            read_response(step, returned)
            step.stopped_for_tool |= "tool" in string(attributes, "langfuse.observation.metadata.finish_reason")
        case "retriever":
            step = retrieval(given, returned)
        case "tool":
            step = tool(span, span.name, "", given, returned)
        case "guardrail" | "evaluator":
            step = Step(StepKind.CHECK)
        case _:
            step = wrapper(given, returned or first(attributes, "langfuse.trace.output"))
    # The SDK exports only its own spans by default, and marks the topmost.
    step.root = attributes.get("langfuse.internal.is_app_root") is True
    return step


def _without_definitions(call: Step, given: Any) -> Any:
    """The LangChain handler lists each tool on offer as a message."""
    messages = decoded(given)
    if not isinstance(messages, list):
        return given
    offer_tools(call, list(filter(_is_definition, messages)))
    return [message for message in messages if not _is_definition(message)]


def _is_definition(message: Any) -> bool:
    return (
        fields(message).keys() == {"role", "content"} and message["role"] == "tool" and bool(fields(message["content"]))
    )
