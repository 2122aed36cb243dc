"""Caps the number of tenant and domain labels across all replicas. Names past a cap become `_other`."""

from collections.abc import Collection

from sidecar.config.policy import Policies
from sidecar.core.records import DEFAULT_LABEL
from sidecar.core.series import OTHER, Series, short_label, tenant_prefix
from sidecar.core.time import DAY
from sidecar.store.counters import LabelSlots

IDLE = 7 * DAY
"""A label that is not seen for this long frees its slot."""

_REMEMBER_FOR = 600.0
_MOST_REMEMBERED = 20_000


class LabelCaps:
    def __init__(self, store: LabelSlots) -> None:
        self._store = store
        self._known: dict[Series, Series] = {}
        self._policies: Policies | None = None
        self._until = 0.0

    async def resolve(self, wanted: Collection[Series], policies: Policies, now: float) -> dict[Series, Series]:
        if policies is not self._policies or now > self._until or len(self._known) > _MOST_REMEMBERED:
            self._known, self._policies, self._until = {}, policies, now + _REMEMBER_FOR
        known = self._known
        if new := [pair for pair in wanted if pair not in known]:
            known.update(zip(new, await self._reserve(new, policies, now), strict=True))
        return {pair: known[pair] for pair in wanted}

    async def erase(self, tenant: str) -> None:
        for group in ("tenants", "series"):
            await self._store.release_labels(group, tenant_prefix(tenant))

    async def _reserve(self, wanted: list[Series], policies: Policies, now: float) -> list[Series]:
        config, (free_tenants, ruled_domains) = policies.config, _configured(policies)
        free_tenants |= {DEFAULT_LABEL, OTHER}
        fallbacks = [
            Series(tenant if tenant in free_tenants else OTHER, _overflow_domain(domain, ruled_domains))
            for tenant, domain in wanted
        ]
        pairs = [Series(short_label(tenant), _short_domain(domain, ruled_domains)) for tenant, domain in wanted]
        both = list(zip(pairs, fallbacks, strict=True))

        asked = {pair.tenant: tenant_prefix(pair.tenant) for pair, other in both if pair.tenant != other.tenant}
        no_tenants = await self._refused("tenants", asked, config.limits.tenants, now)
        asked = {pair.domain: pair.domain for pair, other in both if pair.domain != other.domain}
        no_domains = await self._refused("domains", asked, config.limits.domains, now)
        both = [
            (Series(OTHER if tenant in no_tenants else tenant, other.domain if domain in no_domains else domain), other)
            for (tenant, domain), other in both
        ]

        asked = {pair.key: pair.key for pair, other in both if pair != other}
        no_series = await self._refused("series", asked, config.limits.series, now)
        return [other if pair.key in no_series else pair for pair, other in both]

    async def _refused(self, group: str, names: dict[str, str], capacity: int, now: float) -> set[str]:
        """`names` maps each label to its name in the store."""
        reserved = await self._store.reserve_labels(group, list(names.values()), capacity, now, IDLE) if names else []
        return {label for label, fits in zip(names, reserved, strict=True) if not fits}


def is_overflow(series: Series) -> bool:
    return series.tenant == OTHER or series.domain.rpartition("@")[2] == OTHER


def _configured(policies: Policies) -> tuple[set[str], set[str]]:
    """The tenants and domains that have rules. They are exempt from the caps."""
    of_tenants = (domain for tenant in policies.tenants.values() for domain in tenant.domains)
    return set(policies.tenants), {*policies.config.domains, *of_tenants}


def _base(domain: str, ruled: set[str]) -> str:
    """The nearest domain whose rules it follows, or an empty string."""
    while domain and domain not in ruled:
        domain = domain.rpartition("@")[0]
    return domain


def _overflow_domain(domain: str, ruled: set[str]) -> str:
    """`medical@eu` becomes `medical@_other`, so that its alerts and retention still follow the rules of `medical`."""
    if domain in ruled or domain == DEFAULT_LABEL:
        return domain
    return f"{base}@{OTHER}" if (base := _base(domain, ruled)) else OTHER


def _short_domain(domain: str, ruled: set[str]) -> str:
    short = short_label(domain)
    return short if _base(short, ruled) == _base(domain, ruled) else _overflow_domain(domain, ruled)
