"""What gets judged."""

from typing import Literal

from msgspec import Struct


class Turn(Struct, frozen=True, array_like=True):
    """An earlier message of the conversation."""

    role: Literal["user", "assistant"]
    text: str


class Exchange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A question, its answer and the evidence that the model was given."""

    answer: str
    question: str = ""
    evidence: tuple[str, ...] | None = None
    """None when there was no retrieval, and empty when retrieval ran and found nothing."""
    evidence_lost: bool = False
    """The model was given evidence that the trace does not hold whole."""
    history: tuple[Turn, ...] = ()
    """Earlier turns. They explain the question and are never evidence."""
    instructions: str = ""
    """The system prompt, for checks such as role adherence. Facts in it are in `evidence` too."""
    tools_offered: bool = False
    """The model could call tools, so an action that it claims needs a successful call in `evidence`."""
    guidance: str = ""
    """House rules for an LLM judge. It obeys them, so they come from the operator and never from the conversation."""
