"""What LiteLLM sends to each provider for the judge, and that the provider's own form of reply is understood."""

import json

import botocore.session
import pytest
from aiohttp import web
from botocore.validate import validate_parameters
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from tcva import Exchange
from tcva.criteria import FAITHFULNESS
from tcva.judges import JudgeFailed, JudgeUnavailable, make_judge
from tcva.judges.llm.prompt import harmless, schema
from tcva.judges.marker import JUDGE_MARKER

GRADES = {"claims": [{"s": 1, "quote": "", "evidence": [1], "why": "It is red.", "faithfulness": "none"}]}
TEXT, REQUEST = json.dumps(GRADES), harmless((FAITHFULNESS,))
SCHEMA = schema(REQUEST)
OPENAI, ANTHROPIC, GEMINI = "openai/gpt-4.1-mini", "anthropic/claude-haiku-4-5", "gemini/gemini-2.5-flash"
BEDROCK, OLLAMA = "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "ollama_chat/qwen3"
pytestmark = pytest.mark.timeout(60)


class Provider:
    async def judge(self, model, reply, status=200, headers=None):
        self.response = lambda: web.json_response(reply, status=status, headers=headers)
        judge = make_judge({"model": model, "api_base": self.url})
        return await judge.judge(Exchange(evidence=("It is red.",), answer="It is blue."), [FAITHFULNESS])

    async def grades(self, model, reply):
        judgement = await self.judge(model, reply)
        [claim] = judgement.assessments["faithfulness"].claims
        assert (claim.verdict, claim.reason, judgement.usage.tokens, len(self.paths)) == ("none", "It is red.", 330, 1)
        assert (judgement.usage.usd > 0) == (model != OLLAMA)

    async def handle(self, request):
        self.paths.append(request.path)
        self.headers, self.body = request.headers, await request.json()
        return self.response()


@pytest.fixture
async def provider(monkeypatch):
    keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    aws = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION_NAME": "us-east-1"}
    for name, value in (dict.fromkeys(keys, "dummy") | aws).items():
        monkeypatch.setenv(name, value)
    provider = Provider()
    runner = web.ServerRunner(web.Server(provider.handle), shutdown_timeout=0.05)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    provider.url, provider.paths = f"http://127.0.0.1:{runner.addresses[0][1]}", []
    # Any look-up that LiteLLM makes on the side comes here too, and hangs the test.
    monkeypatch.setenv("OLLAMA_API_BASE", provider.url)
    yield provider
    await runner.cleanup()


@pytest.mark.parametrize(
    ("model", "sent", "left_out"),
    [(OPENAI, "temperature", "tools"), ("openai/gpt-5-mini", "max_completion_tokens", "temperature")],
)
async def test_openai(provider, model, sent, left_out):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": TEXT}}
    usage = {"prompt_tokens": 300, "completion_tokens": 30, "total_tokens": 330}
    await provider.grades(model, {"id": "1", "model": model.split("/")[1], "choices": [choice], "usage": usage})
    body = provider.body
    assert (provider.paths, provider.headers["Authorization"]) == (["/chat/completions"], "Bearer dummy")
    assert body.keys() <= CompletionCreateParamsNonStreaming.__annotations__.keys()
    assert body["response_format"]["json_schema"] == {"name": "grades", "strict": True, "schema": SCHEMA}
    assert sent in body and left_out not in body


async def test_anthropic(provider):
    reply = {"id": "1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5", "stop_reason": "end_turn"}
    usage = {"input_tokens": 300, "output_tokens": 30}
    await provider.grades(ANTHROPIC, reply | {"content": [{"type": "text", "text": TEXT}], "usage": usage})
    body = provider.body
    assert (provider.paths, provider.headers["x-api-key"]) == (["/v1/messages"], "dummy")
    assert body.keys() == {"model", "system", "messages", "max_tokens", "temperature", "output_format"}
    assert body["output_format"] == {"type": "json_schema", "schema": SCHEMA}
    assert "structured-outputs" in provider.headers["anthropic-beta"]
    assert body["system"][0]["text"].startswith(JUDGE_MARKER)


