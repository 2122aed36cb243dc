"""The common form that every dialect's spans are read into. Trace pieces wait in the inbox in this form."""

from collections.abc import Callable
from enum import IntEnum, auto
from zlib import crc32

from msgspec import Struct

from sidecar.core.records import Origin

Mask = Callable[[str], str]


class Role(IntEnum):
    SYSTEM = auto()
    USER = auto()
    ASSISTANT = auto()
    DOCUMENT = auto()
    CALL = auto()
    """A request for a tool. The text is its arguments."""
    RESULT = auto()
    GAP = auto()
    """The messages from here on are missing."""


class Part(Struct, array_like=True, gc=False):
    """One text of a prompt or a reply."""

    role: Role
    text: str = ""
    lost: bool = False
    """The text is cut, hidden or was never recorded."""
    name: str = ""
    """The name of the tool or the document."""
    id: str = ""
    """Ties a result to its call."""
    failed: bool = False
    continues: bool = False
    """It is in the same message as the part before it."""


class StepKind(IntEnum):
    OTHER = auto()
    CALL = auto()
    """A call to a model."""
    MESSAGE = auto()
    """One message of a call, from a log event."""
    RETRIEVAL = auto()
    RERANK = auto()
    TOOL = auto()
    CHECK = auto()
    """A guardrail or an evaluator."""


class Step(Struct, omit_defaults=True):
    """What a span or a log record says."""

    kind: StepKind
    prompt: list[Part] = []
    reply: list[Part] = []
    """What a model wrote, the documents that were found, or a tool's call and result."""
    question: str = ""
    """The bare question, where a template variable, a query or a wrapper's input gives it."""
    output: int = 0
    """The `fingerprint` of the answer, or of what a wrapper returned."""
    model: str = ""
    response_id: str = ""
    resumes: bool = False
    """The provider holds the earlier messages."""
    tools_offered: bool = False
    hosted_search: bool = False
    """The provider could search by itself."""
    stopped_for_tool: bool = False
    failed: bool = False
    named: list[Part] = []
    """The question and the documents that the config's names found on this span."""
    named_answer: bool = False
    """The reply comes from the config's name for the answer."""

    trace: str = ""
    span: str = ""
    parent: str = ""
    root: bool = False
    """No span of its own process is above it."""
    addition: bool = False
    """It is not the span itself, but a log record or a child that tells more about it."""
    named_like_helper: bool = False
    """Its name is that of a router, a guardrail or the like."""
    start: int = 0
    end: int = 0
    """Both in nanoseconds."""
    order: int = 0
    """Among log records of one span and one time."""
    labels: dict[str, str] = {}
    resource: dict[str, str] = {}
    """Labels from the resource and the record's headers."""
    sender: str | None = None
    """The tenant whose token sent it."""
    origin: Origin | None = None

    @property
    def wants_tool(self) -> bool:
        """Whether the reply asks for a tool that the provider did not run by itself."""
        answered = {part.id for part in self.reply if part.role is Role.RESULT}
        return any(part.role is Role.CALL and part.id not in answered for part in self.reply)

    @property
    def answer(self) -> Part | None:
        return None if self.wants_tool else next((part for part in self.reply if part.role is Role.ASSISTANT), None)

    def hide(self, mask: Mask) -> None:
        for part in (*self.prompt, *self.reply, *self.named):
            part.text = part.text and mask(part.text)
            if part.role is Role.DOCUMENT:
                part.name = part.name and mask(part.name)
        self.question = self.question and mask(self.question)


def fingerprint(text: str) -> int:
    return crc32(text.strip().encode())
