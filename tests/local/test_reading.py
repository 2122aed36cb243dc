import json

import pytest
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st

from tcva.criteria import DEFAULT_CRITERIA
from tcva.exchange import Exchange
from tcva.judges.local.judge import load_grader
from tcva.judges.local.runtime.models import CHECKER
from tcva.judges.local.text.passages import read_passages
from tcva.judges.local.text.statements import read_statements
from tcva.judges.local.text.words import Wording, plain


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Rice needs water (Passage 2).", ["Rice needs water."]),
        ("Rice needs water [doc1][doc3].", ["Rice needs water."]),
        ("Rice needs water (Source: Cooking guide, p. 12).", ["Rice needs water."]),
        ("Rice needs water.\n\nSources: rice.pdf", ["Rice needs water."]),
        ("The office of the dean is in Bldg. 4.", ["The office of the dean is in Bldg. 4."]),
        ("# Fees\n**Adults**\nEntry to the pool is *free* today.", ["Entry to the pool is free today."]),
        (
            "Not included:\n- Towels\n\nLockers are free for all members.",
            ["Not included: Towels", "Lockers are free for all members."],
        ),
        ("Run the installer in a shell.\n```sh\nmake all\n```", ["Run the installer in a shell."]),
        ('```json\n{"seatNumber": 4}\n```', ["seat number is 4."]),
        ("Kind regards,\nMia\nThe Northgate support team\n", ["Kind regards,"]),
        ("Thanks,\nYour delivery is free", ["Thanks,", "Your delivery is free"]),
        ("Keep it < 180 and above -20.", ["Keep it less than 180 and above minus 20."]),
    ],
)
def test_what_is_left_to_check(answer, expected):
    assert [f"{each.lead_in} {each.wording.text}".strip() for each in read_statements(answer, "")] == expected


@pytest.mark.parametrize("answer", ["Lisbon", "$25", "Yes", "No, it opens much later than that in the winter."])
def test_a_short_answer_is_read_with_its_question(answer):
    (statement,) = read_statements(answer, "Hello there. What about the shop? Thanks!")
    assert statement.lead_in == "What about the shop?"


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
        ("{'user': {'name': 'Zo\\u00eb', 'tags': ['a1', 'b2']}}", ["Tags: name is Zoë, a1, b2.", "User: name is Zoë."]),
        (
            '{"acct_bal": 5, "due_dt": "2027-03", "paid": false, "is_3d": false}',
            ["account balance is 5, due date is March 2027, not paid, not 3d."],
        ),
        ('{"id": "A1", "scan": {"city": "Oslo"}}', ["Scan: id is A1, city is Oslo.", "id is A1."]),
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
    for assessment in load_grader(CHECKER).assess(exchange, DEFAULT_CRITERIA).values():
        assert bool(assessment.claims) != bool(assessment.unscored)
        for claim in assessment.claims:
            assert 0 <= claim.span.start < claim.span.end <= len(answer)
            assert claim.evidence is None or 0 <= claim.evidence.start < claim.evidence.end <= len(evidence)
