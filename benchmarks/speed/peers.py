"""Installs each peer in an environment of its own, and talks to it there."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed.server import MODEL
from tests.support import installers

PEERS = {
    "ragas": ["ragas==0.4.3", "langchain-community==0.4.1", "openai[aiohttp]==3.77.0"],
    "deepeval": ["deepeval==4.3.1", "openai[aiohttp]==3.77.0"],
    "eval-ai-library": ["eval-ai-library==0.8.2", "litellm==1.102.0"],
}
_OFFLINE = {
    "RAGAS_DO_NOT_TRACK": "true",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "YES",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_DISABLE_LEGACY_KEYFILE": "1",
    "DEEPEVAL_FILE_SYSTEM": "READ_ONLY",
    "CONFIDENT_TRACING_ENABLED": "NO",
    "TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}


def title(name):
    return PEERS[name][0].replace("==", " ")


def install(name):
    """The Python of the peer's environment."""
    packages, uv = [*PEERS[name], "uvloop"], shutil.which("uv") or Path(__file__).parents[2] / ".tools/uv/bin/uv"

    def fill(folder):
        installers.run(uv, "venv", "--python", sys.executable, folder)
        installers.run(uv, "pip", "install", "--compile-bytecode", "--python", folder / "bin/python", *packages)

    return installers.install_once(name, fill, f"{packages} {sys.version}") / "bin/python"


@contextmanager
def running(name, server):
    """Gives a function from a request of peer_process.py to its CPU seconds and results."""
    # Nothing of the caller's environment goes along, so no real key or address can be used.
    environment = _OFFLINE | {"HOME": str(server.folder), "PATH": os.defpath}
    environment |= {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": server.api_base}
    command = [install(name), "-I", Path(__file__).with_name("peer_process.py"), name, MODEL]
    log = server.folder / f"{name}.log"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def ask(**request):
        print(json.dumps(request), file=process.stdin, flush=True)
        if not (reply := process.stdout.readline()):
            raise RuntimeError(f"{name} ended:\n{log.read_text()[-3000:]}")
        return json.loads(reply)

    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=server.folder, env=environment, stderr=errors, **pipes) as process,
    ):
        try:
            yield ask
        finally:
            process.kill()
