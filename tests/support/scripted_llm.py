"""An OpenAI-compatible server on loopback that stands in for a paid judge.

It grades by rules that a test can predict. For each sentence of the answer, faithfulness is the first that fits:

- the marker inside the sentence, such as `(partial)`, `(skip)` or `(refusal)`;
- `refusal` if it begins with "Sorry" or "I'm sorry", and `skip` if with "Thanks", "Thank you" or "Hello";
- `fully` if one line of the evidence holds it word for word, case and the final stop aside;
- `none`.

Relevance is `fully` unless the sentence is skipped, a refusal, or has a marker such as `(relevance minor)`.
A passage or a check is `fully` unless its own text has a marker.

As a process: `python -m tests.support.scripted_llm [--port N] [--delay S]` prints its `api_base`.
`POST /script` takes the fields of `Script` as JSON, and `GET /calls` gives the counts.
"""

import argparse
import asyncio
import json
import random
import re
import socket
import threading
from collections import Counter, deque
from dataclasses import dataclass, field

from aiohttp import web

MODEL = "openai/scripted"
_MARKER = re.compile(r"\((fully|mostly|partial|minor|none|skip|refusal)\)")
_RELEVANCE_MARKER = re.compile(r"\(relevance (\w+)\)")


@dataclass
class Script:
    """A fault is an HTTP status such as 401, 429 or 500, or `hang`, `garbage`, `cut_off`, `filtered` or `drop`."""

    delay: float = 0.0
    always: int | str | dict | None = None
    """The fault that every call gets."""
    next: list = field(default_factory=list)
    """Faults for the coming calls, one each. None is a good reply, and a dict `{"content": text}` that very reply.

    A dict with a `body`, and perhaps a `status` and `headers`, is the whole response.
    """
    random: dict = field(default_factory=dict)
    """The chance of each fault. One answer gets `garbage` or `cut_off` only once, so its retry can succeed."""
    seed: int = 0
    retry_after: float | None = None
    """Sent with a 429."""
    key: str | None = None
    """Any other key gets a 401."""
    capacity: int | None = None
    """Calls in flight past this get a 429."""
    window: int | None = None
    """Prompts of more tokens than this, at four characters each, are refused as too long."""
    too_long: str = "This model's maximum context length is exceeded."
    """The words of that refusal."""
    refuses: str | None = None
    """A request with this text anywhere in its body gets a 400."""


def _labelled(label, text):
    return re.findall(rf"^{label}(\d+) (.*)", text, re.MULTILINE)


def _marked(text, default="fully"):
    return marker[1] if (marker := _MARKER.search(text)) else default


def _grade_sentence(number, sentence, evidence, criteria):
    words = sentence.lower().rstrip(".!。")
    cited = [f"E{line}" for line, text in evidence if words in text][:1]
    verdict = "fully" if cited else "none"
    if words.startswith(("sorry", "i'm sorry")):
        verdict = "refusal"
    elif words.startswith(("thanks", "thank you", "hello")):
        verdict = "skip"
    verdict = _marked(sentence, verdict)
    relevance = verdict if verdict in ("skip", "refusal") else "fully"
    if marker := _RELEVANCE_MARKER.search(sentence):
        relevance = marker[1]
    verdicts = [grade for name, grade in (("faithfulness", verdict), ("relevance", relevance)) if name in criteria]
    why = ["(The script finds fault.)"] if {"partial", "minor", "none"} & set(verdicts) else []
    return " ".join([f"S{number}", *cited, *why, *verdicts])


def grade(body):
    """The reply to one of the judge's requests, by the rules above."""
    system, user = (message["content"] for message in body["messages"][:2])
    reply = {}
    if criteria := re.findall(r"^(faithfulness|relevance)\b", system, re.MULTILINE):
        evidence = [(number, text.lower()) for number, text in _labelled("E", user)]
        reply["claims"] = [_grade_sentence(*sentence, evidence, criteria) for sentence in _labelled("S", user)]
    passages = re.findall(r"^P(\d+)((?:\nE.*)*)", user, re.MULTILINE) if '"passages"' in system else []
    for key, label, items in (("passages", "P", passages), ("checks", "C", _labelled("C", system))):
        if items:
            reply[key] = [f"{label}{number} (The script says so.) {_marked(text)}" for number, text in items]
    return json.dumps(reply, separators=(",", ":"))


