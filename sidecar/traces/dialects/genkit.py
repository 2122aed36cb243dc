"""Genkit's actions: flows, models, retrievers and tools."""

from sidecar.traces.dialects.common import retrieval, tool, wrapper
from sidecar.traces.messages.bodies import read_request, read_response
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Step, StepKind
from sidecar.traces.values import main_text, string, unquoted


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    if "genkit:type" not in attributes:
        return None
    name = string(attributes, "genkit:name") or span.name
    given, returned = (unquoted(attributes.get(f"genkit:{side}")) for side in ("input", "output"))
    match string(attributes, "genkit:metadata:subtype").partition(".")[0]:
        case "model":
            step = Step(StepKind.CALL, model=name, failed=attributes.get("genkit:state") == "error")
            read_request(step, given)
            read_response(step, returned)
            return step
        case "retriever" | "reranker" as action:
            query = main_text(given, ("query", "content", "text"), 0)
            return retrieval(query, returned, StepKind.RERANK if action == "reranker" else StepKind.RETRIEVAL)
        case "tool":
            return tool(span, name, "", given, returned)
        case "evaluator":
            return Step(StepKind.CHECK)
        case "flow":
            return wrapper(given, returned)
    return Step(StepKind.OTHER)
