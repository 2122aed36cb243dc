"""Works out the settings for one series from the config's global, domain and tenant levels."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from sidecar.config import Config
from sidecar.config.alerts import AlertSettings
from sidecar.config.base import Section
from sidecar.config.root import CacheConfig
from sidecar.config.rules import Budget, Grounding, Retention, Rules, Tenant
from sidecar.config.sampling import is_sampled
from sidecar.config.stored import StoredSettings
from sidecar.core.records import Sample
from sidecar.core.series import digest
from sidecar.core.time import DAY
from tcva.criteria import BUILT_IN, DEFAULT_CRITERIA, Criterion
from tcva.judges import Judge
from tcva.judges.settings import LOCAL, JudgeSettings
from tcva.temperature import DEFAULT
from tcva.verdicts import Verdict

TEXT_RETENTION = 7 * DAY
LEDGER_RETENTION = 396 * DAY
_UNLISTED = Tenant()

S = TypeVar("S", bound=Section)
BudgetScope = tuple[str | None, str | None]
"""A tenant and a domain, where None stands for all of them."""


class Policy(Struct, frozen=True):
    tenant: str | None
    temperature: float
    hallucination: Verdict
    criteria: tuple[Criterion, ...]
    judge: JudgeSettings
    guidance: str
    sample_rate: float
    grounding: Grounding
    budgets: tuple[tuple[BudgetScope, Budget], ...]
    alerts: AlertSettings
    text_retention: float
    ledger_retention: float
    cache: CacheConfig
    hold_unsampled: bool = False
    """Whether what the sample rate leaves out is read and held, in case its user thumbs it down."""

    def judge_version(self, judge: Judge) -> str:
        """House rules change verdicts as a new prompt does, so baselines must start again with them."""
        return f"{judge.version}-{digest(self.guidance)[:6]}" if self.guidance else judge.version


class Policies:
    """The policies under one config and the tenants' stored settings. A change of either makes a new one."""

    def __init__(self, config: Config, stored: Mapping[str, StoredSettings] = MappingProxyType({})) -> None:
        self.config, self.stored = config, stored
        changed = {name: each.over(config.tenants.get(name, _UNLISTED)) for name, each in stored.items()}
        self.tenants = config.tenants | changed
        """Every tenant with settings. Only those that the file lists, in `config.tenants`, page for that reason."""
        self.of = lru_cache(maxsize=8192)(self._resolve)
        """The policy of a tenant and a domain. With no tenant, that of the domain as a whole."""
        levels = config.model_copy(update={"tenants": self.tenants}).levels()
        rates = [rules.sample_rate for _, rules in levels if rules.sample_rate is not None]
        self.highest_sample_rate = 1.0 if config.sample_rate is None or _holds_unsampled(config) else max(rates)
        """The sample rate for a trace whose series is not known yet."""

    def is_sampled(self, sample: Sample) -> bool:
        """Whether the sample is kept at its own series' sample rate."""
        key = sample.trace_id.lower() if sample.trace_id else sample.key
        return is_sampled(key, self.of(sample.tenant, sample.domain).sample_rate)

    def weighted(self, sample: Sample) -> Sample:
        """The sample with the weight that its series' sample rate gives it.

        One with `always_judge` may have been kept although that rate leaves it out. It gets weight 0.
        """
        rate = self.of(sample.tenant, sample.domain).sample_rate
        if rate >= 1:
            return sample
        left_out = not rate or (sample.always_judge and not self.is_sampled(sample))
        return replace(sample, weight=0.0 if left_out else sample.weight / rate)

    def judges(self) -> set[JudgeSettings]:
        named = {rules.judge for _, rules in self.config.levels() if rules.judge}
        return named | {self.config.judge or JudgeSettings()}

    def _resolve(self, tenant: str | None, domain: str) -> Policy:
        config = self.config
        of_tenant = self.tenants.get(tenant) if tenant else None
        of_domain = for_domain(config.domains, domain)
        of_both = for_domain(of_tenant.domains if of_tenant else {}, domain)
        levels = [rules for rules in (*of_both.values(), of_tenant, *of_domain.values(), config) if rules]
        budgets: list[tuple[BudgetScope, Budget | None]] = [
            ((None, None), config.budget),
            *_nearest_budget(None, of_domain),
            ((tenant, None), (of_tenant.budget if of_tenant else None) or config.tenant_budget),
            *_nearest_budget(tenant, of_both),
        ]
        temperatures = of_tenant.temperature if of_tenant else None, _first(of_domain.values(), "temperature", None)
        strictest = min(filter(None, temperatures), default=config.temperature or DEFAULT)
        names = _first(levels, "criteria", [criterion.name for criterion in DEFAULT_CRITERIA])
        retention = _merged(Retention, [rules.retention for rules in levels])
        judge = _first(levels, "judge", JudgeSettings())
        guidance = " ".join(rules.guidance for rules in reversed(levels) if rules.guidance).strip()
        sample_rate = _first(levels, "sample_rate", 1.0)
        text_retention = TEXT_RETENTION if retention.text is None else retention.text
        return Policy(
            tenant=tenant,
            temperature=_first(of_both.values(), "temperature", strictest),
            hallucination=Verdict(_first(levels, "hallucination", Verdict.MINOR)),
            criteria=tuple(map(self._criterion, dict.fromkeys(names))),
            judge=judge,
            guidance="" if judge.model == LOCAL else guidance,
            sample_rate=sample_rate,
            grounding=_first(levels, "grounding", "auto"),
            budgets=tuple((scope, budget) for scope, budget in budgets if budget and budget != Budget()),
            alerts=_merged(AlertSettings, [rules.alerts for rules in levels]),
            text_retention=text_retention,
            ledger_retention=LEDGER_RETENTION if retention.ledger is None else retention.ledger,
            cache=config.cache,
            hold_unsampled=bool(_holds_unsampled(config) and sample_rate and text_retention),
        )

    def _criterion(self, name: str) -> Criterion:
        own = self.config.checks.get(name)
        return Criterion(name, own.check, own.history) if own else BUILT_IN[name]


def for_domain(levels: Mapping[str, Rules], domain: str) -> dict[str, Rules]:
    """The domain's rules by name, nearest first: `medical@staging` takes from `medical` what it does not set."""
    found = {}
    while domain:
        if domain in levels:
            found[domain] = levels[domain]
        domain = domain.rpartition("@")[0]
    return found


def _holds_unsampled(config: Config) -> bool:
    return bool(config.feedback.hold_unsampled and config.feedback.hold and config.lookup.ttl)


def _nearest_budget(tenant: str | None, levels: Mapping[str, Rules]) -> Sequence[tuple[BudgetScope, Budget]]:
    """An environment with no budget of its own spends from that of its base domain."""
    return [((tenant, name), rules.budget) for name, rules in levels.items() if rules.budget is not None][:1]


def _first(levels: Iterable[Rules], key: str, default: object) -> Any:
    return next((value for rules in levels if (value := getattr(rules, key)) is not None), default)


def _merged(kind: type[S], sections: Sequence[S | None]) -> S:
    """Each key from the first section that sets it."""
    keys = {key: getattr(each, key) for each in reversed(sections) if each for key in each.model_fields_set}
    return kind().model_copy(update=keys)
