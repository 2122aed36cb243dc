"""One ended exchange, as the journal holds it: counts and labels, and no text."""

import json
from hashlib import blake2b
from typing import NamedTuple, Self
from zlib import crc32

from msgspec import Struct, msgpack

from sidecar.config.root import MAX_LABEL_LENGTH
from sidecar.results import Outcome, Result
from tcva.judgement import NO_USAGE, Unscored, Usage
from tcva.verdicts import Tally

OTHER = "_other"
"""The label of whatever is past a cap."""

_leading_json = json.JSONDecoder().raw_decode


class Series(NamedTuple):
    tenant: str
    domain: str

    @property
    def key(self) -> str:
        """Its name in the store. It starts with `tenant_prefix`."""
        return tenant_prefix(self.tenant) + self.domain

    @classmethod
    def from_key(cls, key: str) -> Self:
        tenant, end = _leading_json(key)
        return cls(tenant, key[end:])


def tenant_prefix(tenant: str) -> str:
    """Starts the names of a tenant's data. The quotes keep one tenant's prefix from starting another's."""
    return json.dumps(tenant)


def digest(*parts: str) -> str:
    """A short name for the parts, in the store."""
    return blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()


def short_label(value: str) -> str:
    """Cuts a long value, and keeps it apart from others that start the same."""
    return value if len(value) <= MAX_LABEL_LENGTH else f"{value[: MAX_LABEL_LENGTH - 9]}~{digest(value)[:8]}"


def conversation_number(conversation: str | None) -> int:
    """Tells conversations apart without naming them. Zero means that none is known."""
    return crc32(conversation.encode()) or 1 if conversation else 0


class Entry(Struct, frozen=True, array_like=True, gc=False):
    time: float
    tenant: str
    domain: str
    tallies: dict[str, Tally] = {}
    """By criterion, for those that have a score."""
    unscored: dict[str, str] = {}
    """The reason, by criterion, for the others."""
    outcome: Outcome = Outcome.JUDGED
    reason: str = ""
    judge: str = ""
    """The judge's version."""
    model: str = ""
    prompt_version: str = ""
    conversation: int = 0
    retrieval_empty: bool = False
    cached: bool = False
    usage: Usage = NO_USAGE
    repeat: bool = False
    """Its conversation had already gone wrong, so alerts leave it out."""

    @property
    def assessed(self) -> bool:
        return bool(self.tallies or self.unscored)

    @property
    def refused(self) -> bool:
        """A refusal, or an answer after an empty retrieval."""
        return self.retrieval_empty or Unscored.REFUSAL in self.unscored.values()

    @property
    def series(self) -> Series:
        return Series(self.tenant, self.domain)

    @classmethod
    def of(cls, result: Result, series: Series) -> Self:
        """`series` differs from the sample's own tenant and domain where those are past the label caps."""
        sample, assessments = result.sample, result.assessments.items()
        return cls(
            time=sample.time,
            tenant=series.tenant,
            domain=series.domain,
            tallies={name: each.tally for name, each in assessments if each.claims},
            unscored={name: each.unscored for name, each in assessments if each.unscored},
            outcome=result.outcome,
            reason=result.reason or "",
            judge=result.judge_version,
            model=short_label(sample.model or ""),
            prompt_version=short_label(sample.prompt_version or ""),
            conversation=conversation_number(sample.conversation),
            retrieval_empty=sample.retrieval_empty,
            cached=result.cached,
            usage=result.usage,
        )


decode_entry = msgpack.Decoder(Entry).decode
