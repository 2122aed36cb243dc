"""Loads LiteLLM so that it fetches and logs nothing, and looks up what is known of a model."""

import logging
import os
import warnings
from importlib import import_module
from types import ModuleType
from typing import Any

from msgspec import Struct

from tcva.judges.base import JudgeUnavailable
from tcva.judges.settings import JudgeSettings, Price

ASSUMED_WINDOW = 32_768
OLLAMA_WINDOW = 8192
ASSUMED_MAX_REPLY = 16_384

_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
# Each of these quotes requests or replies at some level.
_TALKATIVE_LOGGERS = ("LiteLLM", "openai", "httpx", "httpcore", "botocore")


class Model(Struct, frozen=True):
    provider: str
    window: int
    max_reply: int
    price: Price | None
    takes_schema: bool
    """False only where it is known not to."""
    self_hosted: bool
    """On Ollama, or unknown to LiteLLM and behind an `api_base`."""
    reasons: bool
    params: dict[str, Any]
    """What every call to this model needs."""


def load_litellm() -> ModuleType:
    """Takes seconds the first time."""
    for name, value in _OFFLINE.items():
        os.environ.setdefault(name, value)
    litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    for name in _TALKATIVE_LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1 if name == "LiteLLM" else logging.WARNING)
    # This one quotes a reply of a shape that LiteLLM does not expect.
    warnings.filterwarnings("ignore", "Pydantic serializer warnings")
    return import_module("litellm")


def describe(litellm: ModuleType, settings: JudgeSettings) -> Model:
    try:
        name, provider, _, _ = litellm.get_llm_provider(settings.model, api_base=settings.api_base)
    except Exception:
        raise JudgeUnavailable(
            "unknown_model",
            f"the judge {settings.model!r} names no provider: write `local`, or a LiteLLM model such as "
            "openai/gpt-4.1-mini, or openai/NAME with api_base for a server of your own",
        ) from None
    ollama = provider.startswith("ollama")
    if ollama:
        # LiteLLM would look up a model that it does not know with a blocking call, to Ollama's default address.
        free = {"litellm_provider": provider, "mode": "chat", "input_cost_per_token": 0, "output_cost_per_token": 0}
        litellm.model_cost.setdefault(f"{provider}/{name}", free)
    # The bundled table only: `get_model_info` asks some providers over the network.
    known = litellm.model_cost.get(f"{provider}/{name}") or litellm.model_cost.get(name) or {}
    price = None
    if "input_cost_per_token" in known and "output_cost_per_token" in known:
        price = Price(input=known["input_cost_per_token"] * 1e6, output=known["output_cost_per_token"] * 1e6)
    window = settings.context_window or known.get("max_input_tokens") or ASSUMED_WINDOW
    params = {}
    if ollama:
        # Ollama silently drops what exceeds its window, so the window must be the one that we plan for.
        window = params["num_ctx"] = settings.params.get("num_ctx") or settings.context_window or OLLAMA_WINDOW
    self_hosted = ollama or (not known and settings.api_base is not None)
    return Model(
        provider=provider,
        window=window,
        max_reply=min(known.get("max_output_tokens") or ASSUMED_MAX_REPLY, window // 2),
        price=settings.price or price,
        takes_schema=ollama or not known or bool(known.get("supports_response_schema")),
        self_hosted=self_hosted,
        reasons=bool(known.get("supports_reasoning")),
        params=params,
    )


def read_key(settings: JudgeSettings, provider: str) -> str | None:
    """None leaves it to LiteLLM to find the provider's usual credentials."""
    if settings.api_key_file:
        try:
            key = settings.api_key_file.read_text(errors="replace").strip()
        except OSError as error:
            raise JudgeUnavailable("no_key", f"cannot read {settings.api_key_file}: {error.strerror}") from None
    elif settings.api_key_env:
        key = os.environ.get(settings.api_key_env, "").strip()
    else:
        # A server of one's own often wants no key, but OpenAI's client does.
        keyless = provider == "openai" and settings.api_base and not os.environ.get("OPENAI_API_KEY")
        return "unused" if keyless else None
    if not key:
        place = settings.api_key_file or f"the environment variable {settings.api_key_env}"
        raise JudgeUnavailable("no_key", f"the judge's key in {place} is missing or empty") from None
    return key
