"""The LLM judge when its provider misbehaves."""

import asyncio
import logging
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from tcva import Exchange
from tcva.criteria import FAITHFULNESS
from tcva.judges import JudgeError, JudgeFailed, JudgeSettings, JudgeUnavailable, make_judge
from tcva.judges.llm import client, options
from tcva.judges.llm.pacing import FIRST_LIMIT, Pacer
from tests.support.scripted_llm import ScriptedLLM

PRIVATE = Exchange(evidence=("Zanzibar is private.",), answer="Zanzibar is private.")


@pytest.fixture(params=["direct", "through LiteLLM"])
def llm(request, monkeypatch):
    """A param that only LiteLLM understands takes the other route, which has errors of its own."""
    monkeypatch.setattr(client, "FIRST_BACKOFF", 0.01)
    with ScriptedLLM() as server:
        server.judge["params"] = {} if request.param == "direct" else {"top_p": 1}
        yield server


def error(status, message, **fields):
    return {"status": status, "body": {"error": {"message": message, **fields}}}


def completion(content, **fields):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}
    return {"body": {"id": "1", "object": "chat.completion", "model": "scripted", "choices": [choice], **fields}}


NO_QUOTA = error(429, "You exceeded your current quota.", type="insufficient_quota", code="insufficient_quota")


async def verdict(judge):
    return (await judge.judge(PRIVATE, [FAITHFULNESS])).assessments["faithfulness"].claims[0].verdict


@pytest.mark.parametrize("fault", [429, 500, 503, "drop", "hang"])
async def test_a_passing_fault_is_retried(llm, fault):
    judge = make_judge(llm.judge | {"timeout": 2})
    await verdict(judge)
    llm.play(next=[fault])
    assert await verdict(judge) == "fully"


@pytest.mark.parametrize(
    ("script", "kind", "reason", "calls"),
    [
        ({"always": 429}, JudgeUnavailable, "rate_limited", 3),
        ({"always": 500}, JudgeUnavailable, "provider_error", 3),
        ({"key": "another"}, JudgeUnavailable, "unauthorized", 1),
        ({"always": 404}, JudgeUnavailable, "unknown_model", 1),
        ({"always": 400}, JudgeUnavailable, "rejected", 4),
        ({"always": NO_QUOTA}, JudgeUnavailable, "rejected", 1),
        ({"always": 402}, JudgeUnavailable, "rejected", 1),
        ({"always": 403}, JudgeUnavailable, "rejected", 2),
        ({"refuses": "Zanzibar"}, JudgeFailed, "judge_refused", 3),
        ({"always": "filtered"}, JudgeFailed, "judge_refused", 1),
        ({"always": "garbage"}, JudgeFailed, "bad_reply", 2),
        ({"window": 10}, JudgeFailed, "too_long", 1),
    ],
)
async def test_lasting_faults_are_told_apart_and_quote_nothing(
    llm, monkeypatch, caplog, capfd, script, kind, reason, calls
):
    monkeypatch.setenv("JUDGE_KEY", "sk-hush")
    caplog.set_level(logging.DEBUG)
    llm.play(**script)
    with pytest.raises(kind) as failure:
        await verdict(make_judge(llm.judge | {"api_key_env": "JUDGE_KEY"}))
    assert (failure.value.reason, llm.calls) == (reason, calls)
    shown = "".join([*traceback.format_exception(failure.value), caplog.text, *capfd.readouterr()])
    assert "Zanzibar" not in shown and "hush" not in shown


@pytest.mark.parametrize(
    "words",
    [
        "Your input exceeds the context window of this model.",
        "The decoder prompt (length 9000) is longer than the maximum model length of 4096.",
        "Try to load the model with a larger context length, or provide a shorter input.",
        "Please reduce the length of the messages or completion.",
    ],
)
async def test_a_prompt_that_is_too_long_is_split_however_the_server_says_so(llm, words):
    llm.play(window=4096, too_long=words)
    exchange = Exchange(evidence=("The lockers are all painted blue. " * 600, PRIVATE.answer), answer=PRIVATE.answer)
    judgement = await make_judge(llm.judge).judge(exchange, [FAITHFULNESS])
    assert judgement.assessments["faithfulness"].tally.nonzero() == {"fully": 1}


async def test_a_request_over_the_allowance_of_a_minute_is_split(llm):
    llm.play(next=[error(429, "Request too large for m on tokens per min (TPM): Limit 3000, Requested 5400.")])
    exchange = Exchange(evidence=("The lockers are all painted blue. " * 600, PRIVATE.answer), answer=PRIVATE.answer)
    judgement = await make_judge(llm.judge).judge(exchange, [FAITHFULNESS])
    assert judgement.assessments["faithfulness"].tally.nonzero() == {"fully": 1}
    whole, *parts = (len(request["messages"][1]["content"]) for request in llm.requests)
    assert max(parts) < whole / 2


@pytest.mark.parametrize(
    "response",
    [
        error(200, "Provider returned an error", code=502),
        {"content": "Upstream is overloaded. Please try again later."},
        completion("Le modèle dort."),
    ],
)
async def test_an_error_that_comes_as_a_reply_is_an_outage(llm, response):
    judge = make_judge(llm.judge)
    llm.play(always=response)
    with pytest.raises(JudgeUnavailable):
        await verdict(judge)
    llm.play(next=[response])
    assert await verdict(judge) == "fully"


