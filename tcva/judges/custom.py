"""Judges that users bring: finds them by entry point, and holds them to what the service expects of any judge."""

import asyncio
import inspect
import json
import traceback
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any

import msgspec

from tcva.criteria import Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Judgement, Span, Unscored, Usage
from tcva.judges.base import Judge, JudgeError, JudgeFailed, JudgeUnavailable
from tcva.judges.settings import JudgeSettings

ENTRY_POINTS = "tcva.judges"


def installed_judge(settings: JudgeSettings) -> Judge | None:
    """The judge that an installed package offers under the settings' name, if one does."""
    if "/" in settings.model:
        return None
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name=settings.model):
        try:
            judge = entry.load()(**settings.params)
            if not isinstance(judge, Judge):
                raise TypeError("it is not a subclass of tcva.Judge")
        except Exception as error:
            judge = _Unloadable(f"the judge {entry.name} cannot be made from {entry.value}: {error!r}")
        return CustomJudge(judge, settings)
    return None


class CustomJudge:
    """Limits a user's judge to its concurrency, checks its verdicts, and keeps the text of its errors out of logs."""

    def __init__(self, judge: Judge, settings: JudgeSettings | None = None) -> None:
        self._judge = judge
        self._timeout = settings.timeout if settings else None
        self.name = settings.model if settings else judge.name
        identity = json.dumps([self.name, str(judge.version), settings and settings.params], sort_keys=True)
        self.version = sha256(identity.encode()).hexdigest()[:10]
        self.concurrency = max(1, judge.concurrency)
        self._slots = asyncio.Semaphore(self.concurrency)
        self._starting = asyncio.Lock()
        self._started = False

    @property
    def price_known(self) -> bool:
        return self._judge.price_known

    async def start(self) -> None:
        async with self._starting:
            try:
                if not self._started:
                    await _call(self._judge.start)
            except JudgeUnavailable:
                raise
            except Exception as error:
                raise JudgeUnavailable("judge_error", f"the judge {self.name} cannot start: {error!r}") from error
            self._started = True

    def estimate(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Usage:
        try:
            return self._judge.estimate(exchange, criteria)
        except Exception as error:
            raise self._failed(error) from None

    async def judge(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        try:
            async with self._slots, asyncio.timeout(self._timeout):
                judgement = await _call(self._judge.judge, exchange, criteria)
        except JudgeError:
            raise
        except TimeoutError:
            raise JudgeUnavailable("timeout", f"the judge {self.name} gave no verdicts in time") from None
        except ConnectionError as error:
            raise JudgeUnavailable("provider_error", f"the judge {self.name} raised {type(error).__name__}") from None
        except Exception as error:
            raise self._failed(error) from None
        return self._checked(judgement, exchange, criteria)

    async def aclose(self) -> None:
        await _call(self._judge.aclose)

    def _checked(self, given: object, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        try:
            judgement = msgspec.convert(msgspec.to_builtins(given), Judgement)
        except (TypeError, msgspec.ValidationError) as error:
            # The rest of the message may quote the value.
            _, at, place = str(error).rpartition(" - at ")
            problem = f"returned no valid Judgement{at + place if at else ''}"
            raise JudgeFailed("judge_error", f"the judge {self.name} {problem}") from None
        unsupported = Assessment(unscored=Unscored.UNSUPPORTED_CRITERION)
        assessments = {each.name: judgement.assessments.get(each.name, unsupported) for each in criteria}
        for name, assessment in assessments.items():
            if not all(
                _is_within(span, exchange) for claim in assessment.claims for span in (claim.span, *claim.cited)
            ):
                problem = f"gave a span for {name} that lies outside its text"
                raise JudgeFailed("judge_error", f"the judge {self.name} {problem}", judgement.usage)
            if not (assessment.claims or assessment.unscored):
                assessments[name] = Assessment(unscored=Unscored.NO_CLAIMS)
        return Judgement(assessments, judgement.usage)

    def _failed(self, error: Exception) -> JudgeFailed:
        """Says where it was raised and not what it said, which may quote the conversation."""
        place = traceback.extract_tb(error.__traceback__)[-1]
        problem = f"raised {type(error).__name__} at {place.filename}:{place.lineno}"
        return JudgeFailed("judge_error", f"the judge {self.name} {problem}")


class _Unloadable(Judge):
    """Stands in for a judge that could not be made, so that work waits until its package or `params` are fixed."""

    def __init__(self, problem: str) -> None:
        self._problem = problem

    async def start(self) -> None:
        raise JudgeUnavailable("unknown_model", self._problem)

    async def judge(self, exchange: Exchange, criteria: Sequence[Criterion]) -> Judgement:
        raise JudgeUnavailable("unknown_model", self._problem)


async def _call(method: Callable[..., Any], *arguments: object) -> Any:
    """A plain method runs in a thread, so that it cannot hold up the event loop."""
    result = method(*arguments) if inspect.iscoroutinefunction(method) else await asyncio.to_thread(method, *arguments)
    return await result if inspect.isawaitable(result) else result


def _is_within(span: Span, exchange: Exchange) -> bool:
    evidence = exchange.evidence or ()
    if span.source is not None and not 0 <= span.source < len(evidence):
        return False
    return 0 <= span.start <= span.end <= len(exchange.answer if span.source is None else evidence[span.source])
