"""Loads LiteLLM so that it fetches and logs nothing, and looks models up in the table that it ships."""

import logging
import os
import subprocess
import sys
import threading
import warnings
from functools import cache
from importlib import import_module
from typing import Any

import msgspec

Facts = dict[str, Any]
"""A model's entry in LiteLLM's table. It is empty for an unknown model."""

_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
# Each of these quotes requests or replies at some level.
_TALKATIVE_LOGGERS = ("LiteLLM", "openai", "httpx", "httpcore", "botocore")
_PRINT_TABLE = "import json, litellm; print(); print(json.dumps(litellm.model_cost))"

_loading = threading.Lock()


def load_litellm() -> Any:
    """Takes seconds and some 200 MB the first time."""
    for name, value in _OFFLINE.items():
        os.environ.setdefault(name, value)
    litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    for name in _TALKATIVE_LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1 if name == "LiteLLM" else logging.WARNING)
    # This one quotes a reply of a shape that LiteLLM does not expect.
    warnings.filterwarnings("ignore", "Pydantic serializer warnings")
    return litellm


class Catalog:
    """Only the bundled table is read, because `get_model_info` asks some providers over the network."""

    def __init__(self) -> None:
        """Blocks for seconds the first time."""
        with _loading:
            copied = None if "litellm" in sys.modules else _table_of_another_process()
        self._table: dict[str, Any] = copied or load_litellm().model_cost

    def facts(self, provider: str, name: str) -> Facts:
        entry = self._table.get(f"{provider}/{name}") or self._table.get(name) or {}
        return msgspec.json.decode(entry, type=Facts) if isinstance(entry, msgspec.Raw) else entry


@cache
def _table_of_another_process() -> dict[str, msgspec.Raw] | None:
    """A process that needs only the table is spared the memory that LiteLLM would keep. None if that fails."""
    command = [sys.executable, "-P", "-c", _PRINT_TABLE]
    try:
        run = subprocess.run(
            command, env=_OFFLINE | dict(os.environ), stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
        return msgspec.json.decode(run.stdout.rstrip().rpartition(b"\n")[2], type=dict[str, msgspec.Raw])
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
        return None
