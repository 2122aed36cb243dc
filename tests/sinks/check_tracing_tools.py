"""The sidecar with a real Phoenix, and with the types that Langfuse generates from its API specification.

Run it with `make check-tracing-tools`.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from sidecar.sources.files.reader import read_files
from tests.sinks.test_outputs import FLAWED, publish
from tests.sinks.test_tracing_tools import STAGING, api  # noqa: F401
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Service, free_port, wait_for
from tests.support.sidecar import Sidecar
from tests.traces.builders import reader
from tests.traces.test_captures import CAPTURES

TOOLS = Path(os.environ.get("TCVA_TRACING_TOOLS") or Path(__file__).parents[2] / ".tools/tracing-tools")
# Phoenix 20.26 imports a class that the SDK dropped in 1.46.
PACKAGES = ("arize-phoenix", "langfuse", "opentelemetry-sdk<1.46")
PROTOBUF = {"Content-Type": "application/x-protobuf"}
# Phoenix has no setting that keeps its gRPC port on loopback, so that server is left out.
SERVE = """
from phoenix.server.grpc_server import GrpcServer
async def stay_off(self): pass
GrpcServer.__aenter__ = stay_off
from phoenix.server.main import main
main()
"""
EXPORT = """
import sys
from phoenix.client import Client
spans = Client(base_url=sys.argv[1]).spans.get_spans_dataframe(project_identifier="default")
spans.to_csv("spans.csv", index=False)
spans.to_json("spans.jsonl", orient="records", lines=True)
spans.reset_index(drop=True).to_parquet("spans.parquet")
"""
VALIDATE = """
import json, sys
from langfuse.api.scores import CreateScoreRequest
known = {field.alias or name for name, field in CreateScoreRequest.model_fields.items()}
known |= {getattr(mark, "alias", None) for field in CreateScoreRequest.model_fields.values() for mark in field.metadata}
for score in json.load(sys.stdin):
    assert score.keys() <= known, score.keys() - known
    CreateScoreRequest.model_validate(score)
"""


@pytest.fixture(scope="module")
def python():
    uv, python = os.environ["UV"], TOOLS / "bin/python"
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, TOOLS], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *PACKAGES], check=True)
    return python


class Phoenix(Service):
    def command(self):
        return [TOOLS / "bin/python", "-c", SERVE, "serve"]

    def environment(self):
        off = ("TELEMETRY_ENABLED", "ALLOW_EXTERNAL_RESOURCES", "ENABLE_MCP_SERVER")
        settings = dict.fromkeys(off, "false") | {
            "DISABLE_AGENT_ASSISTANT": "true",
            "ALLOWED_SANDBOX_PROVIDERS": "NONE",
        }
        settings |= {"HOST": "127.0.0.1", "PORT": self.port, "GRPC_PORT": free_port(), "WORKING_DIR": self.folder}
        return {"AWS_EC2_METADATA_DISABLED": "true"} | {f"PHOENIX_{name}": str(each) for name, each in settings.items()}


@pytest.mark.timeout(900)
def test_phoenix_shows_the_score_and_its_exports_are_read(python, started, tmp_path):
    phoenix = Phoenix(tmp_path / "phoenix")
    url = f"http://{phoenix.address}"
    config = {"phoenix": url, "judge": started(ScriptedLLM()).judge, "traces": {"settle": 0.2}}
    sidecar = started(Sidecar(tmp_path / "sidecar", config)).ready()
    started(phoenix)  # The judge loads meanwhile.
    captures = [CAPTURES / f"openinference-{name}.traces.pb" for name in ("llamaindex/query_engine", "agno/tool_call")]
    expected = {sample.span_id: sample.exchange for sample in read_files(captures, [], reader())}
    for path in captures:
        for receiver in (url, f"http://{sidecar.address}"):
            requests.post(f"{receiver}/v1/traces", as_of_now(path), headers=PROTOBUF, timeout=60).raise_for_status()

    def annotations():
        reply = requests.get(f"{url}/v1/projects/default/span_annotations", {"span_ids": list(expected)}, timeout=60)
        found = [each for each in reply.json()["data"] if each["name"] == "tcva.faithfulness"] if reply.ok else []
        return len(found) == len(expected) and found

    for annotation in wait_for(annotations, "the annotations", interval=1):
        assert 0 <= annotation["result"]["score"] <= 1 and annotation["result"]["label"] in ("pass", "fail")

    subprocess.run([python, "-c", EXPORT, url], cwd=tmp_path, check=True)
    (tmp_path / "spans.json").write_bytes(requests.get(f"{url}/v1/projects/default/spans", timeout=60).content)
    for path in sorted(tmp_path.glob("spans.*")):
        assert {sample.span_id: sample.exchange for sample in read_files([path], [], reader())} == expected, path.name


def as_of_now(path):
    batch = TracesData.FromString(path.read_bytes())
    spans = [span for group in batch.resource_spans for scope in group.scope_spans for span in scope.spans]
    shift = time.time_ns() - max(span.end_time_unix_nano for span in spans)
    for span in spans:
        span.start_time_unix_nano += shift
        span.end_time_unix_nano += shift
    return batch.SerializeToString()


@pytest.mark.timeout(900)
def test_scores_fit_langfuses_api(python, api):  # noqa: F811
    assert publish([FLAWED, STAGING], langfuse=api.langfuse) == (2, 0)
    scores = [score for _, _, body in api.requests for score in body]
    subprocess.run([python, "-c", VALIDATE], input=json.dumps(scores), text=True, check=True)
