"""The local judge reads every answer, and an LLM decides those that it doubts or cannot judge."""

import asyncio
from collections.abc import Mapping, Sequence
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
    """Gives every answer verdicts. The service runs the two stages itself, so that its rates rest on the LLM alone."""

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
        passed = first is not None and not is_doubted(first.assessments)
        # In an outage every answer waits for the LLM. If only the doubted ones did, scores would look perfect.
        if first and passed and not (self._llm_is_down or self._audited(exchange)):
            return Judgement(first.assessments, route=Route.SCREENED)
        try:
            final = await self._llm.judge(exchange, criteria)
        except JudgeUnavailable:
            self._llm_is_down = True
            raise
        self._llm_is_down = False
        return Judgement(final.assessments, final.usage, route_of(not passed, final.assessments))

    async def aclose(self) -> None:
        await asyncio.gather(self._screen.aclose(), self._llm.aclose())

    def _audited(self, exchange: Exchange) -> bool:
        """By a hash, so that every replica and every retry chooses alike."""
        digest = blake2b(f"{exchange.question}\0{exchange.answer}".encode(errors="replace"), digest_size=4).digest()
        return int.from_bytes(digest) < self._audit_rate * 2**32


def is_doubted(assessments: Mapping[str, Assessment]) -> bool:
    """Whether the screen's assessments call for the LLM."""
    faithfulness = assessments.get(FAITHFULNESS.name, Assessment())
    return (
        (faithfulness.doubt or 0) >= SCREEN_THRESHOLD
        or faithfulness.tally.hallucinated()
        or any(each.unscored not in _DECIDED for each in assessments.values())
    )


def route_of(doubted: bool, assessments: Mapping[str, Assessment]) -> Route:
    """For an exchange that went to the LLM, from the LLM's assessments."""
    if doubted:
        return Route.ESCALATED
    missed = assessments.get(FAITHFULNESS.name, Assessment()).tally.hallucinated()
    return Route.AUDIT_MISSED if missed else Route.AUDIT_AGREED
