"""An assertion for test suites."""

from tcva.criteria import FAITHFULNESS
from tcva.evaluation import AnyJudge, Evaluation, evaluate
from tcva.exchange import Exchange
from tcva.judgement import Unscored
from tcva.judges.settings import LOCAL
from tcva.temperature import DEFAULT
from tcva.verdicts import RANK, Verdict


def assert_faithful(
    exchange: Exchange, judge: AnyJudge = LOCAL, *, min_score: float | None = None, temperature: float | str = DEFAULT
) -> Evaluation:
    """Raises AssertionError, with the claims at fault, if the answer is hallucinated or scores under `min_score`.

    An answer that could not be checked fails too. One that claims nothing, such as a refusal, passes unless `min_score`
    is given. Raises JudgeError if the judge fails.
    """
    __tracebackhide__ = True
    found = evaluate(exchange, judge, [FAITHFULNESS])
    assessment, score = found.assessments[FAITHFULNESS.name], found.score(temperature=temperature)
    if score is None:
        if min_score is None and assessment.unscored in (Unscored.REFUSAL, Unscored.NO_CLAIMS):
            return found
        raise AssertionError(f"the answer has no faithfulness score: {assessment.unscored}")
    if found.hallucinated:
        problem = "the answer is hallucinated"
    elif min_score is not None and score < min_score:
        problem = f"the answer scores {score:.3f}, and the limit is {min_score:g}"
    else:
        return found
    weak = sorted((each for each in assessment.claims if each.verdict != Verdict.FULLY), key=lambda c: -RANK[c.verdict])
    lines = (f"  {c.verdict}: {c.span.text(exchange)}" + (f" ({c.reason})" if c.reason else "") for c in weak)
    raise AssertionError("\n".join([problem, *lines]))
