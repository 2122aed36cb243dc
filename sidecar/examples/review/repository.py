"""Stores a series' current draw with copies of its answers, the labels given in reviews, and their findings."""

import asyncio
import random
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec import json, msgpack

from sidecar.config.policy import Policies, Policy
from sidecar.core.results import Result
from sidecar.core.series import Series, digest, tenant_prefix
from sidecar.core.time import DAY
from sidecar.examples.overrides import content_key
from sidecar.examples.picker import decode_answer, encode_answer
from sidecar.examples.review.draw import Drawn, Review, ReviewDraw
from sidecar.examples.review.pool import COLLECTION_PREFIX, MOST, collection_of, judge_flagged, priority, read_pool
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells, FacetKind
from sidecar.ledger.signals import values
from sidecar.store.base import Store
from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue
from tcva.criteria import FAITHFULNESS

_FINDINGS, _MOST_FINDINGS, _FINDINGS_LAST = "true-rates", 100_000, 30 * DAY
_MOST_LABELS = 5000
_OLDEST = 0.9
"""Answers older than this part of `retention.text` are not drawn, which leaves time to label those that are."""
_decode = msgpack.Decoder(ReviewDraw).decode


class Reviews(NamedTuple):
    store: Store
    policies: Policies
    series: Series
    now: float

    @property
    def policy(self) -> Policy:
        return self.policies.of(*self.series)

    async def current(self) -> ReviewDraw | None:
        (value,) = await self.store.fetch(collection_of(self.series, "draw"), ["current"], self.now)
        return intact(_decode, value, "draw for review")

    async def draw(self) -> ReviewDraw | None:
        """Replaces the current draw by one that runs up to now. Changes nothing if there are no answers."""
        policy, now = self.policy, self.now
        pooled = [
            each for kind in (True, False) for each in await read_pool(self.store, self.series, policy, kind, now)
        ]
        results = [each for each in pooled if each.sample.time > now - _OLDEST * policy.text_retention]
        # The pool may have begun later than the ledger, so the period starts with its oldest answer.
        since = min([now, *(each.sample.time for each in results)])
        flagged = _judges_flags(await pages.read_history(self.store, self.series, since), policy)
        if not (results and flagged[0]):
            return None
        answers, copies = await asyncio.to_thread(lambda: (list(map(_drawn, results)), list(map(self._copy, results))))
        draw = ReviewDraw.of(since, now, flagged, answers, random.Random(self.series.key))
        if earlier := await self.current():
            await self.store.delete(collection_of(self.series, "drawn"), [each.id for each in earlier.answers])
        await self.store.put([*copies, self._lasting("draw", "current", msgpack.encode(draw), 1)], now)
        return draw

    async def result(self, drawn: Drawn) -> Result | None:
        """None once its text has expired."""
        (value,) = await self.store.fetch(collection_of(self.series, "drawn"), [drawn.id], self.now)
        result = intact(decode_answer, value, "answer")
        return result if result and self._expiry(result) > self.now else None

    async def reviews(self, draw: ReviewDraw) -> dict[str, Review]:
        """By content. Labels from earlier draws count too, wherever this one comes upon the same exchange."""
        keys = list({each.content for each in draw.answers})
        found = await self.store.fetch(collection_of(self.series, "labels"), keys, self.now)
        return {key: cast(Review, value.decode()) for key, value in zip(keys, found, strict=True) if value}

    async def label(self, draw: ReviewDraw, drawn: Drawn, review: Review) -> None:
        await self.store.put([self._lasting("labels", drawn.content, review.encode(), _MOST_LABELS)], self.now)
        if findings := draw.findings(await self.reviews(draw)):
            expires = self.now + min(_FINDINGS_LAST, self.policy.ledger_retention)
            value = ExpiringValue(_FINDINGS, self.series.key, json.encode(findings), expires, _MOST_FINDINGS)
            await self.store.put([value], self.now)

    def _expiry(self, result: Result) -> float:
        return min(result.sample.time, self.now) + self.policy.text_retention

    def _copy(self, result: Result) -> ExpiringValue:
        collection, id = collection_of(self.series, "drawn"), digest(result.sample.key)
        return ExpiringValue(collection, id, encode_answer(result), self._expiry(result), 4 * MOST)

    def _lasting(self, collection: str, name: str, value: bytes, capacity: int) -> ExpiringValue:
        """For what holds no text. It lasts as long as a labelled answer."""
        expires = self.now + self.policy.text_retention * self.policies.config.console.examples_outlast
        return ExpiringValue(collection_of(self.series, collection), name, value, expires, capacity)


async def read_findings(store: Expiring, series: Sequence[Series], now: float) -> dict[Series, dict[str, Any]]:
    """The latest findings of those series that have been reviewed lately."""
    found = await store.fetch(_FINDINGS, [each.key for each in series], now) if series else []
    decoded = (intact(json.decode, value, "true rate") for value in found)
    return {each: findings for each, findings in zip(series, decoded, strict=True) if findings}


async def erase_reviews(store: Expiring, tenant: str) -> int:
    prefix = tenant_prefix(tenant)
    return await store.discard(COLLECTION_PREFIX + prefix) + await store.discard(_FINDINGS, prefix)


def _drawn(result: Result) -> Drawn:
    sample = result.sample
    return Drawn(digest(sample.key), content_key(sample), judge_flagged(result), result.weight, priority(result))


def _judges_flags(cells: Cells, policy: Policy) -> list[float]:
    """The sums of the hallucinated share as the judge gave it, which means undoing what labels have overruled."""
    tallies = cells.tallies_of(FAITHFULNESS.name)
    totals = tallies.sums(values(tallies.tally, policy.hallucination)).sum(axis=1)
    overruled = cells.only(lambda facet: facet[:2] == (FacetKind.FLAG, "overruled"))
    was_flagged = np.array([facet.reason == "right" for facet in overruled.facets], float)[overruled.facet]
    totals += (overruled.sums(was_flagged) - overruled.sums(1 - was_flagged)).sum(axis=1)
    return list(map(float, np.maximum(totals, 0)))
