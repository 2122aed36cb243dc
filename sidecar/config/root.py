"""The config file as a whole."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sidecar.config.base import Duration, Secret, Section
from sidecar.config.kafka import KafkaConfig
from sidecar.config.notify import Receiver
from sidecar.config.otlp import OtlpConfig
from sidecar.config.outputs import ConsoleConfig
from sidecar.config.recent import FeedbackConfig, LookupConfig
from sidecar.config.redis import RedisConfig
from sidecar.config.rules import Budget, Domain, Rules, TemperatureBounds, Tenant
from sidecar.config.traces import TracesConfig
from sidecar.config.tracing_tools import LangfuseConfig, PhoenixConfig
from sidecar.core.series import MAX_LABEL_LENGTH
from sidecar.core.time import DAY
from tcva.criteria import BUILT_IN, RESERVED


class Check(Section):
    """A criterion of your own, graded by an LLM judge."""

    check: str = Field(min_length=1, max_length=2000)
    """What a good answer does, in plain language."""
    history: bool = False
    """Whether the judge also reads the earlier turns and the system prompt."""


class InboxConfig(Section):
    """The work that waits for a judge."""

    max_exchanges: int = Field(100_000, ge=1)
    """The most exchanges that wait."""
    max_megabytes: float = Field(256, gt=0)
    """The most text that waits."""
    when_full: Literal["thin", "pause"] = "thin"
    """`thin` drops from the longest backlogs at random and counts it. `pause` makes the sources wait."""
    horizon: Duration = Field(DAY, gt=0, le=30 * DAY)
    """How long a repeated exchange is recognised. Older records are skipped."""


class CacheConfig(Section):
    """The verdict cache."""

    ttl: Duration = Field(7 * DAY, gt=0)
    """How long verdicts are kept."""
    max_entries: int = Field(200_000, ge=1)
    """The most entries, one for each exchange and criterion. The oldest go first."""


class Limits(Section):
    """Caps on what traffic can create. Past them the label is `_other`. Configured names always keep their own."""

    tenants: int = Field(1000, ge=0)
    """Tenants that the config does not list."""
    domains: int = Field(100, ge=0)
    """Domains that the config does not list."""
    series: int = Field(2000, ge=0)
    """Pairs of a tenant and a domain."""
    answers_per_series: int = Field(50, ge=1)
    """Hallucinated answers kept for the console, for each series. Half as many with lesser flaws are kept too."""


class Config(Rules):
    """The sidecar's config file."""

    listen: str = "127.0.0.1:8642"
    """The address for OTLP over HTTP and gRPC, metrics, probes and the console. Any but loopback needs `token`."""
    token: Secret | None = None
    """The token that sends traces and shows every conversation. By default `TCVA_TOKEN`, where that is set."""
    kafka: KafkaConfig | None = None
    redis: RedisConfig | None = None
    otlp: OtlpConfig | None = None
    langfuse: LangfuseConfig | None = None
    phoenix: PhoenixConfig | None = None
    budget: Budget = Budget(usd=10)
    """The daily limit on the paid judge, over all tenants. `{}` lifts it."""
    tenant_budget: Budget | None = None
    """The daily limit for each tenant that has none of its own."""
    temperature_bounds: TemperatureBounds = TemperatureBounds()
    """What a tenant's token may set through the API, unless the tenant has bounds of its own."""
    checks: dict[str, Check] = {}
    """Criteria of your own, by name. They apply where `criteria` lists them."""
    domains: dict[str, Domain] = {}
    """Domains by name. The first whose `match` fits takes a trace."""
    tenants: dict[str, Tenant] = {}
    """Tenants by name."""
    notify: dict[str, Receiver] = {}
    """Receivers by name, to which the sidecar sends its alerts itself."""
    mask: bool = True
    """Whether keys, card numbers, e-mail addresses and phone numbers are masked as text is read."""
    traces: TracesConfig = TracesConfig()
    inbox: InboxConfig = InboxConfig()
    cache: CacheConfig = CacheConfig()
    lookup: LookupConfig = LookupConfig()
    feedback: FeedbackConfig = FeedbackConfig()
    limits: Limits = Limits()
    console: ConsoleConfig = ConsoleConfig()
    shutdown_grace: Duration = 20
    """How long judge calls in flight may take to finish after SIGTERM."""

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    def levels(self) -> Iterator[tuple[str, Rules]]:
        """Every place where rules are set, with the start of its keys' paths."""
        yield "", self
        yield from ((f"domains.{name}.", domain) for name, domain in self.domains.items())
        for name, tenant in self.tenants.items():
            yield f"tenants.{name}.", tenant
            yield from ((f"tenants.{name}.domains.{domain}.", rules) for domain, rules in tenant.domains.items())

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        host, _, port = listen.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise ValueError(f"{listen!r} is not an address: write it like 127.0.0.1:8642")
        return listen

    @field_validator("tenants", "domains", "checks", "notify", mode="before")
    @classmethod
    def _names(cls, section: object) -> object:
        if not isinstance(section, dict):
            return section
        if any(not 0 < len(str(name)) <= MAX_LABEL_LENGTH for name in section):
            raise ValueError(f"a name must have 1 to {MAX_LABEL_LENGTH} characters")
        return {name: {} if rules is None else rules for name, rules in section.items()}

    @model_validator(mode="after")
    def _known_criteria(self) -> Self:
        if taken := self.checks.keys() & RESERVED.keys():
            raise ValueError(f"checks.{taken.pop()}: that is a built-in criterion; choose another name")
        known = list(BUILT_IN | self.checks)
        for path, rules in self.levels():
            used = [("criteria", name) for name in rules.criteria or ()]
            used += [("alerts.floors", floor.criterion) for floor in (rules.alerts.floors if rules.alerts else ())]
            for key, name in used:
                if name not in known:
                    raise ValueError(
                        f"{path}{key}: {name!r} is unknown; use {', '.join(known)}, or define it under checks"
                    )
        return self
