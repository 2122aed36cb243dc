"""Settings that a domain or a tenant can override."""

from typing import Literal, Self

from pydantic import Field, model_validator

from sidecar.config.alerts import AlertSettings
from sidecar.config.base import Duration, Secret, Section, Temperature
from tcva.judges.settings import JudgeSettings
from tcva.temperature import HIGHEST, LOWEST

Grounding = Literal["auto", "required", "off"]


class Budget(Section):
    """A limit on the paid judge for each UTC day. What is left out has no limit."""

    usd: float | None = Field(None, ge=0)
    """Money, in US dollars."""
    tokens: int | None = Field(None, ge=0)
    """Prompt and completion tokens together."""
    calls: int | None = Field(None, ge=0)
    """Calls to the provider."""


class Retention(Section):
    """How long things are kept."""

    text: Duration | None = None
    """Judged answers for the console, and the judge's reasons: 7d unless set. With 0 no text outlives judging."""
    ledger: Duration | None = None
    """Tallies: 396d (13 months) unless set."""


class TemperatureBounds(Section):
    """The temperatures that a tenant may set with its own token."""

    min: Temperature = LOWEST
    """The strictest."""
    max: Temperature = HIGHEST
    """The most lenient. A domain's own `temperature` lowers it for that domain."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError("min is above max")
        return self


class Rules(Section):
    """What applies to a series. Whatever is left out comes from the level above."""

    temperature: Temperature | None = None
    """How strict scores are: 0.5 unless set."""
    hallucination: Literal["partial", "minor", "none"] | None = None
    """An answer is hallucinated when a claim gets this verdict or a worse one: `minor` unless set."""
    criteria: list[str] | None = Field(None, min_length=1)
    """What answers are judged on: faithfulness and relevance unless set."""
    judge: JudgeSettings | None = None
    """Who judges: `local` unless set."""
    guidance: str | None = Field(None, max_length=2000)
    """House rules for an LLM judge, in a few plain sentences. Those of the levels above hold too."""
    sample_rate: float | None = Field(None, ge=0, le=1)
    """The share of traces that is judged: 1 unless set."""
    grounding: Grounding | None = None
    """Whether answers must rest on evidence. With `auto`, the default, they must where the trace shows some."""
    budget: Budget | None = None
    """A limit on this level's own spending. The limits of the levels above hold too."""
    alerts: AlertSettings | None = None
    retention: Retention | None = None


class Domain(Rules):
    """A kind of traffic."""

    match: dict[str, str | list[str]] = {}
    """Attributes, with shell-style patterns, that all must fit for a trace to be in this domain."""


class Tenant(Rules):
    """A customer or team."""

    domains: dict[str, Rules] = {}
    """The tenant's own settings for a domain."""
    token: Secret | None = None
    """A token that sends and shows only this tenant's conversations."""
    temperature_bounds: TemperatureBounds | None = None
    """What that token may set, in place of the top level's `temperature_bounds`."""
