"""MLflow Tracing's own attributes, each of which holds JSON."""

from sidecar.traces.dialects.common import bare_question, retrieval, tool, wrapper
from sidecar.traces.messages.bodies import offer_tools, read_request, read_response
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Step, StepKind
from sidecar.traces.values import unquoted


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    if "mlflow.spanType" not in attributes or "gen_ai.input.messages" in attributes:
        return None
    given, returned = (unquoted(attributes.get(f"mlflow.span{side}")) for side in ("Inputs", "Outputs"))
    match unquoted(attributes["mlflow.spanType"]):
        case "CHAT_MODEL" | "LLM":
            step = Step(StepKind.CALL, model=str(unquoted(attributes.get("mlflow.llm.model", ""))))
            read_request(step, given)
            read_response(step, None if returned == "null" else returned)
            offer_tools(step, attributes.get("mlflow.chat.tools"))
            step.question = "" if step.prompt else bare_question(given)
            return step
        case "RETRIEVER":
            return retrieval(given, returned)
        case "RERANKER":
            return retrieval(given, returned, StepKind.RERANK)
        case "TOOL":
            return tool(span, span.name, "", given, returned)
        case "GUARDRAIL" | "EVALUATOR":
            return Step(StepKind.CHECK)
        case "EMBEDDING" | "PARSER":
            return Step(StepKind.OTHER)
    return wrapper(given, returned)
