"""The Vercel AI SDK's own attributes: version 6 and earlier, and version 7's legacy integration."""

from sidecar.traces.dialects import genai
from sidecar.traces.dialects.common import tool, wrapper
from sidecar.traces.messages.bodies import offer_tools
from sidecar.traces.messages.chat import read_prompt, read_reply
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.steps import Step
from sidecar.traces.values import first, string


def read(span: OtlpSpan) -> Step | None:
    attributes = span.attributes
    operation = string(attributes, "ai.operationId")
    if not operation or "gen_ai.input.messages" in attributes:
        return None
    text = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text")
    if operation == "ai.toolCall":
        name, call_id = string(attributes, "ai.toolCall.name"), string(attributes, "ai.toolCall.id")
        arguments = first(attributes, "ai.toolCall.args", "ai.toolCall.input")
        return tool(span, name, call_id, arguments, first(attributes, "ai.toolCall.result", "ai.toolCall.output"))
    if not operation.endswith((".doGenerate", ".doStream")):
        return wrapper(attributes.get("ai.prompt"), text)
    step = genai.call(span)
    step.prompt = read_prompt(attributes.get("ai.prompt.messages"))
    step.reply = read_reply(
        [{"role": "assistant", "content": [text], "tool_calls": attributes.get("ai.response.toolCalls")}]
    )
    step.model = string(attributes, "ai.response.model", "ai.model.id") or step.model
    step.response_id = string(attributes, "ai.response.id") or step.response_id
    offer_tools(step, attributes.get("ai.prompt.tools"))
    return step
