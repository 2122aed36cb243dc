"""Agent frameworks, in forms that the captures do not show."""

import json

import pytest

from tests.traces.builders import (
    ANSWER,
    FACT,
    OTHER_FACT,
    QUESTION,
    chat,
    exchange_of,
    pairs,
    root,
    sample_of,
    says,
    span,
)

HOURS = 'Tool hours({"day":"Monday"}) returned:\n' + FACT
TASK = says("user", f"New task:\n{QUESTION}")


def seen(exchange):
    return exchange.question, exchange.answer, exchange.evidence, exchange.evidence_lost


def events(*named):
    return [{"name": name, "attributes": pairs(attributes)} for name, attributes in named]


def test_strands_gives_a_call_its_agents_prompt_and_never_judges_a_tools_words():
    def strands(operation, *named, attributes=None, **options):
        own = {"gen_ai.operation.name": operation, "gen_ai.system": "strands-agents"}
        return span(own | (attributes or {}), events=events(*named), **options)

    asked = ("gen_ai.user.message", {"content": json.dumps([{"text": QUESTION}])})
    agent = strands("invoke_agent", asked, attributes={"system_prompt": FACT}, id=1, parent=None, at=0, lasts=9)
    call = strands("chat", asked, ("gen_ai.choice", {"message": json.dumps([{"text": ANSWER}])}))
    later = strands("execute_tool", ("gen_ai.choice", {"message": '[{"text": "The note was saved for later."}]'}), at=3)
    assert seen(exchange_of(agent, call, later)) == (QUESTION, ANSWER, (FACT,), False)


def code_tool(name, output, at):
    return span({"openinference.span.kind": "TOOL", "tool.name": name, "output.value": output}, at=at, lasts=0.1)


def test_an_answer_that_code_worked_out_comes_from_the_tool_that_took_it():
    code = chat([TASK], 'I will look.\n<code>\nfound = hours()\nfinal_answer(f"It opens at {found}")', system="")
    tools = code_tool("hours", FACT, 2), code_tool("final_answer", ANSWER, 3)
    assert seen(exchange_of(root(), code, *tools)) == (QUESTION, ANSWER, (f"Tool hours() returned:\n{FACT}",), False)
    assert sample_of(root(), code).skip == "answer_lost"


def test_a_step_of_code_is_a_tool_request_and_code_for_a_user_is_an_answer():
    code = "Try this:\n```python\nprint(hours())\n```"
    assert sample_of(chat([TASK], code, parent=None)).skip == "tool_request"
    assert exchange_of(chat(answer=code, parent=None)).answer == code


STEP = 'Thought: I need the hours.\nAction: hours\nAction Input: {"day": "Monday"}'
CALLING = "Calling tools:\n" + str([{"id": "1", "function": {"name": "hours", "arguments": {"day": "Monday"}}}])
RELAYED = (
    "For context:",
    '[desk] called tool `hours` with parameters: {"day":"Monday"}',
    f"[desk] `hours` tool returned result:\n<<<BEGIN_QUOTED_AGENT_CONTENT>>>\n{FACT}\n<<<END_QUOTED_AGENT_CONTENT>>>",
)


@pytest.mark.parametrize(
    "steps",
    [
        [says("assistant", STEP), says("user", f"Observation: {FACT}")],
        [says("assistant", f"{STEP}\nObservation: {FACT}")],
        [says("tool-call", CALLING), says("tool-response", f"Observation:\n{FACT}")],
        [says("assistant", f"Let me see.\n{CALLING}"), says("user", f"Observation:\n{FACT}")],
        [says("user", *RELAYED)],
    ],
)
def test_a_tools_result_in_a_message_is_evidence_and_not_the_question(steps):
    call = chat([says("user", QUESTION), *steps], f"Thought: I can answer.\nAnswer: {ANSWER}", system="", parent=None)
    assert seen(exchange_of(call)) == (QUESTION, ANSWER, (HOURS,), False)


def test_a_user_may_write_observation():
    question = "Observation: the gate was shut. Why?"
    prompt = [says("user", QUESTION), says("assistant", ANSWER), says("user", question)]
    assert exchange_of(chat(prompt, parent=None)).question == question


def test_a_call_with_no_recorded_result_is_lost_evidence():
    prompt = [says("user", QUESTION), says("assistant", {"type": "tool_call", "id": "a", "name": "hours"})]
    assert seen(exchange_of(chat(prompt, system="", parent=None))) == (QUESTION, ANSWER, None, True)


