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
    assert sum(flagged[True]) >= 0.8 * len(flagged[True]) > 0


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


TABLES = [
    (
        "The {} room costs {} a night and has {}.",
        "Room|Price|Bed",
        ("Garden", "$90", "a queen bed"),
        ("Loft", "$140", "twin beds"),
    ),
    (
        "{} delivery takes {} and costs {}.",
        "Service|Time|Fee",
        ("Economy", "6 days", "€3"),
        ("Priority", "2 days", "€9"),
    ),
    ("Dr {} works on {} in {}.", "Doctor|Day|Clinic", ("Okafor", "Mondays", "Leeds"), ("Brandt", "Fridays", "York")),
    ("The {} tier allows {} and {}.", "Tier|Seats|Storage", ("Solo", "2 users", "5 GB"), ("Crew", "25 users", "80 GB")),
]
ELSEWHERE = [
    ("Which city is the factory in?", "Our founder gave a talk in Porto.", "We make every chair in Porto.", "Porto"),
    ("What is the late fee?", "A spare key costs $15.", "Overdue rentals are charged $15.", "$15"),
    (
        "Who is my account manager?",
        "Ines Kovac designed our logo.",
        "Ines Kovac looks after your account.",
        "Ines Kovac",
    ),
    ("When does the sale end?", "The shop is closed on 3 May.", "Sale prices last until 3 May.", "3 May"),
]


@pytest.mark.parametrize(("sentence", "header", "one", "other"), TABLES)
async def test_values_swapped_between_rows_are_found(assess, sentence, header, one, other):
    async def is_flagged(*rows):
        table = "\n".join(f"|{row}|" for row in (header, "---|---|---", *map("|".join, rows)))
        evidence = [sentence.format(*one), sentence.format(*other)]
        return (await assess(table, evidence, question="Can you compare them?")).tally.hallucinated()

    assert not await is_flagged(one, other)
    assert await is_flagged((one[0], other[1], one[2]), (other[0], one[1], other[2]))


async def test_a_bare_answer_must_be_the_answer_to_its_question(assess):
    passed = []
    for question, unrelated, related, answer in ELSEWHERE:
        assert (await assess(answer, [related], question=question)).doubt < 0.5
        if (await assess(answer, [unrelated], question=question)).doubt < 0.5:
            passed.append(answer)
    assert len(passed) <= 1, passed


@pytest.mark.parametrize(
    ("answers", "unscored"),
    [(cases.REFUSALS, "refusal"), (cases.SMALL_TALK, "no_claims"), (cases.STATEMENTS, None)],
    ids=["refusals", "talk", "claims that look like talk"],
)
async def test_claims_are_told_from_talk_and_refusals(assess, answers, unscored):
    assessments = await asyncio.gather(*(assess(answer, cases.GYM[:1]) for answer in answers))
    wrong = [answer for answer, each in zip(answers, assessments, strict=True) if each.unscored != unscored]
    assert len(wrong) <= len(answers) * 0.1, wrong
