"""How a judge is chosen and set up."""

import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

LOCAL = "local"
EXAMPLE_MODEL = "openai/gpt-6-luna"
SMALLEST_WINDOW = 2048

_SECRET_PARAM = re.compile(r"api_key|.*(secret|password|session_token|ad_token).*")
_OWN_PARAMS = ("model", "messages", "api_base", "timeout", "stream", "n", "max_retries", "num_retries")


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    input: float = Field(ge=0)
    """For prompt tokens."""
    output: float = Field(ge=0)
    """For completion tokens."""


class JudgeSettings(BaseModel):
    """A judge. A plain name is short for `{model: name}`."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, hide_input_in_errors=True)

    model: str = Field(LOCAL, min_length=1)
    """`local`, any LiteLLM model such as `openai/gpt-6-luna`, or the name of an installed judge."""
    api_base: str | None = None
    """The address of a server of your own."""
    api_key_env: str | None = None
    """The environment variable that holds the key, where it is not the provider's usual one."""
    api_key_file: Path | None = None
    """A file that holds the key. It is read again when the provider turns the key down."""
    timeout: float = Field(60, gt=0)
    """Seconds to wait for one reply."""
    max_concurrency: int = Field(256, ge=1)
    """The most calls in flight on a replica. Rate limits lower it while they last."""
    context_window: int | None = Field(None, ge=SMALLEST_WINDOW)
    """Tokens that one call may take. Unless set: the model's own where known, 8192 on Ollama, else 32768."""
    price: Price | None = None
    """What the model costs, where LiteLLM does not know or you pay another rate."""
    params: dict[str, JsonValue] = {}
    """Further arguments for LiteLLM, such as `reasoning_effort` or `aws_region_name`, or for an installed judge."""
    screen: Literal["local"] | None = None
    """With `local`, the local judge reads every answer, and the model decides those that it doubts or cannot judge."""
    audit_rate: float = Field(0.1, ge=0, le=1)
    """The share of answers that pass the screen and go to the model all the same, so that rates include its misses."""
    local_model: str | None = None
    """Another entailment model for the local judge, by Hugging Face name or folder."""

    def split(self) -> tuple["JudgeSettings", "JudgeSettings"]:
        """The settings of the screen, and of the model behind it."""
        return JudgeSettings(local_model=self.local_model), self.model_copy(update={"screen": None})

    def __hash__(self) -> int:
        # `params` cannot be hashed. Equality still tells apart settings that differ only there.
        return hash((self.model, self.api_base, self.screen, self.local_model))

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) else value

    @field_validator("api_base")
    @classmethod
    def _web_address(cls, address: str | None) -> str | None:
        if address is not None and urlsplit(address).scheme not in ("http", "https"):
            raise ValueError("write a whole address, like http://localhost:8080/v1")
        return address

    @field_validator("params")
    @classmethod
    def _free_params(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in params:
            if _SECRET_PARAM.fullmatch(name):
                raise ValueError(f"{name}: secrets stay out of the config; use the environment or api_key_file")
            if name in _OWN_PARAMS:
                raise ValueError(f"{name} is set by the judge itself")
        return params

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model == LOCAL and (self.screen or self.api_base):
            raise ValueError(f"screen and api_base are for an LLM: also set model, such as {EXAMPLE_MODEL}")
        if self.api_key_env and self.api_key_file:
            raise ValueError("give either api_key_env or api_key_file")
        return self
