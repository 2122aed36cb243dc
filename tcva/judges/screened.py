"""The local judge reads every answer, and an LLM decides those that it doubts or cannot judge."""

import asyncio
from collections.abc import Sequence
from enum import StrEnum
from hashlib import blake2b

from tcva.criteria import FAITHFULNESS, Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Judgement, Unscored, Usage
from tcva.judges.base import Judge, JudgeFailed, JudgeUnavailable
from tcva.judges.local import SCREEN_THRESHOLD

_DECIDED = (None, Unscored.REFUSAL, Unscored.NO_CLAIMS)
"""Any other reason for no score is the screen's own limit: what no judge can grade never comes here."""


class Route(StrEnum):
    SCREENED = "screened"
    """The screen had no doubt, and its verdicts stand."""
    ESCALATED = "escalated"
    AUDIT_AGREED = "audit_agreed"
    AUDIT_MISSED = "audit_missed"
    """The screen had no doubt, but the LLM found a hallucination."""


class ScreenedJudge:
    """See `tcva.judges.base.Judge`."""

    def __init__(self, screen: Judge, llm: Judge, audit_rate: float) -> None:
        self._screen, self._llm, self._audit_rate = screen, llm, audit_rate
        self._llm_is_down = False
        self.name = llm.name
        self.version = f"{llm.version}+{screen.version}"

    @property
    def concurrency(self) -> int:
        return self._screen.concurrency + self._llm.concurrency

    @property
    def price_known(self) -> bool:
        return self._llm.price_known

    async def start(self) -> None:
        await asyncio.gather(self._llm.start(), self._screen.start())

    def estimate(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Usage:
        return self._llm.estimate(exchange, criteria)

    async def judge(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        try:
            first = await self._screen.judge(exchange, criteria)
        except JudgeFailed:
            first = None
        passed = first is not None and not _doubted(first)
        # In an outage every answer waits for the LLM. If only the doubted ones did, scores would look perfect.
        if first and passed and not (self._llm_is_down or self._audited(exchange)):
            return Judgement(first.assessments, route=Route.SCREENED)
        try:
            final = await self._llm.judge(exchange, criteria)
        except JudgeUnavailable:
            self._llm_is_down = True
            raise
        self._llm_is_down = False
        audit = Route.AUDIT_MISSED if _faithfulness(final).tally.hallucinated() else Route.AUDIT_AGREED
        return Judgement(final.assessments, final.usage, audit if passed else Route.ESCALATED)

    async def aclose(self) -> None:
        await asyncio.gather(self._screen.aclose(), self._llm.aclose())

    def _audited(self, exchange: Exchange) -> bool:
        """By a hash, so that every replica and every retry chooses alike."""
        digest = blake2b(f"{exchange.question}\0{exchange.answer}".encode(errors="replace"), digest_size=4).digest()
        return int.from_bytes(digest) < self._audit_rate * 2**32


def _faithfulness(judgement: Judgement) -> Assessment:
    return judgement.assessments.get(FAITHFULNESS.name, Assessment())


def _doubted(judgement: Judgement) -> bool:
    faithfulness = _faithfulness(judgement)
    return (
        (faithfulness.doubt or 0) >= SCREEN_THRESHOLD
        or faithfulness.tally.hallucinated()
        or any(each.unscored not in _DECIDED for each in judgement.assessments.values())
    )
