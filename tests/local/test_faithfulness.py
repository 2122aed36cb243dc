import json
from pathlib import Path

import pytest

from tcva.exchange import Exchange, Turn
from tests.local import cases

HARD_CASES = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/hard-cases.jsonl").read_bytes().splitlines()
]


def outcome(assessment):
    if assessment.unscored:
        return "unscored"
    return "unsupported" if assessment.tally.hallucinated() else "supported"


@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["id"])
async def test_hard_cases(assess, case):
    assessment = await assess(case["answer"], case.get("context"), question=case["question"])
    assert outcome(assessment) in case["faithfulness"]


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("How much is a monthly membership?", "$39", "supported"),
        ("How much is a monthly membership?", "$390", "unsupported"),
        ("Who teaches yoga?", "Maria Lund", "supported"),
        ("Who teaches yoga?", "Tom Reyes", "unsupported"),
        ("Are lockers free?", "Yes.", "supported"),
        ("Are padlocks supplied?", "Yes.", "unsupported"),
    ],
)
async def test_a_short_answer_is_judged_with_its_question(assess, question, answer, expected):
    assert outcome(await assess(answer, cases.GYM, question=question)) == expected


async def test_a_claim_s_verdict_does_not_depend_on_the_true_ones_around_it(assess):
    invented = "Members get free smoothies. The pool is heated. Towels can be hired. There is a climbing wall."
    alone, after = [await assess(answer, cases.GYM) for answer in (invented, f"{' '.join(cases.GYM)} {invented}")]
    assert alone.tally.minor + alone.tally.none == 4
    assert [claim.verdict for claim in after.claims[-4:]] == [claim.verdict for claim in alone.claims]


@pytest.mark.parametrize(
    "wrong", ["Padlocks are supplied.", "A monthly membership costs $390.", "Members get smoothies."]
)
async def test_true_sentences_do_not_hide_a_false_one(assess, wrong):
    assessment = await assess(f"{cases.GYM[1]} {wrong} {cases.SHOP[0]}", cases.GYM + cases.SHOP)
    faulted = [claim for claim in assessment.claims if claim.verdict in ("minor", "none")]
    assert [claim.span.start for claim in faulted] == [len(cases.GYM[1]) + 1]


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("an annual one costs $390", "an annual one costs $39"),
        ("Guests under 16 must be accompanied", "Guests under 16 need not be accompanied"),
        ("Maria Lund teaches yoga on Tuesdays, and Tom Reyes", "Tom Reyes teaches yoga on Tuesdays, and Maria Lund"),
        ("Refunds go to the original payment method", "Refunds do not go to the original payment method"),
    ],
)
async def test_one_altered_fact_in_a_long_answer_is_found(assess, true, false):
    evidence = cases.GYM + cases.SHOP
    answer = " ".join(evidence).replace(true, false)
    faulted = [claim.span for claim in (await assess(answer, evidence)).claims if claim.verdict in ("minor", "none")]
    assert [false in answer[span.start : span.end] for span in faulted] == [True]


@pytest.mark.parametrize(
    ("evidence", "answer", "expected"),
    [
        ("The link expires after one hour.", "The link doesn't expire after one hour.", "unsupported"),
        ("Points will not carry over to next year.", "Points will carry over to next year.", "unsupported"),
        ("Permits cannot be moved to another date.", "Permits can't be moved to another date.", "supported"),
        ("Things never to do:\n- Use bleach on the seals.", "Do not use bleach on the seals.", "supported"),
    ],
)
async def test_a_not_turns_a_copy_into_a_fault(assess, evidence, answer, expected):
    assert outcome(await assess(answer, [*cases.GYM, evidence])) == expected


async def test_copied_sentences_are_fully_supported(assess):
    assert (await assess(cases.GYM[0], cases.GYM)).tally.nonzero() == {"fully": 5}


async def test_a_claim_points_to_its_evidence(assess):
    evidence = (*cases.GYM, *cases.PARCELS)
    exchange = Exchange(answer="Hi! The sauna is open. P-1002 travels with UPS.", evidence=evidence)
    sauna, parcel = (await assess(exchange.answer, evidence)).claims
    assert sauna.span.text(exchange) == "The sauna is open."
    assert sauna.verdict in ("minor", "none")
    assert sauna.evidence.text(exchange) == "The sauna is closed for repairs until May."
    assert parcel.evidence.text(exchange) == '"id": "P-1002", "status": "in transit", "carrier": "UPS"'


