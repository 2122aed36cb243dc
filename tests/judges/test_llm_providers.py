"""What LiteLLM sends to each provider for the judge, and that the provider's own form of reply is understood."""

import json
from importlib.util import find_spec

import botocore.session
import pytest
from aiohttp import web
from botocore.validate import validate_parameters
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from tcva import Exchange
from tcva.criteria import FAITHFULNESS
from tcva.judges import JudgeFailed, JudgeUnavailable, make_judge
from tcva.judges.llm import client
from tcva.judges.llm.pacing import FIRST_LIMIT
from tcva.judges.llm.prompt import harmless
from tcva.judges.llm.schema import reply_schema
from tcva.judges.marker import JUDGE_MARKER

GRADES = {"claims": ["S1 E1 (It is red.) none"]}
TEXT, REQUEST = json.dumps(GRADES), harmless((FAITHFULNESS,))
SCHEMA = reply_schema(REQUEST)
OPENAI, ANTHROPIC, GEMINI = "openai/gpt-6-luna", "anthropic/claude-haiku-5-5", "gemini/gemini-3.5-flash-lite"
BEDROCK, OLLAMA = "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "ollama_chat/qwen3"
pytestmark = pytest.mark.timeout(60)


class Provider:
    async def judge(self, model, reply, status=200, headers=None, **settings):
        """`reply` is a body, or a function from the request's body to a status and a body."""
        self.respond, self.reply_headers = reply if callable(reply) else lambda _: (status, reply), headers
        self.made = make_judge({"model": model, "api_base": self.url} | settings)
        return await self.again()

    async def again(self):
        return await self.made.judge(Exchange(evidence=("It is red.",), answer="It is blue."), [FAITHFULNESS])

    async def grades(self, model, reply):
        judgement = await self.judge(model, reply)
        [claim] = judgement.assessments["faithfulness"].claims
        assert (claim.verdict, claim.reason, judgement.usage.tokens, len(self.paths)) == ("none", "It is red.", 330, 1)
        assert (judgement.usage.usd > 0) == (model != OLLAMA)

    async def handle(self, request):
        self.paths.append(request.path)
        self.headers, self.body = request.headers, await request.json()
        status, reply = self.respond(self.body)
        return web.json_response(reply, status=status, headers=self.reply_headers)


def openai_reply(model, **usage):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": TEXT}}
    usage |= {"prompt_tokens": 300, "completion_tokens": 30, "total_tokens": 330}
    return {"id": "1", "model": model, "choices": [choice], "usage": usage}


def bedrock_reply(block):
    usage = {"inputTokens": 300, "outputTokens": 30, "totalTokens": 330}
    return {"output": {"message": {"role": "assistant", "content": [block]}}, "stopReason": "end_turn", "usage": usage}


@pytest.fixture
async def provider(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF", 0.01)
    keys = [f"{name}_API_KEY" for name in ("OPENAI", "AZURE", "ANTHROPIC", "GEMINI")]
    keys += ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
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
    ("model", "effort", "temperature"),
    [(OPENAI, "none", 0), ("openai/gpt-6.1-sol", "low", None), ("openai/gpt-4o-mini", None, 0)],
)
async def test_openai(provider, model, effort, temperature):
    await provider.grades(model, openai_reply(model.split("/")[1]))
    body = provider.body
    assert (provider.paths, provider.headers["Authorization"]) == (["/chat/completions"], "Bearer dummy")
    assert body.keys() <= CompletionCreateParamsNonStreaming.__annotations__.keys()
    assert body["response_format"]["json_schema"] == {"name": "grades", "strict": True, "schema": SCHEMA}
    assert (body.get("reasoning_effort"), body.get("temperature")) == (effort, temperature)
    assert (body["max_completion_tokens"] > 4000) == (effort == "low"), "the limit counts against the rate limit"


async def test_the_users_own_effort_stands(provider):
    await provider.judge(OPENAI, openai_reply("gpt-6-luna"), params={"reasoning_effort": "high"})
    assert provider.body["reasoning_effort"] == "high" and "temperature" not in provider.body


@pytest.mark.parametrize("model", ["azure/our-deployment", "openai/our-alias"])
async def test_a_reasoning_model_under_a_name_of_ones_own(provider, model):
    def strict(body):
        bounded = any(word in json.dumps(body.get("response_format")) for word in ("minItems", "pattern"))
        if bounded or "max_tokens" in body or "temperature" in body:
            return 400, {"error": {"message": "Unsupported parameter.", "code": "unsupported_parameter"}}
        return 200, openai_reply("gpt-6.1-sol", completion_tokens_details={"reasoning_tokens": 9})

    await provider.judge(model, strict)
    usage = (await provider.again()).usage
    assert provider.made.price_known and (usage.calls, usage.usd * 1e6) == (1, pytest.approx(300 * 2 + 30 * 10))
    assert provider.body["reasoning_effort"] == "low" and provider.body["max_completion_tokens"] > 4000
    assert provider.body["response_format"]["json_schema"]["schema"] == SCHEMA


