"""The types that pass between the sources, the readers and the inbox."""

from enum import StrEnum

from msgspec import Struct, field

from sidecar.core.series import digest
from sidecar.core.thumbs import Thumb
from tcva.exchange import Exchange

DEFAULT_LABEL = "default"
"""The tenant or domain of an exchange that names none."""
SPAN_KEY = "span"
"""The start of the key of a sample that came from a trace."""


class Format(StrEnum):
    """What a topic, an endpoint or a file holds. OTLP may be protobuf or JSON."""

    OTLP_TRACES = "otlp_traces"
    OTLP_LOGS = "otlp_logs"
    JSON = "json"


class Origin(Struct, frozen=True, array_like=True):
    """The position of a record in Kafka."""

    topic: str
    partition: int
    offset: int


class Record(Struct, frozen=True):
    """One Kafka message or HTTP body."""

    value: bytes
    format: Format
    time: float
    """Kafka's timestamp, or the time of arrival. All times are seconds since the epoch."""
    origin: Origin | None = None
    headers: dict[str, str] = {}
    tenant: str | None = None
    """Set when a tenant's token sent it. It overrides whatever the record says."""
    timestamp: int = 0
    """Kafka's own, which tells two records at one offset apart after their topic was deleted and made again."""
    oversized: bool = False
    """It stands for a Kafka batch that was too large to unpack."""


class Sample(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A sampled exchange with its labels, or the reason why there is nothing to judge."""

    key: str
    """Identifies the exchange if it is delivered again: trace and span id, else tenant and id, else the Kafka position.
    """
    time: float
    tenant: str = DEFAULT_LABEL
    domain: str = DEFAULT_LABEL
    exchange: Exchange | None = None
    skip: str | None = None
    """Why there is nothing to judge. Set if and only if `exchange` is None."""
    detail: str | None = None
    """Where a skipped row is and what is wrong with it, with no conversation text."""
    id: str | None = None
    conversation: str | None = None
    model: str | None = None
    prompt_version: str | None = None
    trace_id: str | None = None
    span_id: str | None = None
    response_id: str | None = None
    evidence_names: tuple[str, ...] = ()
    """The document or tool behind each evidence text, or "" where it is not known."""
    retrieval_empty: bool = False
    """Retrieval ran and found nothing, whatever other evidence there is."""
    origin: Origin | None = None
    human: float | None = None
    """A label from a file's `human` column. NaN where it holds something else."""
    weight: float = 1.0
    """How many exchanges it stands for: one over its chance of coming this far. With 0 it counts in no rate."""
    always_judge: bool = False
    """If a draw leaves it out, it is judged all the same, with weight 0. The budget still applies."""
    chance: float = 1.0
    """The lowest chance at which the worker has drawn it. `weight` already includes this."""
    thumb: Thumb | None = None
    follow_up: bool = False
    """It has already ended unjudged, and is queued again because it was thumbed down."""

    @property
    def job_key(self) -> str:
        return digest(self.key, "follow-up") if self.follow_up else digest(self.key)

    @property
    def duplicate_key(self) -> tuple[str, str, str] | None:
        """Equal for two traces that recorded the same answer. Response ids can repeat, so callers compare times too."""
        if self.exchange and self.response_id and self.key.startswith(SPAN_KEY) and not self.follow_up:
            return self.tenant, self.response_id, self.exchange.answer
        return None


class TracePiece(Struct, frozen=True):
    """The useful part of one span or log record, which waits in the inbox for the rest of its trace."""

    trace: str
    id: str
    """The same when the piece is delivered again, and unique within its trace."""
    body: bytes
    time: float
    """The time of the record that brought it."""


class Reject(Struct, frozen=True):
    """Input that can never be judged."""

    reason: str
    """A short name that can be a metric label, such as `malformed` or `too_large`."""
    detail: str
    """The cause in words, with no conversation text."""
    origin: Origin | None = None


class Reading(Struct):
    """The outcome of reading a batch of records."""

    samples: list[Sample] = field(default_factory=list)
    pieces: list[TracePiece] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    unsampled: int = 0
    """Plain exchanges and traces that sampling left out."""
    left_out: list[Sample] = field(default_factory=list)
    """Those of `unsampled` that were read all the same, for their thumbs or to be held."""
    too_old: int = 0
    """Records older than `inbox.horizon`."""


class Assembly(Struct, frozen=True):
    """The samples that a trace gives if no more of its pieces arrive."""

    samples: list[Sample]
    incomplete: bool = False
    """A piece is known to be missing, so the trace should wait until `traces.max_wait`."""
