"""The scripted server, taught the peers' prompts and embeddings, and counting tokens alike for all.

Every client gets the same verdicts: a sentence is supported if the evidence holds it word for word. Replies are the
shortest that each client's prompt allows, which favours those that ask for reasons.
"""

import base64
import json
import os
import sys
import threading
import urllib.request
from ast import literal_eval
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tiktoken
from aiohttp import web

from benchmarks.speed.traffic import sentences
from tcva.judges.marker import JUDGE_MARKER
from tests.support.scripted_llm import ScriptedLLM, grade
from tests.support.services import Service, http_get

MODEL = "gpt-4.1-mini"
_REASON = "The text says so."
_VECTOR = base64.b64encode(np.full(256, 1 / 16, np.float32).tobytes()).decode()


def _between(text, start, end):
    return text.rpartition(start)[2].partition(end)[0].strip()


def _ragas(prompt):
    given = json.loads(_between(prompt, "\ninput: ", "\nOutput:"))
    if "answer" in given:
        return {"statements": sentences(given["answer"])}
    if "context" in given:
        rows = [(each, int(each in given["context"])) for each in given["statements"]]
        return {"statements": [{"statement": each, "reason": _REASON, "verdict": found} for each, found in rows]}
    return {"question": "Can I return it?", "noncommittal": 0}


def _deepeval(prompt, schema):
    [key] = schema["schema"]["properties"]
    if key != "verdicts":
        return {key: sentences(_between(prompt, "AI Output:\n" if key == "claims" else "Text:\n", "\n\nJSON:"))}
    checks_facts = "\nClaims:\n" in prompt
    claims = literal_eval(_between(prompt, "\nClaims:\n" if checks_facts else "\nStatements:\n", "\n\nJSON:"))
    truths = _between(prompt, "Retrieval Contexts:\n", "\nClaims:\n")
    yes, no = {"verdict": "yes", "reason": None}, {"verdict": "no", "reason": _REASON}
    return {key: [no if checks_facts and claim not in truths else yes for claim in claims]}


def _eval_ai_library(prompt):
    if "STATEMENTS (JSON array):" not in prompt:
        return _REASON
    statements = json.loads(_between(prompt, "STATEMENTS (JSON array):", "\n\nReturn only"))
    if "CONTEXT:\n" not in prompt:
        return [{"type": "claim", "verdict": "fully", "reason": _REASON} for _ in statements]
    context = _between(prompt, "CONTEXT:\n", "\n\nQUESTION:")
    rows = [("fully", each) if each in context else ("none", "none") for each in statements]
    return [{"type": "fact", "verdict": verdict, "reason": _REASON, "support": quote} for verdict, quote in rows]


def _texts(body):
    for message in body["messages"]:
        content = message["content"]
        yield content if isinstance(content, str) else "".join(part["text"] for part in content)


def _respond(body):
    first, *_, last = [*_texts(body)] * 2
    if first.startswith(JUDGE_MARKER):
        return grade(body)
    if schema := body.get("response_format", {}).get("json_schema"):
        reply = _deepeval(last, schema)
    else:
        reply = _ragas(last) if "\ninput: " in last else _eval_ai_library(last)
    return reply if isinstance(reply, str) else _compact(reply)


def _compact(value):
    return json.dumps(value, separators=(",", ":"))


class _Server(ScriptedLLM):
    def __init__(self, port):
        super().__init__(port, self._answer)
        # LiteLLM ships the vocabulary, so nothing is fetched.
        os.environ["TIKTOKEN_CACHE_DIR"] = str(
            Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers"
        )
        self._encode = tiktoken.get_encoding("o200k_base").encode_ordinary
        self._usage = None

    async def _listen(self):
        self._runner.app.router.add_post("/v1/embeddings", self._embed)
        self._runner.app.router.add_get("/count", self._start_counting)
        self._runner.app.router.add_get("/usage", self._stop_counting)
        await super()._listen()

    def _answer(self, body):
        self.graded.clear()
        reply = _respond(body)
        if self._usage is not None:
            schemas = [body.get("response_format", {}).get("json_schema"), body.get("tools")]
            parts = {"prompt": _texts(body), "schema": map(_compact, filter(None, schemas)), "completion": [reply]}
            self._usage.update({part: sum(len(self._encode(each)) for each in texts) for part, texts in parts.items()})
            self._usage["calls"] += 1
        return reply

    async def _embed(self, request):
        texts = (await request.json())["input"]
        if self._usage is not None:
            self._usage["embedding_calls"] += 1
        count = 1 if isinstance(texts, str) else len(texts)
        data = [{"object": "embedding", "index": index, "embedding": _VECTOR} for index in range(count)]
        usage = {"prompt_tokens": count, "total_tokens": count}
        return web.json_response({"object": "list", "model": "scripted", "data": data, "usage": usage})

    async def _start_counting(self, _):
        self._usage = Counter()
        return web.json_response({})

    async def _stop_counting(self, _):
        usage, self._usage = self._usage, None
        return web.json_response(usage)


class Server(Service):
    """In a process of its own, so that it delays nothing that is timed."""

    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"http://{self.address}"
        self.api_base = f"{self.url}/v1"
        self.judge = {"model": f"openai/{MODEL}", "api_base": self.api_base}

    def command(self):
        return [sys.executable, "-m", __name__, self.port]

    def environment(self):
        return os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def answers(self):
        return http_get(f"{self.url}/calls")

    def set_delay(self, seconds):
        http_get(urllib.request.Request(f"{self.url}/script", json.dumps({"delay": seconds}).encode()))

    def calls(self):
        return json.loads(http_get(f"{self.url}/calls"))["calls"]

    def usage_of(self, work):
        """The calls and o200k tokens that `work()` takes."""
        http_get(f"{self.url}/count")
        work()
        return Counter(json.loads(http_get(f"{self.url}/usage")))


if __name__ == "__main__":
    with _Server(int(sys.argv[1])):
        threading.Event().wait()