async def test_gemini(provider):
    candidate = {"content": {"role": "model", "parts": [{"text": TEXT}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 300, "candidatesTokenCount": 30, "totalTokenCount": 330}
    await provider.grades(GEMINI, {"candidates": [candidate], "usageMetadata": usage})
    config = provider.body["generationConfig"]
    assert provider.paths == ["/models/gemini-2.5-flash:generateContent"]
    assert provider.headers["x-goog-api-key"] == "dummy"
    assert (config["response_mime_type"], config["response_json_schema"]) == ("application/json", SCHEMA)
    assert config["max_output_tokens"] > 4000, "thinking counts against it"
    assert provider.body["system_instruction"]["parts"][0]["text"].startswith(JUDGE_MARKER)


@pytest.mark.parametrize(
    ("model", "structure", "block"),
    [
        (BEDROCK, "outputConfig", {"text": TEXT}),
        (
            "bedrock/amazon.nova-lite-v1:0",
            "toolConfig",
            {"toolUse": {"toolUseId": "1", "name": "json_tool_call", "input": GRADES}},
        ),
    ],
)
async def test_bedrock(provider, model, structure, block):
    usage = {"inputTokens": 300, "outputTokens": 30, "totalTokens": 330}
    message = {"role": "assistant", "content": [block]}
    await provider.grades(model, {"output": {"message": message}, "stopReason": "end_turn", "usage": usage})
    assert provider.paths == [f"/model/{model.removeprefix('bedrock/')}/converse"]
    assert provider.headers["Authorization"].startswith("AWS4-HMAC-SHA256 Credential=dummy/")
    converse = botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("Converse")
    validate_parameters(provider.body | {"modelId": model}, converse.input_shape)
    assert structure in provider.body


async def test_ollama(provider):
    counts = {"done": True, "done_reason": "stop", "prompt_eval_count": 300, "eval_count": 30}
    await provider.grades(OLLAMA, {"model": "qwen3", "message": {"role": "assistant", "content": TEXT}} | counts)
    body = provider.body
    assert provider.paths == ["/api/chat"]
    assert (body["format"], body["stream"], body["options"]["num_ctx"]) == (schema(REQUEST, True), False, 8192)


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC, GEMINI, BEDROCK, OLLAMA])
async def test_retry_after_is_read_from_every_provider(provider, model):
    with pytest.raises(JudgeUnavailable, match="pause of"):
        await provider.judge(model, {"error": {"message": "slow down"}}, 429, {"Retry-After": "300"})
    assert len(provider.paths) == 1


@pytest.mark.parametrize(
    ("model", "status", "error"),
    [
        (ANTHROPIC, 400, {"type": "invalid_request_error", "message": "Your credit balance is too low."}),
        (GEMINI, 400, {"code": 400, "message": "API key not valid.", "status": "INVALID_ARGUMENT"}),
        (BEDROCK, 403, {"message": "The security token included in the request is invalid."}),
    ],
)
async def test_trouble_with_the_account_is_an_outage_whatever_its_status(provider, model, status, error):
    with pytest.raises(JudgeUnavailable) as outage:
        await provider.judge(model, {"error": error}, status)
    assert outage.value.reason in ("rejected", "unauthorized")


async def test_a_blocked_prompt_fails_only_its_exchange(provider):
    with pytest.raises(JudgeFailed, match="content filter"):
        await provider.judge(GEMINI, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": {}})


@pytest.mark.parametrize("model", [ANTHROPIC, GEMINI])
async def test_a_missing_key_is_named(provider, monkeypatch, model):
    variable = f"{model.split('/')[0].upper()}_API_KEY"
    for name in (variable, "GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(JudgeUnavailable, match=variable):
        await provider.judge(model, {})
