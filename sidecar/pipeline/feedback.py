"""End users' thumbs: finds the answer that each is about, counts it, and keeps a thumbed-down answer for review."""

import time
from collections.abc import Callable, Sequence
from enum import StrEnum

from msgspec import Struct, msgpack
from msgspec.structs import replace

from sidecar.config.policy import Policies
from sidecar.core.records import Sample
from sidecar.core.results import Outcome, Result
from sidecar.core.series import OTHER, Series, digest
from sidecar.core.thumbs import Thumb
from sidecar.core.time import HOUR, MINUTE
from sidecar.examples.picker import MAX_KEPT_BYTES, THUMBED_DOWN, encode_answer, grade_of
from sidecar.examples.recent import ID_KINDS, UNSAMPLED, IdKind, Recent, RecentExchange, last_answer, tenant_key
from sidecar.examples.repository import Example, Examples
from sidecar.judging.evaluator import unjudged
from sidecar.ledger.entries import Entry
from sidecar.pipeline.jobs import make_job
from sidecar.store.base import Store
from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue
from sidecar.store.inbox import FinishedJob, Timing
from sidecar.telemetry.metrics import Metrics

WAITS_FOR = HOUR
"""How long a vote waits for an exchange that has not ended yet."""
TURN_ARRIVES_WITHIN = 15.0
"""A vote on a conversation waits this long, since the turn that it is about may still be on its way."""

_WAITING, _MOST_WAITING = "votes", 20_000
_RETRY_EVERY, _NEWEST_RETRIED, _RETRY_ALL_EVERY = 2.0, 200, MINUTE
_SEARCHED_AT_ONCE = 200


class Vote(Struct, frozen=True, array_like=True):
    thumb: Thumb
    kind: IdKind
    id: str
    span_id: str | None
    tenant: str | None
    time: float

    @property
    def name(self) -> str:
        # Votes on one conversation may be about different turns.
        moment = str(self.time) if self.kind == "conversation" else ""
        return _prefix(self.tenant) + digest(self.thumb, self.kind, self.id, self.span_id or "", moment)


class Fate(StrEnum):
    MATCHED = "matched"
    WAITING = "waiting"
    AMBIGUOUS = "ambiguous"
    """Several tenants have that id."""


_decode = msgpack.Decoder(Vote).decode


