"""Why there can be nothing to judge, and what to change."""

from enum import StrEnum


class Skip(StrEnum):
    NO_CONTENT = "no_content"
    INPUT_LOST = "input_lost"
    ANSWER_LOST = "answer_lost"
    ANSWER_NOT_LINKABLE = "answer_not_linkable"
    NO_ANSWER = "no_answer"
    ERROR = "error"
    TOOL_REQUEST = "tool_request"
    INTERNAL_CALL = "internal_call"
    FILTERED = "filtered"
    OWN_JUDGE = "own_judge"
    OWNER_UNKNOWN = "owner_unknown"
    MALFORMED = "malformed"
    WRONG_FORMAT = "wrong_format"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    READER_FAULT = "reader_fault"


class Unreadable(Exception):
    """Input that can never be judged. The detail holds no conversation text."""

    def __init__(self, reason: Skip, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


RAISE_LIMITS = "Unset or raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_ATTRIBUTE_COUNT_LIMIT in the application."

REMEDIES: dict[str, str] = {
    Skip.NO_CONTENT: (
        "No text was found on the call. For OpenTelemetry's instrumentations, LiteLLM and Google ADK set "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only (for openai-v2, also "
        "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental). If the text goes to log events, send the logs too. "
        "docs/frameworks.md has the setting of each other library. If capture is already on, `tcva inspect` shows "
        "which attributes hold the text, and how to name them."
    ),
    Skip.INPUT_LOST: (
        f"The answer is there, but the question was cut, hidden or left out. {RAISE_LIMITS} "
        "openai-v2 and Traceloop also drop messages that hold an image."
    ),
    Skip.ANSWER_LOST: f"The answer was cut or hidden. {RAISE_LIMITS}",
    Skip.ANSWER_NOT_LINKABLE: (
        "The prompt came as log events, but no answer with the same span id did. Traceloop writes streamed answers "
        "with no ids: leave its use_attributes at True."
    ),
    Skip.NO_ANSWER: (
        "The reply has no text, or only reasoning. A plain exchange needs `answer`, or traces.answer to name the field."
    ),
    Skip.ERROR: "The model call failed, so there is no answer. Nothing to change here.",
    Skip.TOOL_REQUEST: "The model only asked for a tool. Its answer is judged with the call that gives it.",
    Skip.INTERNAL_CALL: (
        "The call looks like a router, a query rewrite or a guardrail. If users do see its output, select it with "
        "traces.only."
    ),
    Skip.FILTERED: "traces.only or traces.ignore in the config leaves it out.",
    Skip.OWN_JUDGE: "It is one of the sidecar's own judge calls. Nothing to change here.",
    Skip.OWNER_UNKNOWN: (
        "The trace's root span did not come, and no other span names its tenant or domain. Some tenants or domains "
        "have their own judge or a shorter retention.text, so the default rules may not be this text's. Put tenant.id "
        "and tcva.domain on the resource or on every span, or set traces.require_owner to false."
    ),
    Skip.MALFORMED: "The record is not valid protobuf or JSON, or a field has the wrong type. Fix its producer.",
    Skip.WRONG_FORMAT: "The record is not what its topic or endpoint is set to hold. Check kafka.topics or the URL.",
    Skip.TOO_LARGE: "The record is past the size limit. Send smaller batches.",
    Skip.TOO_DEEP: "The record is nested too deeply. Flatten the value, or send it as text.",
    Skip.READER_FAULT: "The sidecar's reader failed on this record. Please report it as a bug.",
}

UNSCORED_REMEDIES: dict[str, str] = {
    "evidence_lost": (
        f"The model was given evidence that the trace does not hold whole. {RAISE_LIMITS} For file_search, ask for "
        'include=["file_search_call.results"]; Traceloop and Vercel do not record them even then. '
        "In a plain exchange, each of `tools_called` needs its `output`."
    ),
    "no_evidence": (
        "No documents, tool results or facts in the prompt were found. A plain exchange needs `context`, or "
        "traces.evidence to name the field. A trace needs its retrieval and tool spans, or documents in the prompt. "
        "Chat that uses no sources needs no change. Set `grounding: required` only on a domain whose answers must keep "
        "to the system prompt: every other fact then counts as a hallucination."
    ),
    "no_question": "There is no user message. A plain exchange needs `question`, or traces.question to name it.",
}
"""For an exchange that is judged, but gets no score on some criterion."""
