"""What the judge must know of its model: its limits, its price, and what a request to it should hold."""

import os
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path

from msgspec import Struct

from tcva.judges.base import JudgeUnavailable
from tcva.judges.llm.catalog import Catalog, Facts, load_litellm
from tcva.judges.settings import EXAMPLE_MODEL, JudgeSettings

ASSUMED_WINDOW = 32_768
OLLAMA_WINDOW = 8192
ASSUMED_MAX_REPLY = 16_384
RETIREMENT_NOTICE_DAYS = 60

_SELF_HOSTED = ("ollama", "ollama_chat", "hosted_vllm", "lm_studio", "llamafile", "docker_model_runner")
_GATEWAYS = ("openai", "custom_openai", "openai_like", "litellm_proxy")
_OPENAI = ("openai", "azure")
_EFFORTS = ("none", "minimal", "low", "medium", "high")
_LONG_PROMPT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class Model(Struct, frozen=True):
    provider: str
    name: str
    """Without the provider."""
    facts: Facts
    window: int
    max_reply: int

    @property
    def self_hosted(self) -> bool:
        return self.provider in _SELF_HOSTED

    @property
    def maybe_self_hosted(self) -> bool:
        """An unknown name behind an OpenAI-compatible address is a small model, or an alias for a large one."""
        return self.self_hosted or (not self.facts and self.provider in _GATEWAYS)

    @property
    def takes_schema(self) -> bool:
        """False only where it is known not to."""
        return self.self_hosted or not self.facts or bool(self.facts.get("supports_response_schema"))

    @property
    def may_reason(self) -> bool:
        return bool(self.facts.get("supports_reasoning")) if self.facts else not self.maybe_self_hosted

    @property
    def limit_names(self) -> tuple[str, str]:
        """The two names for the limit on the reply, the likelier first.

        Small servers may silently ignore the new name, while models that need it refuse the old one, which is noticed.
        """
        needs_new = self.facts.get("litellm_provider") in _OPENAI if self.facts else not self.maybe_self_hosted
        return ("max_completion_tokens", "max_tokens") if needs_new else ("max_tokens", "max_completion_tokens")

    def reasons_at(self, effort: object) -> bool:
        """Only OpenAI's `none` is sure to mean none: for Gemini, LiteLLM turns it into the lowest level."""
        if self.facts.get("litellm_provider") in _OPENAI:
            return self.may_reason and (effort or self.facts.get("default_reasoning_effort")) != "none"
        return self.may_reason

    def takes_temperature(self, effort: object) -> bool:
        """False only where it is known not to. OpenAI's models take none while they reason."""
        if self.facts.get("litellm_provider") in _OPENAI and self.may_reason:
            return not self.reasons_at(effort)
        return self.facts.get("supports_sampling_params") is not False


