"""Chooses which judged answers are stored, with their text, for the console."""

import time
from enum import StrEnum

import zstandard
from msgspec import msgpack

from sidecar.config.root import Limits
from sidecar.core.results import Outcome, Result
from sidecar.core.series import OTHER, Series, digest, tenant_prefix
from sidecar.store.expiring import Expiring, ExpiringValue
from tcva.verdicts import Verdict

MAX_KEPT_BYTES = 128 * 1024
"""The limit for one answer with its evidence, compressed. A larger answer is scored but not stored."""

COLLECTION_PREFIX = "answers:"
PINNED, LABELLED = "pinned", "labelled"
"""Collections of copies that are stored for longer: an alert's examples, and answers that someone has labelled."""
THUMBED_DOWN = "thumbed-down"
HELD = "held"
"""The collection of copies that someone is reading, which new answers must not push out."""
_REFUSED_KEPT = 10
_SOUND_KEPT, _SOUND_EVERY = 5, 60.0
_decode = msgpack.Decoder(Result).decode


class Grade(StrEnum):
    """From worst to best. Each series has one collection for each grade."""

    HALLUCINATED = "hallucinated"
    REFUSED = "refused"
    FLAWED = "flawed"
    SOUND = "sound"


def grade_of(result: Result) -> Grade:
    if result.hallucinated:
        return Grade.HALLUCINATED
    if result.refused:
        return Grade.REFUSED
    flawed = any(each.tally.hallucinated(Verdict.PARTIAL) for each in result.assessments.values())
    return Grade.FLAWED if flawed else Grade.SOUND


def collection_of(series: Series, name: str) -> str:
    return f"{COLLECTION_PREFIX}{series.key}:{name}"


def encode_answer(result: Result) -> bytes:
    return zstandard.compress(msgpack.encode(result), 1)


def decode_answer(value: bytes) -> Result:
    return _decode(zstandard.decompress(value))


async def erase_answers(store: Expiring, tenant: str) -> int:
    """Deletes all of a tenant's stored answers, including pinned and labelled ones. Returns how many."""
    return await store.discard(COLLECTION_PREFIX + tenant_prefix(tenant))


class AnswerPicker:
    """Stores each grade in a collection of its own, so that many good answers cannot push the bad ones out."""

    def __init__(self) -> None:
        self._sound_seen: set[Series] = set()
        self._until = 0.0

    def pick(self, result: Result, series: Series, retention: float, limits: Limits) -> ExpiringValue | None:
        now = time.time()
        expires = min(result.sample.time, now) + retention
        # The overflow series mixes tenants, so its text could be neither shown to one nor erased for one.
        if expires <= now or series.tenant == OTHER:
            return None
        grade, most = grade_of(result), limits.answers_per_series
        if grade == Grade.SOUND and not (result.outcome == Outcome.JUDGED and self._sound_is_due(series, now)):
            return None
        lesser = {Grade.FLAWED: max(1, most // 2), Grade.REFUSED: _REFUSED_KEPT, Grade.SOUND: _SOUND_KEPT}
        capacity = lesser.get(grade, most)
        value = encode_answer(result)
        kept = ExpiringValue(collection_of(series, grade), digest(result.sample.key), value, expires, capacity)
        return kept if len(value) <= MAX_KEPT_BYTES else None

    def _sound_is_due(self, series: Series, now: float) -> bool:
        if now > self._until:
            self._sound_seen, self._until = set(), now + _SOUND_EVERY
        due = series not in self._sound_seen
        self._sound_seen.add(series)
        return due