class ScriptedLLM:
    """`with ScriptedLLM(delay=0.1) as llm:` serves from a thread. `llm.judge` is the `judge` section of a config."""

    def __init__(self, port=0, respond=grade, **script):
        self.respond = respond
        """From a request's body to the reply's text."""
        self.calls = 0
        self.graded = Counter()
        """Good replies by answer: its sentences, joined by spaces."""
        self.requests = deque(maxlen=100)
        """The bodies of the latest requests."""
        self.in_flight = self.most_in_flight = 0
        self._spoiled = set()
        self._socket = socket.create_server(("127.0.0.1", port), backlog=1024)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.api_base = f"{self.url}/v1"
        self.judge = {"model": MODEL, "api_base": self.api_base}
        self.play(**script)

    def play(self, **script):
        """Replaces the script. With no arguments, every call succeeds at once again."""
        self.script = Script(**script)
        self._random = random.Random(self.script.seed)

    def __enter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/script", self._set_script)
        app.router.add_get("/calls", self._counts)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self):
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=1024).start()

    async def _set_script(self, request):
        self.play(**await request.json())
        return web.json_response({})

    async def _counts(self, _):
        return web.json_response({"calls": self.calls, "graded": self.graded, "most_in_flight": self.most_in_flight})

    async def _complete(self, request):
        body = await request.json()
        self.calls += 1
        self.requests.append(body)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return await self._reply(request, body)
        finally:
            self.in_flight -= 1

    async def _reply(self, request, body):
        prompt = "\n".join(str(message["content"]) for message in body["messages"])
        answer = " ".join(text for _, text in _labelled("S", prompt))
        script = self.script
        if script.key and request.headers.get("Authorization") != f"Bearer {script.key}":
            return self._error(401, f"Incorrect API key provided: {request.headers.get('Authorization')}")
        if script.window and len(prompt) // 4 > script.window:
            return self._error(400, script.too_long)
        if script.refuses and script.refuses in json.dumps(body):
            return self._error(400, f"Invalid request: {prompt[-200:]}")
        fault = self._fault(answer)
        if str(fault).isdecimal():
            # Real providers quote the request in their errors too.
            return self._error(int(fault), f"Scripted fault on: {prompt[-200:]}")
        if isinstance(fault, dict) and "body" in fault:
            return web.json_response(fault["body"], status=fault.get("status", 200), headers=fault.get("headers"))
        if fault == "drop":
            request.transport.abort()
            return web.Response()
        await asyncio.sleep(3600 if fault == "hang" else script.delay)
        content, finish = fault["content"] if isinstance(fault, dict) else self.respond(body), "stop"
        if fault == "garbage":
            content = "I think that it is all fine."
        elif fault == "cut_off":
            content, finish = content[: len(content) // 2], "length"
        elif fault == "filtered":
            content, finish = None, "content_filter"
        elif fault is None:
            self.graded[answer] += 1
        tokens = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(content or "") // 4}
        if fault == "cut_off":
            tokens["completion_tokens"] = body.get("max_tokens") or body["max_completion_tokens"]
        return web.json_response(
            {
                "id": f"chatcmpl-{self.calls}",
                "object": "chat.completion",
                "created": 0,
                "model": body["model"],
                "choices": [
                    {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content}}
                ],
                "usage": tokens | {"total_tokens": sum(tokens.values())},
            }
        )

    def _fault(self, answer):
        script = self.script
        if script.capacity and self.in_flight > script.capacity:
            return 429
        if script.next:
            return script.next.pop(0)
        if not script.random:
            return script.always
        chances = script.random | {None: 1 - sum(script.random.values())}
        [fault] = self._random.choices(list(chances), list(chances.values()))
        if fault in ("garbage", "cut_off"):
            if answer in self._spoiled:
                return None
            self._spoiled.add(answer)
        return fault

    def _error(self, status, message):
        wait = self.script.retry_after
        headers = {"Retry-After": f"{wait:g}"} if status == 429 and wait is not None else {}
        return web.json_response({"error": {"message": message, "type": "scripted"}}, status=status, headers=headers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A scripted OpenAI-compatible server on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0.0)
    with ScriptedLLM(**vars(parser.parse_args())) as llm:
        print(llm.api_base, flush=True)
        threading.Event().wait()
