"""Whatever a model replies, the reader gives the verdicts that are there, or says that it cannot."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tcva import Exchange, Verdict
from tcva.criteria import DEFAULT_CRITERIA, FAITHFULNESS
from tcva.judges.llm import prompt
from tcva.judges.llm.completion import read_completion
from tcva.judges.llm.lines import answer_lines, evidence_lines
from tcva.judges.llm.reply import BadReply, read_reply

EXCHANGE = Exchange(evidence=("It is red.", "[]"), answer="It is red and big. It flies.")
REQUEST = prompt.Request((FAITHFULNESS,), "", answer_lines(EXCHANGE.answer), evidence_lines(EXCHANGE.evidence))
BOTH = replace(REQUEST, criteria=DEFAULT_CRITERIA)
ROWS = ["S1 E1 fully fully", "S2 (it's not said: [a, ], {b, }) minor mostly"]
OBJECTS = [
    {"s": 1, "evidence": [1], "faithfulness": "fully", "relevance": "fully"},
    {"s": 2, "why": "It's not said: [a, ], {b, }", "faithfulness": "minor", "relevance": "mostly"},
]
DRAFT = json.dumps({"claims": ["S1 fully fully", "S2 fully fully"]})
SPELLINGS = {
    "plain": lambda rows: json.dumps({"claims": rows}),
    "indented": lambda rows: json.dumps({"Claims": rows}, indent=2),
    "bare list": json.dumps,
    "wrapped": lambda rows: json.dumps({"name": "grades", "arguments": {"result": {"claims": rows}}}),
    "wrapped in a string": lambda rows: json.dumps({"output": json.dumps({"claims": rows})}),
    "wrapped in a list": lambda rows: json.dumps([{"claims": rows}]),
    "under another name": lambda rows: json.dumps({"verdicts": rows}),
    "trailing commas": lambda rows: f'{{"claims": {json.dumps(rows)[:-1]},],}}',
    "single quotes": lambda rows: repr({"claims": rows}),
    "bare keys": lambda rows: f"{{claims: {json.dumps(rows)}}}",
    "a comment": lambda rows: f'{{\n // my grades\n "claims": {json.dumps(rows)}\n}}',
    "fenced": lambda rows: f"Here you are:\n```json\n{json.dumps(rows, indent=1)}\n```",
}
PLACES = {
    "content": lambda text: {"content": text},
    "after reasoning": lambda text: {"content": text, "reasoning_content": DRAFT},
    "after a tag": lambda text: {"content": f"{DRAFT}</think>{text}"},
    "reasoning": lambda text: {"content": None, "reasoning": f"Perhaps {DRAFT}. No:\n{text}"},
    "tool call": lambda text: {"content": "Calling it.", "tool_calls": [{"function": {"arguments": text}}]},
    "parts": lambda text: {
        "content": [{"type": "thinking", "text": DRAFT}, *({"type": "text", "text": t} for t in (text[:9], text[9:]))]
    },
}
scalars = st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | st.text("It is red big²\ud83d")
anything = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.text(max_size=1), scalars, max_size=1)


def read(message, request=BOTH, finish="stop"):
    """The faithfulness claims in a message, or in a message's content."""
    choice = {"finish_reason": finish, "message": message if isinstance(message, dict) else {"content": message}}
    return read_reply(read_completion({"choices": [choice]}), request, EXCHANGE).claims["faithfulness"]


def rows(number):
    fields = dict.fromkeys(("quote", "evidence", "why"), anything)
    verdict = st.sampled_from([*Verdict, *Verdict, None, "", ["none"]])
    row = st.fixed_dictionaries({"s": st.just(number), "faithfulness": verdict}, optional=fields)
    return st.lists(row, min_size=1, max_size=2)


@settings(max_examples=300)
@given(rows(1), rows(2))
def test_claims_have_the_given_verdicts_and_lie_in_their_sentences(first, second):
    given_rows = first + second
    try:
        claims = read(json.dumps({"claims": given_rows}), REQUEST)
    except BadReply:
        assert len(given_rows) > 2 or not all(row["faithfulness"] in list(Verdict) for row in given_rows)
        return
    for row, claim in zip(given_rows, claims, strict=True):
        sentence = REQUEST.sentences[row["s"] - 1].span
        assert claim.verdict == row["faithfulness"]
        assert sentence.start <= claim.span.start < claim.span.end <= sentence.end
        assert claim.evidence is None or claim.evidence.text(EXCHANGE) in EXCHANGE.evidence
        assert (claim.reason or "").encode().decode() == (claim.reason or "")


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("given_rows", [ROWS, OBJECTS], ids=["strings", "objects"])
def test_a_whole_reply_is_read_wherever_it_is_and_no_part_of_it_is(spelling, given_rows):
    text = SPELLINGS[spelling](given_rows)
    for name, place in PLACES.items():
        assert [claim.verdict for claim in read(place(text))] == ["fully", "minor"], name
    for end in range(len(text.rstrip("`\n"))):
        for finish in ("stop", "length"):
            with pytest.raises(BadReply):
                read(text[:end], finish=finish)


@pytest.mark.parametrize(
    ("row", "verdict", "reason"),
    [
        ("S2: E1, E2 | faithfulness: None | relevance: fully.", "none", None),
        ("S2 [E1-E2] partially supported, mostly relevant", "partial", None),
        ("S2 (fully made up (all of it)) minor fully", "minor", "fully made up (all of it)"),
        ("S2 (not said) minor (off topic) skip", "minor", "not said; off topic"),
        ("S2 <It flies> (2 > 1) none fully", "none", "2 > 1"),
    ],
)
def test_a_row_may_be_untidy(row, verdict, reason):
    claim = read(json.dumps([ROWS[0], row]))[1]
    assert (claim.verdict, claim.reason) == (verdict, reason)


@pytest.mark.parametrize(
    "row", ["S2", "S2 E1 fully", "S2 not fully fully", "S2 (minor fully)", "S2 none minor fully", "S2 (why minor fully"]
)
def test_a_row_without_its_verdicts_is_refused(row):
    with pytest.raises(BadReply):
        read(json.dumps([ROWS[0], row]))


@pytest.mark.parametrize("reasoning", [f"Perhaps {DRAFT}. But wait, nothing says that it flies, so", f"<think>{DRAFT}"])
def test_a_draft_in_the_reasoning_is_no_verdict(reasoning):
    with pytest.raises(BadReply):
        read({"content": "", "reasoning_content": reasoning})


def test_rows_may_be_keyed_by_their_labels():
    keyed = dict(row.split(" ", 1) for row in ROWS)
    for reply in (keyed, {"claims": keyed}):
        assert [claim.verdict for claim in read(json.dumps(reply))] == ["fully", "minor"]


def test_the_last_of_several_loose_rows_is_not_taken_for_the_reply():
    loose = [{"s": 1, "quote": "big", "faithfulness": "minor"}, {"s": 1, "quote": "red", "faithfulness": "fully"}]
    request = replace(REQUEST, sentences=REQUEST.sentences[:1])
    with pytest.raises(BadReply):
        read("\n".join(map(json.dumps, loose)), request)


def test_every_cited_line_is_kept():
    claim = read(json.dumps(["S1 E2 E1 E2 E7 (it is small) none fully", ROWS[1]]))[0]
    assert [span.text(EXCHANGE) for span in claim.cited] == ["[]", "It is red."]
