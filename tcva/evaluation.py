"""Judging from Python, with no service and no store."""

import asyncio
import atexit
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache

from msgspec import Struct

from tcva.criteria import BUILT_IN, DEFAULT_CRITERIA, FAITHFULNESS, Criterion, triage
from tcva.exchange import Exchange
from tcva.judgement import NO_USAGE, Assessment, Usage
from tcva.judges import Judge, make_judge
from tcva.judges.custom import CustomJudge
from tcva.judges.settings import LOCAL, JudgeSettings
from tcva.scoring import score_tally
from tcva.temperature import DEFAULT

AnyJudge = Judge | JudgeSettings | str

_judges: dict[JudgeSettings | int, Judge] = {}
"""By their settings, or by the identity of the instance that the user gave."""
_starting = threading.Lock()


class Evaluation(Struct, frozen=True):
    """An exchange's verdicts. They can be scored at any temperature, with no further judging."""

    exchange: Exchange
    assessments: dict[str, Assessment]
    usage: Usage = NO_USAGE

    def score(self, criterion: str = FAITHFULNESS.name, temperature: float | str = DEFAULT) -> float | None:
        """None where the criterion has no claims; its assessment says why."""
        assessment = self.assessments[criterion]
        return score_tally(assessment.tally, temperature) if assessment.claims else None

    @property
    def hallucinated(self) -> bool:
        return self.assessments.get(FAITHFULNESS.name, Assessment()).tally.hallucinated()


def evaluate(
    exchange: Exchange, judge: AnyJudge = LOCAL, criteria: Sequence[Criterion | str] = DEFAULT_CRITERIA
) -> Evaluation:
    """Judges one exchange, and blocks until it is done. Raises JudgeError."""
    return _submit(exchange, judge, criteria).result()


async def aevaluate(
    exchange: Exchange, judge: AnyJudge = LOCAL, criteria: Sequence[Criterion | str] = DEFAULT_CRITERIA
) -> Evaluation:
    """The same as `evaluate`. Many may run at once: the judge sets the pace."""
    return await asyncio.wrap_future(_submit(exchange, judge, criteria))


def _submit(exchange: Exchange, judge: AnyJudge, criteria: Sequence[Criterion | str]) -> Future[Evaluation]:
    if isinstance(exchange.evidence, str):
        raise TypeError("evidence is a sequence of texts: put the one text in a list")
    if unknown := [name for name in criteria if isinstance(name, str) and name not in BUILT_IN]:
        raise ValueError(f"unknown criterion {unknown[0]!r}: use {', '.join(BUILT_IN)}, or a Criterion with a check")
    resolved = [BUILT_IN[each] if isinstance(each, str) else each for each in criteria]
    if isinstance(judge, type) or (hasattr(judge, "judge") and not isinstance(judge, Judge)):
        raise TypeError("a judge of your own must be an instance of a subclass of tcva.Judge")
    chosen = judge if isinstance(judge, Judge) else JudgeSettings.model_validate(judge)
    with _starting:
        return asyncio.run_coroutine_threadsafe(_evaluate(exchange, chosen, resolved), _judging_loop())


async def _evaluate(exchange: Exchange, chosen: Judge | JudgeSettings, criteria: Sequence[Criterion]) -> Evaluation:
    settled, gradable = triage(exchange, criteria)
    if not gradable:
        return Evaluation(exchange, settled)
    key = chosen if isinstance(chosen, JudgeSettings) else id(chosen)
    if key not in _judges:
        _judges[key] = make_judge(chosen) if isinstance(chosen, JudgeSettings) else CustomJudge(chosen)
    await _judges[key].start()
    judgement = await _judges[key].judge(exchange, gradable)
    return Evaluation(exchange, judgement.assessments | settled, judgement.usage)


@cache
def _judging_loop() -> asyncio.AbstractEventLoop:
    """Judges live on a loop of their own, so that scripts, threads and notebooks all share loaded models."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="tcva-judges", daemon=True).start()
    atexit.register(lambda: asyncio.run_coroutine_threadsafe(_close_judges(), loop).result(timeout=10))
    return loop


async def _close_judges() -> None:
    await asyncio.gather(*(judge.aclose() for judge in _judges.values()), return_exceptions=True)
