"""Requests for `openai/` models go where LiteLLM would send them, although the judge sends them itself."""

import pytest

from tcva import Exchange
from tcva.criteria import FAITHFULNESS
from tcva.judges import JudgeUnavailable, make_judge
from tcva.judges.llm import client
from tests.support.scripted_llm import MODEL, ScriptedLLM


async def ask(settings):
    judge = make_judge(settings)
    try:
        await judge.judge(Exchange(evidence=("It is red.",), answer="It is red."), [FAITHFULNESS])
    finally:
        await judge.aclose()


@pytest.fixture
def gateway(started):
    return started(ScriptedLLM())


async def test_litellms_proxy_gets_the_requests_when_its_variable_says_so(llm, gateway, monkeypatch):
    gateway.play(key="gateway")
    monkeypatch.setenv("OPENAI_BASE_URL", llm.api_base)
    monkeypatch.setenv("USE_LITELLM_PROXY", "True")
    monkeypatch.setenv("LITELLM_PROXY_API_BASE", gateway.api_base)
    monkeypatch.setenv("LITELLM_PROXY_API_KEY", "gateway")
    await ask(MODEL)
    assert (gateway.calls, llm.calls) == (1, 0)


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_a_proxy_may_be_named_without_its_scheme(llm, gateway, monkeypatch, scheme):
    monkeypatch.setenv("http_proxy", scheme + gateway.url.removeprefix("http://"))
    monkeypatch.setenv("no_proxy", "")
    await ask(llm.judge)
    assert (gateway.calls, llm.calls) == (1, 0)


async def test_a_missing_certificate_file_is_passed_over(llm, monkeypatch, tmp_path):
    monkeypatch.setattr(client, "FIRST_BACKOFF", 0)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    # The server speaks no TLS, so getting as far as the handshake is all that can be seen.
    with pytest.raises(JudgeUnavailable, match="SSL"):
        await ask(llm.judge | {"api_base": llm.api_base.replace("http:", "https:")})


async def test_a_redirect_is_not_followed_and_names_the_remedy(llm, gateway):
    llm.play(always={"status": 307, "body": {}, "headers": {"Location": f"{gateway.api_base}/chat/completions"}})
    with pytest.raises(JudgeUnavailable, match="set api_base to the final address"):
        await ask(llm.judge)
    assert (gateway.calls, llm.calls) == (0, 1)
