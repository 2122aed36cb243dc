import json

import pytest
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st

from tcva.criteria import DEFAULT_CRITERIA
from tcva.exchange import Exchange
from tcva.judges.local.facts import read_passages
from tcva.judges.local.judge import load_grader
from tcva.judges.local.models import ENTAILMENT
from tcva.judges.local.statements import read_statements
from tcva.judges.local.words import Wording, plain
from tests.local import cases


def stated(answer):
    found = read_statements(answer, "", load_grader(ENTAILMENT).embedding)
    return [statement.wording.text for statement in found] if isinstance(found, list) else found


@pytest.mark.parametrize("answer", cases.REFUSALS)
def test_refusals(answer):
    assert stated(answer) == "refusal"


@pytest.mark.parametrize("answer", cases.SMALL_TALK)
def test_small_talk(answer):
    assert stated(answer) == "no_claims"


@pytest.mark.parametrize("answer", cases.STATEMENTS)
def test_statements_that_look_like_talk(answer):
    assert isinstance(stated(answer), list)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Thanks for asking, Sam, the pool is heated!", ["The pool is heated!"]),
        ("I don't know about towels, but lockers are free.", ["Lockers are free."]),
        ("Based on the provided passages, rice needs water (Passage 2).", ["Rice needs water."]),
        ("Farage, who is campaigning, declined.", ["Farage, who is campaigning, declined."]),
        ("Sick leave: you keep your pay.", ["Sick leave: you keep your pay."]),
        ("If you move to a smaller plan, nothing changes.", ["If you move to a smaller plan, nothing changes."]),
        ("Lockers are free, but as for towels, I don't know.", ["Lockers are free"]),
        ("If it happens again, please call 555-0100.", ["Call 555-0100."]),
        ("# Fees\n**Adults**\nEntry is *free*.", ["Entry is free."]),
        ("Not included:\n- Towels\n\nLockers are free.", ["Not included: Towels", "Lockers are free."]),
        ("Run the installer.\n```sh\nmake all\n```", ["Run the installer."]),
        ('```json\n{"seatNumber": 4}\n```', ["Seat number is 4."]),
    ],
)
def test_what_is_left_to_check(answer, expected):
    assert [text.lower() for text in stated(answer)] == [text.lower() for text in expected]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("$1,200.50", "1200.5 USD"),
        ("twenty-five percent", "25%"),
        ("17:00", "5:00 PM"),
        ("2027-03-04", "Mar 4th, 2027"),
        ("**cafés**", "cafe"),
    ],
)
def test_spellings_of_one_thing_match(one, other):
    assert Wording(plain(one)).content.keys() == Wording(plain(other)).content.keys()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'Found: {"inStock": false, "eta": null} Done.',
            ["Found:", "not in stock, expected arrival is unknown.", "Done."],
        ),
        ("{'user': {'name': 'Zo\\u00eb', 'tags': ['a1', 'b2']}}", ["Tags: a1, b2.", "User: name is Zoë."]),
        (
            '{"acct_bal": 5, "due_dt": "2027-03", "paid": false, "is_3d": false}',
            ["account balance is 5, due date is March 2027, not paid, not 3d."],
        ),
        ('[{"id": 1, "note": "cut sho', ["id is 1.", '"cut sho']),
    ],
)
def test_json_reads_as_facts(text, expected):
    assert [passage.text for passage in read_passages(text)] == expected


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(min_size=1), inner),
)
TEXTS = st.text() | st.text("{}[]\"':,|-*#`\n .?1aIé\ud800") | st.builds(lambda value: json.dumps({"a": value}), VALUES)


@limits(max_examples=60)
@given(TEXTS, TEXTS, TEXTS)
def test_any_text_is_judged_and_spans_stay_inside_it(answer, question, evidence):
    exchange = Exchange(answer=answer, question=question, evidence=(evidence,), tools_offered=True)
    for assessment in load_grader(ENTAILMENT).assess(exchange, DEFAULT_CRITERIA).values():
        assert bool(assessment.claims) != bool(assessment.unscored)
        for claim in assessment.claims:
            assert 0 <= claim.span.start < claim.span.end <= len(answer)
            assert claim.evidence is None or 0 <= claim.evidence.start < claim.evidence.end <= len(evidence)