def describe(settings: JudgeSettings) -> Model:
    """Blocks while LiteLLM's table loads."""
    provider, name = _provider_and_name(settings)
    catalog = Catalog()
    base_provider, _, base_name = str(settings.params.get("base_model") or "").partition("/")
    facts = (
        (base_name and catalog.facts(base_provider, base_name))
        or (base_provider and catalog.facts(provider, base_provider))
        or catalog.facts(provider, name)
    )
    window = settings.context_window or facts.get("max_input_tokens") or ASSUMED_WINDOW
    if provider.startswith("ollama"):
        # Ollama silently drops what exceeds its window, so the window that we plan for is the one that we ask for.
        window = int(str(settings.params.get("num_ctx") or settings.context_window or OLLAMA_WINDOW))
    return Model(provider, name, facts, window, min(facts.get("max_output_tokens") or ASSUMED_MAX_REPLY, window // 2))


def _provider_and_name(settings: JudgeSettings) -> tuple[str, str]:
    # With that variable, LiteLLM sends every model's requests to its proxy.
    if settings.model.startswith("openai/") and not os.environ.get("USE_LITELLM_PROXY"):
        return "openai", settings.model.removeprefix("openai/")
    litellm = load_litellm()
    try:
        name, provider, _, _ = litellm.get_llm_provider(settings.model, api_base=settings.api_base)
    except Exception:
        raise JudgeUnavailable(
            "unknown_model",
            f"the judge {settings.model!r} names no provider and no installed judge: write `local`, or a LiteLLM model "
            f"such as {EXAMPLE_MODEL}, or openai/NAME with api_base for a server of your own",
        ) from None
    if provider.startswith("ollama"):
        # LiteLLM would look up a model that it does not know with a blocking call, to Ollama's default address.
        free = {"litellm_provider": provider, "mode": "chat", "input_cost_per_token": 0, "output_cost_per_token": 0}
        litellm.model_cost.setdefault(f"{provider}/{name}", free)
    return provider, name


def least_effort(provider: str, name: str, facts: Facts) -> str | None:
    """The `reasoning_effort` that makes a model reason least. None where it does not reason unless asked to."""
    if provider.startswith("ollama"):
        return "low" if "gpt-oss" in name else "none"
    if not facts.get("supports_reasoning"):
        return None
    if levels := facts.get("reasoning_effort_levels"):
        return next((effort for effort in _EFFORTS if effort in levels), None)
    if facts.get("thinking_always_on"):
        return "low"
    if facts.get("supports_none_reasoning_effort") or facts.get("thinking_on_by_default"):
        return "none"
    maker = str(facts.get("litellm_provider"))
    # For these, LiteLLM turns `none` into the lowest level that the model has.
    if maker in ("gemini", "vertex_ai-language-models", "deepseek"):
        return "minimal" if facts.get("supports_none_reasoning_effort") is False else "none"
    if maker in _OPENAI or "gpt-" in name:
        return "minimal" if facts.get("supports_minimal_reasoning_effort") else "low"
    return None


def listed_cost(facts: Facts, prompt_tokens: int, completion_tokens: int, cached_tokens: int = 0) -> float | None:
    """US dollars at the table's rates, or None where it has none."""
    if "input_cost_per_token" not in facts or "output_cost_per_token" not in facts:
        return None
    tiers = (
        (int(hit[2]) * 1000, hit[1]) for key in facts if "above" in key if (hit := _LONG_PROMPT_RATE.fullmatch(key))
    )
    _, tier = max((each for each in tiers if each[0] < prompt_tokens), default=(0, ""))

    def rate(key: str) -> float:
        return float(facts.get(key + tier) or facts.get(key) or 0)

    sent = rate("input_cost_per_token")
    cached = cached_tokens * (rate("cache_read_input_token_cost") or sent)
    return (prompt_tokens - cached_tokens) * sent + cached + completion_tokens * rate("output_cost_per_token")


def retirement_date(facts: Facts) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(str(facts.get("deprecation_date")))
    return None


def retirement_warning(model: Model) -> str | None:
    """Says so if the provider ends the model soon, or has ended it."""
    ends, today = retirement_date(model.facts), datetime.now(UTC).date()
    if not ends or (ends - today).days > RETIREMENT_NOTICE_DAYS:
        return None
    verb = "retired" if ends < today else "retires"
    return f"by LiteLLM's table, the provider {verb} {model.name} on {ends}; choose a current model as the judge"


def address(settings: JudgeSettings) -> str | None:
    """The server that the config or the provider's usual variable names. None stands for the provider's own."""
    provider = settings.model.partition("/")[0].upper().removesuffix("_CHAT") if "/" in settings.model else "OPENAI"
    given = settings.api_base or os.environ.get(f"{provider}_BASE_URL") or os.environ.get(f"{provider}_API_BASE")
    return given.rstrip("/") if given else None


def read_key(settings: JudgeSettings, provider: str) -> str | None:
    """None leaves it to LiteLLM to find the provider's usual credentials."""
    if settings.api_key_file:
        key = _read_key_file(settings.api_key_file)
    elif settings.api_key_env:
        key = os.environ.get(settings.api_key_env, "").strip()
    elif provider == "openai":
        # A server of one's own often wants no key, but OpenAI's client does.
        return os.environ.get("OPENAI_API_KEY", "").strip() or ("unused" if address(settings) else None)
    else:
        return None
    if not key:
        place = settings.api_key_file or f"the environment variable {settings.api_key_env}"
        raise JudgeUnavailable("no_key", f"the judge's key in {place} is missing or empty") from None
    return key


def _read_key_file(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError as error:
        raise JudgeUnavailable("no_key", f"cannot read {path}: {error.strerror}") from None
