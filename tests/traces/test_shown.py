"""Text that the user never saw, and values that were recorded as text."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.traces.reprs import from_repr
from tests.traces.builders import ANSWER, FACT, OTHER_FACT, QUESTION, chat, exchange_of, row_sample


def both(written):
    return exchange_of(chat(answer=written, parent=None)).answer, row_sample({"answer": written}).exchange.answer


@pytest.mark.parametrize(
    "written",
    [
        f"<think>Maybe 8?</think>\n<think>No.</think>{ANSWER}",
        f"Maybe 8?\n</think>\n\n{ANSWER}",
        f"maybe 8</think>{ANSWER}",
        f"Maybe 8. </think> {ANSWER}",
        f"[THINK]Maybe 8?[/THINK]{ANSWER}",
        f"◁think▷Maybe 8?◁/think▷{ANSWER}",
        f"<|channel|>analysis<|message|>8?<|end|><|start|>assistant<|channel|>final<|message|>{ANSWER}<|return|>",
        f"<thinking>Maybe 8?</thinking>\n<answer>\n{ANSWER}\n</answer>",
        f"<think>8?</think>```json\n{json.dumps({'answer': ANSWER, 'sources': [1]})}\n```",
    ],
)
def test_traces_and_plain_exchanges_drop_the_same_text(written):
    assert both(written) == (ANSWER, ANSWER)


@pytest.mark.parametrize(
    "written",
    [
        "Strip everything up to the </think> tag, and keep the rest.",
        "The model ends its reasoning with `</think>`. Split there.",
        "It looks like this:\n```\n<think>\nsteps\n</think>\nanswer\n```",
        "Wrap it in <answer>42</answer> and send it.",
    ],
)
def test_an_answer_may_speak_of_such_tags(written):
    assert both(written) == (written, written)


def test_nothing_but_thoughts_is_no_answer():
    assert row_sample({"answer": "<think>Maybe 8, or"}).skip == "no_answer"


def test_a_chains_output_holds_the_answer_and_its_documents():
    output = {"result": ANSWER, "source_documents": [{"page_content": FACT}]}
    exchange = row_sample({"input": {"query": QUESTION}, "output": output}).exchange
    assert (exchange.question, exchange.answer, exchange.evidence) == (QUESTION, ANSWER, (FACT,))


@pytest.mark.parametrize(
    "context",
    [
        str([FACT, OTHER_FACT]),
        f"[{FACT!r},\xa0{OTHER_FACT!r}]",
        [json.dumps([FACT, OTHER_FACT])],
        str(np.array([FACT, OTHER_FACT])),
        repr(np.array([FACT, OTHER_FACT], dtype=object)),
        f"[np.str_({FACT!r}), np.str_({OTHER_FACT!r})]",
        f"[Document(id='1', metadata={{'at': datetime.date(2027, 1, 2)}}, page_content={FACT!r}), {OTHER_FACT!r}]",
        f"[({{'text': {FACT!r}}}, 0.5), ({{'text': {OTHER_FACT!r}}}, 0.4)]",
        f"[{{'text': {FACT!r}}}\n {{'text': {OTHER_FACT!r}}}]",
        f"[NodeWithScore(node=TextNode(id_='1', text={FACT!r}, kind=<Kind.TEXT: '1'>), score=1), {OTHER_FACT!r}]",
        [f"page_content='{FACT}' metadata={{'page': 1}}", f"Document(page_content={OTHER_FACT!r})"],
    ],
)
def test_a_list_held_as_text_gives_its_passages(context):
    exchange = row_sample({"answer": ANSWER, "context": context}).exchange
    assert (exchange.evidence, exchange.evidence_lost) == ((FACT, OTHER_FACT), False)


@pytest.mark.parametrize("context", ["[1] The pool opens at 7.", "[1, 2]", "['Tis the season] to swim.", '{"a": 1}'])
def test_other_text_in_brackets_stays_text(context):
    assert row_sample({"answer": ANSWER, "context": context}).exchange.evidence == (context,)


def test_a_document_that_was_printed_short_is_lost():
    context = "[Document(id=31ab, content: 'The Harbour Pool opens at...', score: 1.7)]"
    assert row_sample({"answer": ANSWER, "context": context}).exchange.evidence_lost


@pytest.mark.parametrize(("tool", "lost"), [({}, True), ({"output": None}, True), ({"output": ""}, False)])
def test_a_tool_with_no_recorded_output_is_lost_evidence(tool, lost):
    exchange = row_sample({"answer": ANSWER, "tools_called": [{"name": "hours"} | tool]}).exchange
    assert (exchange.evidence_lost, exchange.evidence is None, exchange.tools_offered) == (lost, lost, True)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text(st.sampled_from("ab '\"\\\n<>[]{}(),:é")), min_size=1, max_size=4))
def test_any_texts_survive_pythons_and_numpys_repr(texts):
    assert from_repr(str(texts)) == from_repr(str(np.array(texts, dtype=object))) == texts
