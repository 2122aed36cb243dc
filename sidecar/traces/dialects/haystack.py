"""Haystack's own tracing: the components of a pipeline, and the steps of an agent."""

from typing import Any

from sidecar.traces.dialects.common import bare_question, retrieval, tool, wrapper
from sidecar.traces.messages.bodies import read_request, read_response
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Step, StepKind
from sidecar.traces.values import decoded, fields, first, items, salvaged, string


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    if component := string(attributes, "haystack.component.type"):
        return _component(span, component)
    given, returned = attributes.get(f"{span.name}.input"), attributes.get(f"{span.name}.output")
    match span.name:
        case "haystack.agent.step.llm":
            return _call(given, returned)
        case "haystack.agent.step.tool" if "haystack.tool.name" in attributes:
            return tool(span, string(attributes, "haystack.tool.name"), "", given, returned)
        case "haystack.pipeline.run" | "haystack.async_pipeline.run":
            inputs = fields(decoded(attributes.get("haystack.pipeline.input_data")))
            questions = map(bare_question, [inputs, *(fields(each) for each in inputs.values())])
            return Step(StepKind.OTHER, question=next(filter(None, questions), ""))
        case "haystack.agent.run":
            return wrapper(None, attributes.get("haystack.agent.output"))
    return None


def _component(span: OtlpSpan, component: str) -> Step:
    given, returned = (span.attributes.get(f"haystack.component.{side}") for side in ("input", "output"))
    if span.name == "haystack.chat_generator.run":  # A router's, a ranker's or an evaluator's own model.
        return Step(StepKind.CHECK)
    if component.endswith("Generator") and "Image" not in component:
        return _call(given, returned)
    if component.endswith(("Retriever", "WebSearch")):
        return retrieval(given, returned)
    return retrieval(given, returned, StepKind.RERANK) if component.endswith("Ranker") else Step(StepKind.OTHER)


def _call(given: Any, returned: Any) -> Step:
    step = Step(StepKind.CALL)
    read_request(step, given)
    read_response(step, returned)
    output = fields(salvaged(returned)[0])
    reply = fields(next(iter(items(output.get("replies"))), None))
    meta = next(iter(items(first(reply, "meta", "_meta") or output.get("meta"))), None)
    step.model = string(fields(meta), "model")
    return step
