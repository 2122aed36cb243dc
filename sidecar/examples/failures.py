"""Keeps the questions behind bad answers, and a sample of the sources that all answers were given.

Both are far smaller than whole answers, so more of them are kept.
"""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, msgpack

from sidecar.config.policy import Policies
from sidecar.core.records import Sample
from sidecar.core.results import Result
from sidecar.core.series import OTHER, Series, digest, short_label, tenant_prefix
from sidecar.core.time import HOUR
from sidecar.examples.excerpts import evidence_name, excerpt
from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue
from tcva.tool_calls import parse_tool_call

FailureKind = Literal["hallucinated", "refused", "retrieval_empty"]

_PREFIX, _QUESTIONS, _USES = "failures:", "questions", "uses"
_KEPT_PER_ANSWER = 4
"""The capacity of each collection, as a multiple of `limits.answers_per_series`."""
_LONGEST_NAME, _MOST_SOURCES = 80, 50
_IN_EVERY_ANSWER = "system prompt"


class Failure(Struct, frozen=True, array_like=True):
    time: float
    kind: FailureKind
    question: str
    weight: float


class Use(Struct, frozen=True, array_like=True):
    """The sources of one answer, good or bad, by their ids."""

    sources: list[str]
    weight: float


_decode_failure, _decode_use = msgpack.Decoder(Failure).decode, msgpack.Decoder(Use).decode


def sources_of(sample: Sample) -> dict[str, tuple[str, str]]:
    """The kind and name of each document and tool, by an id that keeps text out of addresses."""
    found = {}
    for place, text in enumerate(sample.exchange.evidence or () if sample.exchange else ()):
        if (name := evidence_name(sample, place)) != _IN_EVERY_ANSWER:
            kind = "tool" if parse_tool_call(text) else "document"
            found[digest(name or text[:1000])[:12]] = kind, name or excerpt(text, _LONGEST_NAME)
    return dict(list(found.items())[:_MOST_SOURCES])


class FailurePicker:
    def __init__(self) -> None:
        self._seen: Counter[Series] = Counter()
        self._until = 0.0

    def pick(self, result: Result, series: Series, policies: Policies, now: float) -> list[ExpiringValue]:
        sample, capacity, picked = result.sample, _capacity(policies), []
        expires = min(sample.time, now) + policies.of(sample.tenant, sample.domain).text_retention
        if not (sample.exchange and result.assessments) or expires <= now or series.tenant == OTHER:
            return []

        def keep(name: str, value: Struct) -> None:
            collection = _collection_of(series, name)
            picked.append(ExpiringValue(collection, digest(sample.key), msgpack.encode(value), expires, capacity))

        if (kind := _kind_of(result)) and (question := excerpt(" ".join(sample.exchange.question.split()))):
            keep(_QUESTIONS, Failure(sample.time, kind, question, result.weight))
        if result.weight and self._is_drawn(series, capacity, now):
            keep(_USES, Use(list(sources_of(sample)), result.weight))
        return picked

    def _is_drawn(self, series: Series, capacity: int, now: float) -> bool:
        """The chance falls as the hour's answers add up, so a busy series costs few writes."""
        if now > self._until:
            self._seen, self._until = Counter(), now + HOUR
        self._seen[series] += 1
        return random.random() * self._seen[series] < capacity


class Failures(NamedTuple):
    store: Expiring
    policies: Policies
    now: float

    @property
    def capacity(self) -> int:
        return _capacity(self.policies)

    async def latest(self, series: Series, limit: int) -> dict[str, Failure]:
        """By the answer's id, newest first."""
        oldest = self.now - self.policies.of(*series).text_retention
        stored = await self.store.list_latest(_collection_of(series, _QUESTIONS), limit, self.now)
        found = {id: intact(_decode_failure, value, "question") for id, value in stored}
        return {id: each for id, each in found.items() if each and min(each.time, self.now) > oldest}

    async def uses(self, series: Sequence[Series]) -> dict[Series, list[Use]]:
        stored = [await self.store.list_latest(_collection_of(each, _USES), self.capacity, self.now) for each in series]
        found = [[intact(_decode_use, value, "use of sources") for _, value in values] for values in stored]
        return {each: list(filter(None, uses)) for each, uses in zip(series, found, strict=True)}


async def erase_failures(store: Expiring, tenant: str) -> int:
    return await store.discard(_PREFIX + tenant_prefix(short_label(tenant)))


def _collection_of(series: Series, name: str) -> str:
    return f"{_PREFIX}{series.key}:{name}"


def _capacity(policies: Policies) -> int:
    return policies.config.limits.answers_per_series * _KEPT_PER_ANSWER


def _kind_of(result: Result) -> FailureKind | None:
    """An empty retrieval comes first, since it is the cause of whatever the model did next."""
    if result.sample.retrieval_empty:
        return "retrieval_empty"
    return "hallucinated" if result.hallucinated else "refused" if result.refused else None
