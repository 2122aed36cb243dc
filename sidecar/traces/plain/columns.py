"""The names that the fields of a plain exchange go by, RAGAS's and DeepEval's among them."""

import re
from collections.abc import Iterable
from functools import lru_cache

# In order of preference, without case or punctuation. DeepEval's `context` is the ideal one, so it comes late.
_NAMES = {
    "answer": "answer actualoutput response output completion reply generatedanswer",
    "question": "question userinput input query prompt",
    "context": (
        "retrievalcontext retrievedcontexts context contexts evidence documents retrievedcontext retrieveddocuments "
        "sourcedocuments"
    ),
    "id": "litellmcallid customid id requestid",
    "date": "createdat datetime date created",  # Only files fall back on these.
    "time": "time timestamp endtime",
    "tenant": "tenant tenantid",
    "domain": "domain",
    "conversation": "conversation conversationid sessionid",
    "model": "model",
    "prompt_version": "promptversion",
    "environment": "environment",
    "trace_id": "traceid",
    "span_id": "spanid",
    "human": "human",
    "feedback": "feedback userfeedback thumb thumbs",
    "history": "history",
    "instructions": "instructions systemprompt system",
    "tools_called": "toolscalled",
    "tools_offered": "toolsoffered",
    "evidence_lost": "evidencelost",
    "messages": "messages",
    "request": "request",
}
TIME_FIELDS = ("date", "time")
ANSWER_NAMES = "answer, response or actual_output"


def plain_name(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()


@lru_cache(maxsize=256)
def find_columns(keys: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Pairs of a field and a key that may hold it. A later pair wins."""
    by_name = {plain_name(key): key for key in reversed(keys)}
    return tuple(
        (field, by_name[name]) for field, names in _NAMES.items() for name in reversed(names.split()) if name in by_name
    )


def holds_exchange(keys: Iterable[str]) -> bool:
    return any(field in ("answer", "question", "messages", "request") for field, _ in find_columns(tuple(keys)))
