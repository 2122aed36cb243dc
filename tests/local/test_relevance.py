import pytest

from tcva.criteria import RELEVANCE
from tcva.exchange import Turn

HISTORY = (Turn("user", "How much is the monthly gym membership?"), Turn("assistant", "It costs $39 a month."))


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Where is my order?", "It has shipped with Nordpost. It should arrive on Thursday.", [True, True]),
        ("my wifi keeps dropping", "Restart the router. If that fails, update the firmware.", [True, True]),
        ("How much is a day pass?", "6 euros.", [True]),
        ("Who teaches yoga?", "Maria Lund.", [True]),
        ("How much is a day pass?", "A day pass costs 6 euros. Penguins live in Antarctica.", [True, False]),
        ("Where can I park?", "Refunds go to the original payment method.", [False]),
        ("And for students?", "They pay 15% less than other members.", [True]),
        ("yes please", "The annual membership is $390.", [True]),
        ("And for students?", "Penguins live in Antarctica.", [False]),
        ("Which yoga mats do you recommend for beginners?", "It costs $39 a month.", [False]),
    ],
)
async def test_each_statement_is_on_or_off_the_question(assess, question, answer, expected):
    assessment = await assess(answer, criterion=RELEVANCE, question=question, history=HISTORY)
    assert [claim.verdict not in ("minor", "none") for claim in assessment.claims] == expected


@pytest.mark.parametrize(
    ("question", "answer", "reason"),
    [
        ("Is there a sauna?", "Sorry, I don't know.", "refusal"),
        ("Hello!", "The pool opens at 7 am.", "no_question"),
        ("Wann öffnet das Schwimmbad?", "The pool opens at 7 am.", "unsupported_language"),
    ],
)
async def test_unscored(assess, question, answer, reason):
    assert (await assess(answer, criterion=RELEVANCE, question=question)).unscored == reason
