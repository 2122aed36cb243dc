"""Which of a trace's model calls is judged."""

import json

import pytest

from tcva.judges.marker import JUDGE_MARKER
from tests.traces.builders import (
    ANSWER,
    FACT,
    OTHER_FACT,
    QUESTION,
    chat,
    retrieval,
    root,
    sample_of,
    samples_of,
    says,
    span,
)

TOOL_CALL = {"type": "tool_call", "id": "c1", "name": "hours", "arguments": {"day": "Monday"}}
HELPERS = {
    "rewrite": ("Rewrite the follow-up as a standalone question.", QUESTION, "When does the Harbour Pool open?"),
    "router": ("Classify the user's question: hours, prices or other.", QUESTION, "hours"),
    "json router": ("Pick one.", QUESTION, '{"route": "hours"}'),
    "guardrail": (
        "Decide whether the text is safe.",
        ANSWER,
        '{"safe": true, "why": "It only gives an opening time."}',
    ),
    "title": ("Generate a short title for this conversation.", ANSWER, "Pool opening hours"),
}


def answers(*spans, **config):
    return [sample.skip or sample.exchange.answer for sample in samples_of(*spans, **config)]


@pytest.mark.parametrize("helper", HELPERS)
@pytest.mark.parametrize("at", [0.2, 5])
def test_a_helper_call_is_not_the_answer(helper, at):
    system, question, text = HELPERS[helper]
    assert answers(root(), chat(), chat(question, text, system, at=at)) == [ANSWER]


@pytest.mark.parametrize("helper", HELPERS)
def test_a_helper_call_in_a_trace_of_its_own_is_skipped(helper):
    system, question, text = HELPERS[helper]
    assert answers(chat(question, text, system, parent=None)) == ["internal_call"]


@pytest.mark.parametrize(
    ("system", "question", "answer"),
    [
        (FACT, "Is it open at 8?", "Yes"),
        ("You help with routers. Route billing questions to sales.", QUESTION, ANSWER),
        ("", "Rewrite this question politely: where is it", "Here is a more polite way to put it: could you tell me."),
    ],
)
def test_a_real_answer_may_look_like_a_helpers(system, question, answer):
    assert answers(chat(question, answer, system, parent=None)) == [answer]


def test_a_rewrite_is_known_by_the_search_that_used_it():
    rewrite = chat(QUESTION, "Öffnungszeiten des Hafenbads", "", at=0.01, lasts=0.01)
    assert answers(root(), rewrite, retrieval(FACT, query="Öffnungszeiten des Hafenbads"), chat(system="")) == [ANSWER]


def test_a_call_named_like_a_helper_gives_way():
    check = chat("Anything wrong?", "Nothing in that reply is wrong.", "Be kind.", at=5, parent=7)
    assert answers(root(), chat(), span({"gen_ai.operation.name": "task"}, id=7, name="output_guardrail"), check) == [
        ANSWER
    ]


def test_what_the_outer_span_returned_decides():
    workflow = root({"openinference.span.kind": "CHAIN", "output.value": {"answer": ANSWER, "note": "Fine by me."}})
    assert answers(workflow, chat(), chat("Thoughts?", "That seems a fine reply to me.", "Be kind.", at=5)) == [ANSWER]


def test_a_draft_and_a_retry_give_way_to_the_last_word():
    final = "It opens at seven, every day of the week."
    assert answers(root(), chat(), chat(f"Polish this: {ANSWER}", final, at=5)) == [final]
    assert answers(root(), chat(), chat(answer=final, at=5)) == [final]
    assert answers(root(), chat(answer=[], status={"code": 2}), chat(at=5)) == [ANSWER]


def test_each_turn_of_a_conversation_in_one_trace_is_judged():
    second = [says("user", QUESTION), says("assistant", ANSWER), says("user", "And the price?")]
    spans = [chat(), retrieval(OTHER_FACT, query="price", at=4), chat(second, "It costs 6 euros a day.", at=5)]
    first, last = samples_of(root(), *spans)
    assert (first.exchange.evidence, last.exchange.evidence) == ((FACT,), (OTHER_FACT, FACT))
    assert first.key != last.key


def test_a_model_inside_a_tool_does_not_speak_to_the_user():
    tool = span({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": FACT}, id=7, at=0.1, lasts=0.5)
    inner = chat("Look up the hours", "The hours are from 7 am on.", at=0.2, lasts=0.1, parent=7)
    assert answers(root(), tool, inner, chat()) == [ANSWER]


@pytest.mark.parametrize(
    "reply",
    [
        [says("assistant", "Let me look that up.", TOOL_CALL)],
        [says("assistant", "Let me look that up."), says("assistant", TOOL_CALL)],
        "Thought: I need the hours.\nAction: hours\nAction Input: Monday",
    ],
)
def test_a_tool_request_is_no_answer(reply):
    assert answers(chat(answer=reply, parent=None)) == ["tool_request"]


@pytest.mark.parametrize(
    "reply",
    [
        [says("assistant", {"type": "reasoning", "content": "Maybe 8?"}, ANSWER)],
        f"<think>Maybe 8?</think>\n{ANSWER}",
        f"Thought: I know it now.\nFinal Answer: {ANSWER}",
        json.dumps({"reasoning": "Maybe 8?", "answer": ANSWER}),
        [says("assistant", "It opens ", "at 7 am every day", ".")],
    ],
)
def test_only_what_the_user_saw_is_the_answer(reply):
    assert answers(chat(answer=reply, parent=None)) == [ANSWER]


def test_two_libraries_around_one_call_give_one_exchange():
    inner = chat(parent=7, at=1.1, lasts=0.3, attributes={"gen_ai.response.id": "r1"})
    sample = sample_of(root(), chat(id=7), inner)
    assert (sample.exchange.answer, sample.response_id) == (ANSWER, "r1")


def test_the_sidecars_own_calls_are_skipped_but_no_user_can_opt_out():
    assert answers(chat(system=f"{JUDGE_MARKER} Grade.", parent=None)) == ["own_judge"]
    assert answers(chat(f"{JUDGE_MARKER} Hi", system="", parent=None)) == [ANSWER]


def test_config_filters_by_attributes_of_the_call_or_above_it():
    spans = [root({"app.flow": "support"}), chat(name="answer"), chat("Hm?", "A later remark of some length.", at=5)]
    assert answers(*spans, traces={"only": {"span.name": "ans*"}}) == [ANSWER]
    assert answers(*spans, traces={"ignore": {"span.name": "span"}}) == ["filtered"]
    assert answers(*spans, traces={"ignore": {"app.flow": ["sales", "support"]}}) == ["filtered"]
    assert answers(chat(QUESTION, '{"route": "a"}', parent=None), traces={"only": {"service.name": "pool"}}) == [
        '{"route": "a"}'
    ]
