"""How a judge is chosen and set up."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, model_validator

LOCAL = "local"


class JudgeSettings(BaseModel):
    """A judge. A plain name is short for `{model: name}`."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    model: str = LOCAL
    """`local`, or any LiteLLM model such as `openai/gpt-4.1-mini`."""
    api_base: str | None = None
    """The address of a server of your own."""
    api_key_env: str | None = None
    """The environment variable that holds the key, where it is not the provider's usual one."""
    api_key_file: Path | None = None
    """A file that holds the key."""
    timeout: float = Field(60, gt=0)
    """Seconds to wait for one reply."""
    max_concurrency: int = Field(256, ge=1)
    """The most calls in flight on a replica. Rate limits lower it while they last."""
    local_model: str | None = None
    """Another entailment model for the local judge, by Hugging Face name or folder."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) else value