class Feedback:
    """Every step is safe to repeat, so any replica may handle any vote."""

    def __init__(self, store: Store, policies: Callable[[], Policies], metrics: Metrics) -> None:
        self._store, self._policies, self._metrics = store, policies, metrics
        self._next_full_round = 0.0

    async def receive(self, votes: Sequence[Vote]) -> list[Fate]:
        now, fates = time.time(), await self._match(votes)
        waiting = [vote for vote, fate in zip(votes, fates, strict=True) if fate == Fate.WAITING]
        # They are stored for longer than they wait, so that those which find nothing can be counted.
        expires = now + 2 * WAITS_FOR
        values = [ExpiringValue(_WAITING, vote.name, msgpack.encode(vote), expires, _MOST_WAITING) for vote in waiting]
        if values:
            await self._store.put(values, now)
        return fates

    async def receive_with_exchanges(self, samples: Sequence[tuple[Sample, Series]]) -> None:
        """Counts the thumbs that came as a field of their exchanges, none of which was left out by a draw."""
        recent, known = self._recent(), []
        votes = [(RecentExchange.of(*self._unjudged(*each)), 1.0) for each in samples]
        await self._count(votes)
        # An exchange that is sent again with its thumb is a duplicate, and will not end again.
        named = [(each, each.ids()[0]) for each, _ in votes if each.ids()]
        for (each, _), found in zip(named, await recent.find([(each.tenant, id) for each, id in named]), strict=True):
            same = [old for old in found if old.answer_id == each.answer_id and old.thumb != each.thumb]
            known += [replace(old, thumb=each.thumb) for old in same]
        await self._mark(known)

    async def hold(self, left_out: Sequence[tuple[Sample, Series]]) -> None:
        await self._recent().add([self._unjudged(*each) for each in left_out])

    async def record(self, ended: Sequence[tuple[Result, Entry]]) -> None:
        """Makes exchanges that have ended findable, and keeps those that were thumbed down."""
        await self._keep([(result, entry.series) for result, entry in ended if result.sample.thumb == Thumb.DOWN])
        await self._recent().add(ended)

    async def retry(self) -> float:
        """Matches waiting votes whose exchanges have ended by now. Most do so within seconds, or never."""
        now = time.time()
        if is_full_round := now >= self._next_full_round:
            self._next_full_round = now + _RETRY_ALL_EVERY
            while await self._recent().trim():
                pass
        stored = await self._store.list_latest(_WAITING, _MOST_WAITING if is_full_round else _NEWEST_RETRIED, now)
        votes = [vote for _, value in stored if (vote := intact(_decode, value, "vote"))]
        fates = list(zip(votes, await self._match(votes), strict=True))
        if matched := [vote.name for vote, fate in fates if fate == Fate.MATCHED]:
            await self._store.delete(_WAITING, matched)
        if lost := [vote.name for vote, fate in fates if fate != Fate.MATCHED and vote.time + WAITS_FOR < now]:
            self._metrics.feedback_unmatched.inc(await self._store.delete(_WAITING, lost))
        return _RETRY_EVERY

    async def _match(self, votes: Sequence[Vote]) -> list[Fate]:
        fates = []
        for start in range(0, len(votes), _SEARCHED_AT_ONCE):
            recent, part, new = self._recent(), votes[start : start + _SEARCHED_AT_ONCE], []
            for vote, found in zip(part, await recent.find([(vote.tenant, vote.id) for vote in part]), strict=True):
                subject = self._subject(vote, found, recent.now)
                fates.append(subject if isinstance(subject, Fate) else Fate.MATCHED)
                if isinstance(subject, RecentExchange) and subject.thumb != vote.thumb:
                    new.append(replace(subject, thumb=vote.thumb))
            await self._count([(each, 1 / self._chance_of_match(each)) for each in new])
            await self._mark(new)
        return fates

    def _subject(self, vote: Vote, found: list[RecentExchange], now: float) -> RecentExchange | Fate:
        """The last answer with the vote's id."""
        span = vote.span_id and vote.span_id.lower()
        found = [
            each for each in found if each.has(vote.kind, vote.id) and span in (None, (each.span_id or "").lower())
        ]
        if len({each.tenant for each in found}) > 1:
            return Fate.AMBIGUOUS
        if vote.kind != "conversation":
            return last_answer(found) if found else Fate.WAITING
        # Where turns are left out unread, the last one that is known may not be the one that the user saw.
        turns = [each for each in found if each.entry.time <= vote.time and self._chance_of_match(each) == 1]
        return turns[-1] if turns and now >= vote.time + TURN_ARRIVES_WITHIN else Fate.WAITING

    def _chance_of_match(self, exchange: RecentExchange) -> float:
        policy = self._policies().of(exchange.tenant, exchange.domain)
        return 1.0 if policy.hold_unsampled else policy.sample_rate or 1.0

    async def _count(self, votes: Sequence[tuple[RecentExchange, float]]) -> None:
        """The journal takes each answer's thumb once, as it takes each exchange once."""
        if not votes:
            return
        entries = [each.entry.vote(each.thumb, weight) for each, weight in votes]
        keys = [digest(each.answer_id, str(each.thumb)) for each, _ in votes]
        endings = [FinishedJob(key, msgpack.encode(entry)) for key, entry in zip(keys, entries, strict=True)]
        for entry, first in zip(entries, await self._store.finish(endings, self._timing()), strict=True):
            if first:
                self._metrics.count_thumb(entry)

    async def _mark(self, exchanges: Sequence[RecentExchange]) -> None:
        """Notes each thumb. A thumbed-down answer whose text is still there is kept, and judged if it was not."""
        recent, kept, jobs = self._recent(), [], []
        examples = Examples(self._store, recent.policies, recent.now)
        for each in exchanges:
            series = each.entry.series
            if each.thumb == Thumb.DOWN and (example := await examples.find(series, each.answer_id)):
                sample = replace(example.result.sample, thumb=Thumb.DOWN, human=None)
                kept.append((replace(example.result, sample=sample), series))
                if not example.result.assessments:
                    sample = replace(sample, weight=0.0, always_judge=True, follow_up=True)
                    jobs.append(make_job(sample, series.key, self._timing()))
        await self._keep(kept)
        # The job is queued last, or its result could be overwritten by these older copies.
        await recent.update(exchanges)
        if queued := [job for job in jobs if job]:
            await self._store.accept(queued, [], self._timing())

    async def _keep(self, results: Sequence[tuple[Result, Series]]) -> None:
        kept = [
            Example(series, digest(result.sample.key), result, grade_of(result), THUMBED_DOWN)
            for result, series in results
            if result.sample.exchange and series.tenant != OTHER and len(encode_answer(result)) <= MAX_KEPT_BYTES
        ]
        if kept:
            await Examples(self._store, self._policies(), time.time()).copy_to(kept, THUMBED_DOWN)

    def _unjudged(self, sample: Sample, series: Series) -> tuple[Result, Entry]:
        result = unjudged(sample, self._policies().of(sample.tenant, sample.domain), Outcome.SKIPPED, UNSAMPLED)
        return result, Entry.of(result, series)

    def _recent(self) -> Recent:
        return Recent(self._store, self._policies(), time.time())

    def _timing(self) -> Timing:
        return Timing(time.time(), self._policies().config.inbox.horizon)


def vote_of(ids: dict[str, str | None], thumb: Thumb, tenant: str | None, now: float) -> Vote | None:
    """A vote by the most exact of the ids. None if there is none."""
    for kind in sorted(ID_KINDS, key=lambda kind: kind != "id"):
        if id := ids.get(kind):
            return Vote(thumb, kind, id, ids.get("span_id") if kind == "trace_id" else None, tenant, now)
    return None


async def erase_votes(store: Expiring, tenant: str) -> int:
    return await store.discard(_WAITING, _prefix(tenant))


def _prefix(tenant: str | None) -> str:
    return "-" if tenant is None else tenant_key(tenant).hex()
