"""Whatever a model replies, the reader gives the verdicts that are there, or says that it cannot."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tcva import Exchange, Verdict
from tcva.criteria import FAITHFULNESS
from tcva.judges.llm import prompt
from tcva.judges.llm.reply import BadReply, read_reply

EXCHANGE = Exchange(evidence=("It is red.", "[]"), answer="It is red and big. It flies.")
REQUEST = prompt.Request(
    (FAITHFULNESS,), "", prompt.answer_lines(EXCHANGE.answer), prompt.evidence_lines(EXCHANGE.evidence)
)
scalars = st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | st.text("It is red big²\ud83d")
anything = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.text(max_size=1), scalars, max_size=1)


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
        claims = read_reply(json.dumps({"claims": given_rows}), REQUEST, EXCHANGE).claims["faithfulness"]
    except BadReply:
        assert len(given_rows) > 2 or not all(row["faithfulness"] in list(Verdict) for row in given_rows)
        return
    for row, claim in zip(given_rows, claims, strict=True):
        sentence = REQUEST.sentences[row["s"] - 1].span
        assert claim.verdict == row["faithfulness"]
        assert sentence.start <= claim.span.start < claim.span.end <= sentence.end
        assert claim.evidence is None or claim.evidence.text(EXCHANGE) in EXCHANGE.evidence
        assert (claim.reason or "").encode().decode() == (claim.reason or "")
