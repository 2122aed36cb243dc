"""How the answer and the evidence are cut into the lines that the judge cites."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tcva import Exchange
from tcva.criteria import FAITHFULNESS
from tcva.judges.llm.lines import answer_lines, evidence_lines
from tcva.judges.llm.prompt import Request

ORDERS = [{"id": f"A{n}", "status": "Sent. Due soon.", "total": n + 0.5, "items": ["pen", "ink"]} for n in range(9)]
values = st.recursive(
    st.none() | st.integers() | st.text("ab. ,{}[]:\"'\\", max_size=200),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("xy", min_size=1), inner),
)


def test_each_record_of_a_tool_result_is_a_line_with_its_path():
    for spell in (json.dumps, repr):
        lines = evidence_lines([f"Tool orders() returned: {spell({'customer': {'orders': ORDERS}})}"])
        for order in ORDERS:
            [line] = [line.text for line in lines if order["id"] in line.text]
            assert spell(order) in line and len(line) < 120
            assert line.startswith("(customer.orders) ") or order is ORDERS[0]


@settings(max_examples=100, derandomize=True)
@given(values, st.sampled_from([None, 2]), st.integers(1, 2000))
def test_no_word_of_json_is_lost_or_repeated_even_where_it_is_cut_off(value, indent, end):
    text = json.dumps({"data": value}, indent=indent)[:end]
    cited = "".join(text[line.span.start : line.span.end] for line in evidence_lines([text]))
    assert list(filter(str.isalnum, cited)) == list(filter(str.isalnum, text))


def test_passages_have_the_numbers_by_which_answers_cite_them():
    exchange = Exchange(evidence=("It is red.", "", "It flies."), answer="It flies. (Passage 3) It is red. [1]")
    request = Request((FAITHFULNESS,), "", answer_lines(exchange.answer), evidence_lines(exchange.evidence))
    assert "P3\nE3 It flies.\n" in request.user()
    assert request.user().endswith("S1 It flies. (Passage 3)\nS2 It is red. [1]")