async def test_a_reply_of_an_unknown_shape_is_quoted_in_no_warning(llm, recwarn):
    llm.respond = lambda _: ["Zanzibar"]
    with pytest.raises(JudgeError):
        await verdict(make_judge(llm.judge))
    assert not [each for each in recwarn if "Zanzibar" in str(each.message)]


async def test_a_judge_that_hangs_or_is_gone_is_an_outage(llm):
    llm.play(always="hang")
    with pytest.raises(JudgeUnavailable, match=r"no reply in 0\.2 s") as outage:
        await verdict(make_judge(llm.judge | {"timeout": 0.2, "price": {"input": 1, "output": 1}}))
    assert outage.value.usage.calls == 2 and outage.value.usage.usd > 0, "the provider bills calls that time out"
    with ScriptedLLM() as gone:
        pass
    with pytest.raises(JudgeUnavailable, match="cannot be reached"):
        await verdict(make_judge(llm.judge | gone.judge))


async def test_retry_after_is_kept_to(llm):
    judge = make_judge(llm.judge)
    await verdict(judge)
    llm.play(next=[429], retry_after=0.5)
    began = time.monotonic()
    assert await verdict(judge) == "fully"
    assert time.monotonic() - began >= 0.5
    llm.play(next=[429], retry_after=120)
    for _ in range(2):
        with pytest.raises(JudgeUnavailable, match="pause"):
            await verdict(judge)
    assert llm.calls == 4


@pytest.mark.parametrize(("refused", "kept"), [("response_format", "temperature"), ("temperature", "response_format")])
async def test_a_refused_option_is_dropped_aloud_and_for_a_time(llm, refused, kept, caplog, monkeypatch):
    caplog.set_level(logging.WARNING, "tcva")
    llm.play(refuses=refused)
    judge = make_judge(llm.judge)
    assert await asyncio.gather(verdict(judge), verdict(judge)) == ["fully"] * 2
    calls = llm.calls
    assert await verdict(judge) == "fully"
    assert llm.calls == calls + 1 and kept in llm.requests[-1]
    assert caplog.text.count("so the judge does without it") == 1
    llm.play()
    monkeypatch.setattr(options, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + options.TRY_AGAIN_AFTER))
    assert await verdict(judge) == "fully" and refused in llm.requests[-1]


@pytest.mark.parametrize("status", [400, 403])
@pytest.mark.parametrize("length", range(1, 7))
async def test_a_short_run_of_refusals_costs_no_option_and_no_exchange(llm, status, length):
    llm.play(next=[status] * length)
    judge = make_judge(llm.judge)
    while llm.script.next:
        with suppress(JudgeUnavailable):
            await verdict(judge)
    assert await verdict(judge) == "fully"
    assert llm.requests[-1] == llm.requests[0]


async def test_a_rotated_key_is_picked_up(llm, tmp_path):
    llm.play(key="new")
    judge = make_judge(llm.judge | {"api_key_file": tmp_path / "key"})
    with pytest.raises(JudgeUnavailable, match="cannot read"):
        await judge.start()
    (tmp_path / "key").write_text("old\n")
    await judge.start()
    (tmp_path / "key").write_text("new\n")
    with pytest.raises(JudgeUnavailable):
        await verdict(judge)
    assert await verdict(judge) == "fully"


async def test_a_name_without_a_provider_gets_the_remedy():
    with pytest.raises(JudgeUnavailable, match="openai/NAME"):
        await make_judge("locl").start()


async def test_concurrency_grows_to_the_cap_and_falls_under_rate_limits(llm):
    llm.play(delay=0.05)
    judge = make_judge(llm.judge | {"max_concurrency": 40})
    await asyncio.gather(*(verdict(judge) for _ in range(120)))
    assert judge.concurrency == 40 >= llm.most_in_flight
    llm.play(delay=0.3, capacity=4)
    await asyncio.gather(*(verdict(judge) for _ in range(40)), return_exceptions=True)
    assert judge.concurrency < FIRST_LIMIT


async def test_cancelled_calls_give_their_slots_back():
    pacer = Pacer(2)

    async def hold():
        async with pacer.slot():
            await asyncio.Event().wait()

    tasks = [asyncio.create_task(hold()) for _ in range(5)]
    for task in tasks:
        await asyncio.sleep(0)
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    async with asyncio.timeout(5), pacer.slot(), pacer.slot():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(hold(), 0.01)


def test_litellm_reaches_only_the_judge_and_ignores_dot_env(llm, tmp_path):
    (tmp_path / ".env").write_text("FROM_DOT_ENV=1\n")
    program = f"""
import asyncio, os, sys
def watch(event, args):
    if event in ("socket.connect", "socket.getaddrinfo") and "127.0.0.1" not in str(args):
        print("reached", args, flush=True)
        os._exit(1)
sys.addaudithook(watch)
from tcva import Exchange
from tcva.criteria import RELEVANCE
from tcva.judges import make_judge
judge = make_judge({llm.judge!r})
for _ in range(2):
    asyncio.run(judge.judge(Exchange(question="Why?", answer="Because."), [RELEVANCE]))
print(os.environ.get("FROM_DOT_ENV"))
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env={}, capture_output=True, text=True)
    assert (run.stdout, run.stderr, llm.calls) == ("None\n", "", 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "openai/a", "params": {"api_key": "hush"}},
        {"model": "openai/a", "params": {"stream": True}},
        {"model": "openai/a", "api_base": "localhost:8080"},
        {"screen": "local"},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError) as error:
        JudgeSettings.model_validate(settings)
    assert "hush" not in str(error.value)