def test_dspys_chat_format():
    system = (
        "Your input fields are:\n1. `context` (str): 3 passages\nIn adhering to this structure, your objective is: "
    )
    question = (
        f"[[ ## context ## ]]\n{json.dumps([FACT])}\n\n[[ ## question ## ]]\n{QUESTION}\n\n"
        "Respond with the corresponding output fields, starting with the field `[[ ## reasoning ## ]]`."
    )
    reply = f"[[ ## reasoning ## ]]\nMaybe 8, or rather 7 as the text says.\n\n[[ ## verdict ## ]]\n{ANSWER}\n\n"
    call = chat(question, reply + "[[ ## completed ## ]]", system, parent=None)
    assert seen(exchange_of(call)) == (QUESTION, ANSWER, (FACT,), False)


FAQ = f"{FACT}\n\nQuestion: What is the price?\n{OTHER_FACT}"
RULE = "-" * 21


@pytest.mark.parametrize("question", [QUESTION, "pool opening hours"])
@pytest.mark.parametrize(
    ("layout", "documents"),
    [
        ("{}\n\nAnswer using the following information:\n{}", FAQ),
        (f"{{}}\n\nContext information is below, surrounded by {RULE}\n\n{RULE}\n{{}}\n{RULE}\n\nReply now.", FAQ),
        ("{}\n\n\nUse the following information to complete your task:\n\n{}", f"- [0]: {FACT}"),
        ("{}\n\nUse these search results in your reply:\n{}", FACT),
    ],
)
def test_the_question_may_come_before_the_documents(layout, documents, question):
    exchange = exchange_of(chat(layout.format(question, documents), system="", parent=None))
    assert (exchange.question, exchange.evidence) == (question, (documents,))


def test_spring_ais_template_with_no_documents_is_an_empty_retrieval():
    prompt = f"{QUESTION}\n\nContext information is below, surrounded by {RULE}\n\n{RULE}\n\n{RULE}\n\nReply now."
    sample = sample_of(chat(prompt, system="", parent=None))
    assert (sample.exchange.question, sample.retrieval_empty) == (QUESTION, True)


def test_a_haystack_pipeline():
    def component(kind, given, returned, at):
        names = [f"haystack.component.{name}" for name in ("type", "input", "output")]
        return span(dict(zip(names, (kind, given, returned), strict=True)), name="haystack.component.run", at=at)

    found = {"documents": [{"id": "1", "content": FACT, "blob": None, "score": 0.5}]}
    reply = {"replies": [ANSWER], "meta": [{"model": "small-1"}]}
    sample = sample_of(
        root({"haystack.pipeline.input_data": {"builder": {"question": QUESTION}}}, name="haystack.pipeline.run"),
        component("QdrantEmbeddingRetriever", {"query_embedding": [0.1]}, found, 1),
        component("OpenAIGenerator", {"prompt": f"{FACT}\n{QUESTION}"}, reply, 2),
    )
    assert (*seen(sample.exchange), sample.model) == (QUESTION, ANSWER, (FACT,), False, "small-1")


def test_genkits_tools_and_documents():
    messages = [
        {"role": "user", "content": [{"text": QUESTION}]},
        {"role": "model", "content": [{"toolRequest": {"name": "hours", "ref": "0", "input": {"day": "Monday"}}}]},
        {"role": "tool", "content": [{"toolResponse": {"name": "hours", "ref": "0", "output": FACT}}]},
    ]
    attributes = {
        "genkit:type": "action",
        "genkit:metadata:subtype": "model",
        "genkit:input": {"messages": messages, "docs": [{"content": [{"text": OTHER_FACT}]}]},
        "genkit:output": {"message": {"role": "model", "content": [{"reasoning": "Maybe 8?"}, {"text": ANSWER}]}},
    }
    assert seen(exchange_of(span(attributes, parent=None))) == (QUESTION, ANSWER, (OTHER_FACT, HOURS), False)


@pytest.mark.parametrize("prefix", ["gen_ai", "gen_ai.content"])
def test_quarkus_joins_all_messages_into_one_text(prefix):
    prompt = f"You are the pool's assistant.\n{QUESTION}\n\nAnswer using the following information:\n{FACT}"
    texts = {f"{prefix}.prompt": prompt, f"{prefix}.completion": {"answer": ANSWER}}
    call = span({"gen_ai.request.model": "m"} | texts, name="completion m", parent=None)
    assert seen(exchange_of(call)) == (QUESTION, ANSWER, (FACT,), False)


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("completion m", {"gen_ai.request.model": "m"}),
        ("call_llm", {"gcp.vertex.agent.llm_request": "{}", "gcp.vertex.agent.llm_response": "{}"}),
        ("haystack.component.run", {"haystack.component.type": "OpenAIChatGenerator"}),
        ("Completions", {"mlflow.spanType": '"CHAT_MODEL"'}),
    ],
)
def test_a_call_traced_without_its_text_is_counted(name, attributes):
    assert sample_of(span(attributes, name=name, parent=None)).skip == "no_content"
