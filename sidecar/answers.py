"""Judged answers that are kept, with their text, for people to look at."""

import time

import zstandard
from msgspec import msgpack

from sidecar.config.root import Limits
from sidecar.ledger.entries import OTHER, Series, digest, tenant_prefix
from sidecar.results import Outcome, Result
from sidecar.store.base import Kept, Store
from tcva.verdicts import Verdict

MAX_KEPT_BYTES = 128 * 1024
"""Of one answer with its evidence, compressed. A larger one is scored and not kept."""

SHELVES = "answers:"
HALLUCINATED, FLAWED, SOUND = "hallucinated", "flawed", "sound"
_SOUND_KEPT, _SOUND_EVERY = 5, 60.0
_decode = msgpack.Decoder(Result).decode


def shelf(series: Series, grade: str) -> str:
    return f"{SHELVES}{series.key}:{grade}"


def encode_answer(result: Result) -> bytes:
    return zstandard.compress(msgpack.encode(result), 1)


def decode_answer(value: bytes) -> Result:
    return _decode(zstandard.decompress(value))


async def erase_answers(store: Store, tenant: str) -> int:
    """Covers every shelf whose name starts with `SHELVES` and a series' key."""
    return await store.discard(SHELVES + tenant_prefix(tenant))


class AnswerPicker:
    """Keeps the latest answers of each grade apart, so that a stream of good ones cannot push the bad ones out."""

    def __init__(self) -> None:
        self._sound_seen: set[Series] = set()
        self._until = 0.0

    def pick(self, result: Result, series: Series, retention: float, limits: Limits) -> Kept | None:
        now = time.time()
        expires = min(result.sample.time, now) + retention
        # The overflow series mixes tenants, so its text could be neither shown to one nor erased for one.
        if result.outcome != Outcome.JUDGED or expires <= now or series.tenant == OTHER:
            return None
        if result.hallucinated:
            grade, capacity = HALLUCINATED, limits.answers_per_series
        elif any(each.tally.hallucinated(Verdict.PARTIAL) for each in result.assessments.values()):
            grade, capacity = FLAWED, max(1, limits.answers_per_series // 2)
        elif self._sound_is_due(series, now):
            grade, capacity = SOUND, _SOUND_KEPT
        else:
            return None
        value = encode_answer(result)
        kept = Kept(shelf(series, grade), digest(result.sample.key), value, expires, capacity)
        return kept if len(value) <= MAX_KEPT_BYTES else None

    def _sound_is_due(self, series: Series, now: float) -> bool:
        if now > self._until:
            self._sound_seen, self._until = set(), now + _SOUND_EVERY
        due = series not in self._sound_seen
        self._sound_seen.add(series)
        return due
