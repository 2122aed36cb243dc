"""Scores for Langfuse and Phoenix, against a scripted server. check_tracing_tools.py has the real ones."""

import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec.structs import replace

from tests.sinks.test_outputs import FLAWED, publish

UNTRACED = replace(FLAWED, sample=replace(FLAWED.sample, trace_id=None, span_id=None))
STAGING = replace(FLAWED, sample=replace(FLAWED.sample, key="other", domain="chat@staging"))


@pytest.fixture
def api(monkeypatch):
    """`api.answer` gives the status and the body for each request's body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], body))
            status, reply = server.answer(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    monkeypatch.setenv("KEY", "sk-1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], lambda body: (202, {"message": "Accepted"})
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.langfuse = {"endpoint": server.url, "public_key": "pk-1", "secret_key": {"env": "KEY"}}
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_langfuse_gets_a_score_on_the_observation_with_no_text(api):
    assert publish([FLAWED, UNTRACED, FLAWED, STAGING], langfuse=api.langfuse) == (3, 0)
    assert {request[:2] for request in api.requests} == {
        ("/api/public/scores", f"Basic {b64encode(b'pk-1:sk-1').decode()}")
    }
    first, again, staging = [score for _, _, scores in api.requests for score in scores]
    assert first == again and first["id"] != staging["id"]
    assert (first["traceId"], first["observationId"], first["name"]) == ("ab" * 16, "cd" * 8, "tcva.faithfulness")
    assert (first["value"], first["comment"], staging["environment"]) == (pytest.approx(0.3), "1 minor", "staging")
    assert "environment" not in first and "Pigs" not in str(api.requests)


def test_an_older_langfuse_gets_its_scores_one_by_one(api):
    api.answer = lambda body: (400, {}) if isinstance(body, list) else (200, {"id": body["id"]})
    assert publish([FLAWED, STAGING], langfuse=api.langfuse) == (2, 0)
    assert sum(isinstance(body, dict) for _, _, body in api.requests) == 2


def test_what_langfuse_refuses_is_counted(api, caplog):
    caplog.set_level("WARNING", "tcva")
    api.answer = lambda body: (207, {"accepted": sum("environment" not in score for score in body), "errors": []})
    assert publish([FLAWED, STAGING], langfuse=api.langfuse) == (1, 1)
    api.answer = lambda body: (401, {})
    assert publish([FLAWED], langfuse=api.langfuse) == (0, 1)
    assert "answered 401; check its keys" in caplog.text and "sk-1" not in caplog.text


def test_phoenix_is_asked_again_when_it_is_busy(api):
    api.answer = lambda body: (503 if len(api.requests) == 1 else 200, {"data": []})
    assert publish([FLAWED, UNTRACED], phoenix={"endpoint": api.url, "api_key": {"env": "KEY"}, "text": True}) == (1, 0)
    _, (path, authorization, body) = api.requests
    [annotation] = body["data"]
    assert (path, authorization, annotation["span_id"]) == ("/v1/span_annotations?sync=false", "Bearer sk-1", "cd" * 8)
    assert annotation["result"]["explanation"] == '1 minor\nminor: "Pigs fly." No pig has wings.'
