"""OpenTelemetry's GenAI conventions, on spans and in the details event.

Current Traceloop, Vercel AI SDK 7, OpenLIT, pydantic-ai, LiteLLM and most agent frameworks write them too, each with
its own message shapes.
"""

from sidecar.traces.dialects.common import bare_question, completion, retrieval, tool, wrapper
from sidecar.traces.messages.bodies import offer_tools
from sidecar.traces.messages.chat import read_prompt, read_reply
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Part, Role, Step, StepKind
from sidecar.traces.values import first, string

_CALLS = (
    *("chat", "completion", "completions", "responses"),
    *("generate_content", "generate_content_stream", "anthropic_messages"),
)
_QUESTION_VARIABLES = [f"gen_ai.prompt.variable.{name}" for name in ("question", "query", "user_input", "input")]


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    operation = string(attributes, "gen_ai.operation.name")
    given, returned = attributes.get("gen_ai.input.messages"), attributes.get("gen_ai.output.messages")
    if is_call(operation) or (not operation and (given or returned or _is_unnamed_call(span))):
        return call(span)
    if not operation or span.is_event:
        return None
    if operation in ("retrieval", "retrieve"):
        return retrieval(attributes.get("gen_ai.retrieval.query.text"), attributes.get("gen_ai.retrieval.documents"))
    if operation == "execute_tool" or attributes.get("spring.ai.kind") == "tool_call":
        return tool(
            span,
            string(attributes, "gen_ai.tool.name", "spring.ai.tool.definition.name"),
            string(attributes, "gen_ai.tool.call.id"),
            first(attributes, "gen_ai.tool.call.arguments", "tool_arguments", "spring.ai.tool.call.arguments"),
            first(attributes, "gen_ai.tool.call.result", "tool_response", "spring.ai.tool.call.result"),
        )
    return wrapper(None, returned or attributes.get("final_result"))


def is_call(operation: str) -> bool:
    return operation.endswith(_CALLS)


def _is_unnamed_call(span: OtlpSpan) -> bool:
    """Quarkus LangChain4j, and code written to the conventions' first drafts, name no operation."""
    has_text = "gen_ai.completion" in span.attributes or "gen_ai.content.completion" in span.attributes
    return "gen_ai.request.model" in span.attributes and (has_text or span.name.startswith("completion "))


def call(span: OtlpSpan) -> Step:
    """What the conventions' attributes say about a model call. Other dialects add to it."""
    attributes = span.attributes
    step = Step(
        StepKind.CALL,
        prompt=read_prompt(first(attributes, "gen_ai.input.messages", "gen_ai.prompt", "gen_ai.content.prompt")),
        reply=read_reply(attributes.get("gen_ai.output.messages"))
        or completion(first(attributes, "gen_ai.completion", "gen_ai.content.completion")),
        question=bare_question(first(attributes, *_QUESTION_VARIABLES)),
        model=string(attributes, "gen_ai.response.model", "gen_ai.request.model"),
        response_id=string(attributes, "gen_ai.response.id"),
        resumes=bool(first(attributes, "gen_ai.request.previous_response.id", "gen_ai.request.previous_response_id")),
        stopped_for_tool="tool" in str(attributes.get("gen_ai.response.finish_reasons")).lower(),
        failed=bool(attributes.get("error.type")),
    )
    system = read_prompt(attributes.get("gen_ai.system_instructions"), Role.SYSTEM)
    if "gen_ai.system_instructions_ref" in attributes and not system:
        system = [Part(Role.SYSTEM, lost=True)]
    repeated = {part.text for part in step.prompt if part.role is Role.SYSTEM and not part.lost}
    step.prompt[:0] = [part for part in system if part.text not in repeated]
    offer_tools(step, first(attributes, "gen_ai.tool.definitions", "llm.request.functions.0.name"))
    return step
