"""The real local judge as a screen before the scripted LLM."""

import pytest

from tcva import Criterion, Exchange
from tcva.criteria import DEFAULT_CRITERIA, FAITHFULNESS
from tcva.judges import JudgeUnavailable, make_judge
from tests.support.scripted_llm import ScriptedLLM

EVIDENCE = ("The museum opens at 9 am. A ticket costs 12 euros. 博物馆九点开门。",)
TRUE, FALSE = "A ticket costs 12 euros.", "Every guest gets a free helicopter ride."


@pytest.fixture
def llm():
    with ScriptedLLM() as server:
        yield server


def screened(llm, audit_rate=0):
    return make_judge(llm.judge | {"screen": "local", "audit_rate": audit_rate})


async def judged(judge, answer, criteria=(FAITHFULNESS,), question="What does a ticket cost?"):
    return await judge.judge(Exchange(question=question, evidence=EVIDENCE, answer=answer), criteria)


async def test_a_plainly_true_answer_costs_nothing(llm):
    judgement = await judged(screened(llm), TRUE, DEFAULT_CRITERIA)
    assert (judgement.route, judgement.usage.calls, llm.calls) == ("screened", 0, 0)
    assert all(assessment.claims for assessment in judgement.assessments.values())


@pytest.mark.parametrize(
    ("answer", "criterion", "verdict"),
    [
        (FALSE.replace(".", " (mostly)."), FAITHFULNESS, "mostly"),
        ("博物馆九点开门，门票十二欧元 (partial)。", FAITHFULNESS, "partial"),
        (TRUE, Criterion("polite", "It is polite (minor)."), "minor"),
    ],
)
async def test_the_llm_decides_what_the_screen_doubts_or_cannot_judge(llm, answer, criterion, verdict):
    judgement = await judged(screened(llm), answer, [criterion])
    assert (judgement.route, judgement.usage.calls) == ("escalated", 1)
    assert [claim.verdict for claim in judgement.assessments[criterion.name].claims] == [verdict]


async def test_the_llm_decides_whether_a_fact_needed_a_tool(llm):
    exchange = Exchange(answer="The parcel is in Leeds.", tools_offered=True)
    judgement = await screened(llm).judge(exchange, [FAITHFULNESS])
    assert (judgement.route, judgement.assessments["faithfulness"].tally.none) == ("escalated", 1)


async def test_the_audit_shows_what_the_screen_misses(llm):
    judge = screened(llm, audit_rate=1)
    assert (await judged(judge, TRUE)).route == "audit_agreed"
    llm.play(next=[{"content": '{"claims": [{"s": 1, "faithfulness": "none"}]}'}])
    missed = await judged(judge, TRUE)
    assert (missed.route, missed.assessments["faithfulness"].tally.none) == ("audit_missed", 1)


async def test_the_audit_takes_its_share_and_the_same_answers_again(llm):
    async def routes():
        judge = screened(llm, audit_rate=0.25)
        return [(await judged(judge, TRUE, question=f"Price for guest {number}?")).route for number in range(40)]

    first = await routes()
    assert 4 <= first.count("audit_agreed") <= 16 and "escalated" not in first
    assert await routes() == first


async def test_in_an_outage_good_answers_wait_with_the_bad(llm):
    judge = screened(llm)
    llm.play(always=401)
    for answer in (FALSE, TRUE):
        with pytest.raises(JudgeUnavailable):
            await judged(judge, answer)
    llm.play()
    assert [(await judged(judge, TRUE)).route for _ in range(2)] == ["audit_agreed", "screened"]