async def test_a_bedrock_arn_whose_model_allows_only_short_replies(provider):
    def short(body):
        if body["inferenceConfig"]["maxTokens"] > 4096:
            return 400, {"message": "The maximum tokens you requested exceeds the model limit of 4096."}
        return 200, bedrock_reply({"text": TEXT})

    arn = "bedrock/converse/arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
    assert (await provider.judge(arn, short)).assessments["faithfulness"].tally.none == 1
    assert "minItems" not in json.dumps(provider.body)


@pytest.mark.parametrize(("usage", "headers"), [({"cost": 0.02}, None), ({}, {"x-litellm-response-cost": "0.02"})])
async def test_the_cost_that_a_gateway_reports_counts(provider, usage, headers):
    judgement = await provider.judge("openai/our-alias", openai_reply("our-alias", **usage), headers=headers)
    assert provider.made.price_known and judgement.usage.usd == 0.02


async def test_anthropic(provider):
    reply = {"id": "1", "type": "message", "role": "assistant", "model": "claude-haiku-5-5", "stop_reason": "end_turn"}
    usage = {"input_tokens": 300, "output_tokens": 30}
    await provider.grades(ANTHROPIC, reply | {"content": [{"type": "text", "text": TEXT}], "usage": usage})
    body = provider.body
    assert (provider.paths, provider.headers["x-api-key"]) == (["/v1/messages"], "dummy")
    assert body.keys() == {"model", "system", "messages", "max_tokens", "thinking", "output_format"}
    assert body["thinking"] == {"type": "disabled"}
    assert body["output_format"] == {"type": "json_schema", "schema": SCHEMA}
    assert "structured-outputs" in provider.headers["anthropic-beta"]
    assert body["system"][0]["text"].startswith(JUDGE_MARKER)


async def test_gemini(provider):
    candidate = {"content": {"role": "model", "parts": [{"text": TEXT}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 300, "candidatesTokenCount": 30, "totalTokenCount": 330}
    await provider.grades(GEMINI, {"candidates": [candidate], "usageMetadata": usage})
    config = provider.body["generationConfig"]
    assert provider.paths == ["/models/gemini-3.5-flash-lite:generateContent"]
    assert provider.headers["x-goog-api-key"] == "dummy"
    assert (config["response_mime_type"], config["response_json_schema"]) == ("application/json", SCHEMA)
    assert config["thinkingConfig"]["thinkingLevel"] == "minimal"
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
    await provider.grades(model, bedrock_reply(block))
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
    assert (body["format"], body["stream"], body["options"]["num_ctx"]) == (reply_schema(REQUEST, True), False, 8192)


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


async def test_geminis_delay_is_read_from_the_body(provider):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "41s"}]
    error = {"code": 429, "message": "You exceeded your current quota.", "details": details}
    with pytest.raises(JudgeUnavailable, match=r"pause of [34]\d s"):
        await provider.judge(GEMINI, {"error": error | {"status": "RESOURCE_EXHAUSTED"}}, 429)
    assert len(provider.paths) == 1


@pytest.mark.parametrize("error", [{"type": "overloaded_error", "message": "Overloaded"}, {"message": "Busy"}])
async def test_anthropics_overload_lowers_concurrency(provider, error):
    with pytest.raises(JudgeUnavailable) as outage:
        await provider.judge(ANTHROPIC, {"type": "error", "error": error}, 529)
    assert outage.value.reason == "overloaded" and provider.made.concurrency < FIRST_LIMIT


@pytest.mark.parametrize(
    ("model", "params", "module", "extra"),
    [
        ("vertex_ai/gemini-3.5-flash-lite", {"vertex_project": "p", "vertex_location": "eu"}, "google.auth", "vertex"),
        ("azure/gpt-6-luna", {"tenant_id": "t", "client_id": "c"}, "azure", "azure"),
    ],
)
async def test_a_missing_extra_is_named(provider, monkeypatch, model, params, module, extra):
    if find_spec(module):
        pytest.skip("with the package installed, signing in would leave this machine")
    monkeypatch.delenv("AZURE_API_KEY")
    monkeypatch.setenv("AZURE_CLIENT_SECRET", "dummy")
    with pytest.raises(JudgeUnavailable, match=rf"tcva-sidecar\[{extra}\]"):
        await provider.judge(model, {}, params=params)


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
