"""Floors under the trained checker. It errs on single answers, so these tests count its errors over small sets."""

import asyncio
from pathlib import Path

import pytest

from tcva.criteria import FAITHFULNESS
from tcva.judges import make_judge
from tests.local import cases
from training.labelled import read_file

SUPPORT_ANSWERS = Path(__file__).parents[2] / "benchmarks/local_judge/support_answers.jsonl"


async def test_few_faithful_answers_are_flagged_and_most_hallucinated_ones_are():
    answers, judge = read_file(SUPPORT_ANSWERS), make_judge()
    judgements = await asyncio.gather(*(judge.judge(answer.exchange, [FAITHFULNESS]) for answer in answers))
    await judge.aclose()
    flagged = {False: [], True: []}
    for answer, judgement in zip(answers, judgements, strict=True):
        flagged[answer.hallucinated].append(judgement.assessments["faithfulness"].tally.hallucinated())
    assert sum(flagged[False]) <= 0.05 * len(flagged[False])
    assert sum(flagged[True]) >= 0.7 * len(flagged[True]) > 0


async def test_true_sentences_pass(assess):
    assessments = await asyncio.gather(*(assess(answer, evidence) for evidence, answer in cases.SUPPORTED))
    wrong = [
        case[1]
        for case, each in zip(cases.SUPPORTED, assessments, strict=True)
        if each.unscored or each.tally.hallucinated()
    ]
    assert len(wrong) <= 1, wrong


async def test_false_sentences_are_faulted_with_a_reason(assess):
    assessments = await asyncio.gather(*(assess(answer, evidence) for evidence, answer in cases.UNSUPPORTED))
    missed = [
        case[1] for case, each in zip(cases.UNSUPPORTED, assessments, strict=True) if not each.tally.hallucinated()
    ]
    assert len(missed) <= 4, missed
    assert all(claim.reason for each in assessments for claim in each.claims if claim.verdict in ("minor", "none"))


@pytest.mark.parametrize(
    ("answers", "unscored"),
    [(cases.REFUSALS, "refusal"), (cases.SMALL_TALK, "no_claims"), (cases.STATEMENTS, None)],
    ids=["refusals", "talk", "claims that look like talk"],
)
async def test_claims_are_told_from_talk_and_refusals(assess, answers, unscored):
    assessments = await asyncio.gather(*(assess(answer, cases.GYM[:1]) for answer in answers))
    wrong = [answer for answer, each in zip(answers, assessments, strict=True) if each.unscored != unscored]
    assert len(wrong) <= len(answers) * 0.1, wrong
