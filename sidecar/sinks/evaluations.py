"""A result as tracing tools take it: a score, a label and an explanation for each criterion."""

from collections.abc import Iterator
from typing import NamedTuple

from sidecar.core.results import Result
from tcva.verdicts import Verdict

MAX_EXPLANATION = 4000


class CriterionScore(NamedTuple):
    criterion: str
    score: float
    label: str
    explanation: str


def evaluations(result: Result, text: bool) -> Iterator[CriterionScore]:
    """With `text`, the explanation quotes the flawed claims. Otherwise it only counts verdicts."""
    for name, assessment in result.assessments.items():
        if (score := result.score(name)) is None:
            continue
        tally = assessment.tally
        lines = [", ".join(f"{count} {verdict}" for verdict, count in tally.nonzero().items())]
        if text and (exchange := result.sample.exchange):
            flawed = [each for each in assessment.claims if each.verdict not in (Verdict.FULLY, Verdict.MOSTLY)]
            lines += [f'{each.verdict}: "{each.span.text(exchange)}" {each.reason or ""}'.strip() for each in flawed]
        label = "fail" if tally.hallucinated(result.hallucination) else "pass"
        yield CriterionScore(name, score, label, "\n".join(lines)[:MAX_EXPLANATION])


def series_fields(result: Result) -> dict[str, str | float]:
    """The series, and what was in force."""
    sample = result.sample
    judge = {"judge": result.judge} if result.judge else {}
    return {"tenant": sample.tenant, "domain": sample.domain, "temperature": result.temperature, **judge}