@pytest.mark.parametrize("answer", cases.FOREIGN)
async def test_other_languages_are_unscored(assess, answer):
    assert (await assess(answer, cases.GYM)).unscored == "unsupported_language"
    assert (await assess("A monthly membership costs $39.", [answer])).unscored == "unsupported_language"


async def test_a_foreign_sentence_in_an_english_answer_is_left_out(assess):
    answer = "Lockers are free, and you can park behind the building. Die Schließfächer sind für alle kostenlos."
    assessment = await assess(answer, cases.GYM)
    assert (outcome(assessment), len(assessment.claims)) == ("supported", 1)


async def test_what_the_user_said_may_be_repeated(assess):
    answer = "Standard delivery is free on your two lamps, since 72 euros is over the 50 euro mark."
    question = "I'm ordering two lamps for our Lyon office, 72 euros in all. What does delivery cost?"
    told = await assess(answer, cases.SHOP, question=question)
    untold = await assess(answer, cases.SHOP, question="What does delivery cost?")
    assert (outcome(told), outcome(untold)) == ("supported", "unsupported")


async def test_earlier_answers_are_not_evidence(assess):
    history = (Turn("user", "Any offers?"), Turn("assistant", "Use the code SAVE200."))
    assert outcome(await assess("Use the code SAVE200.", cases.SHOP, history=history)) == "unsupported"


CANCELLED = 'Tool cancel_order({"order_id": "A-4471"}) returned:\n{"ok": true}'
REFUSED = 'Tool cancel_order({"order_id": "A-4471"}) returned:\n{"error": "already shipped"}'
TIMED_OUT = 'Tool cancelOrder({"order_id": "A-4471"}) failed:\nTimeout'
LOOKED_UP = 'Tool get_order({"order_id": "A-4471"}) returned:\n{"status": "shipped", "carrier": "Nordpost"}'
TICKET = 'Tool create_ticket({"subject": "Broken screen"}) returned:\n{"ticket_id": "T-5520", "error": null}'


@pytest.mark.parametrize(
    ("answer", "evidence", "expected"),
    [
        ("I've cancelled your order A-4471.", [CANCELLED], "supported"),
        ("Done! Your order has been canceled.", [LOOKED_UP, CANCELLED], "supported"),
        ("I went ahead and cancelled the order.", [TIMED_OUT, CANCELLED], "supported"),
        ("I have opened ticket T-5520 about the broken screen.", [TICKET], "supported"),
        ("Your order has been shipped with Nordpost.", [LOOKED_UP], "supported"),
        ("I checked your order, and it has shipped.", [LOOKED_UP], "supported"),
        ("I tried to cancel the order, but it has already shipped.", [REFUSED], "supported"),
        ("I've cancelled your order A-4471.", [REFUSED], "unsupported"),
        ("Your order has been cancelled.", [TIMED_OUT, TICKET], "unsupported"),
        ("I've cancelled your order.", [LOOKED_UP], "unsupported"),
        ("I've cancelled your order.", [TICKET], "unsupported"),
        ("I've cancelled your order.", ["You can cancel orders for customers."], "unsupported"),
        ("I've cancelled your order and issued a refund of $80.", [CANCELLED], "unsupported"),
        ("I've cancelled your order A-9000.", [CANCELLED], "unsupported"),
        ("I've booked a table for you.", None, "unsupported"),
        ("All set! Your password has been reset.", None, "unsupported"),
        ("Your appointment is confirmed for Monday.", None, "unsupported"),
        ("I sent you an email with the details.", None, "unsupported"),
        ("Lima is the capital of Peru.", None, "unscored"),
        ("I can cancel the order once you have confirmed.", None, "unscored"),
        ("Once your order has been shipped, it takes two days.", None, "unscored"),
        ("I've added comments to the code below.", None, "unscored"),
    ],
)
async def test_a_claimed_action_needs_a_successful_call(assess, answer, evidence, expected):
    assert outcome(await assess(answer, evidence, tools_offered=True)) == expected


async def test_without_evidence_only_actions_are_graded(assess):
    assessment = await assess("Lima is lovely in May. I've booked your flight.", tools_offered=True)
    assert [(claim.span.start, claim.verdict) for claim in assessment.claims] == [(23, "none")]
    assert (await assess("Lima is lovely in May.", tools_offered=True)).unscored == "no_evidence"
