"""Caps the number of tenant and domain labels across all replicas. Names past a cap become `_other`."""

from collections.abc import Collection

from sidecar.config import Config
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
        self._config: Config | None = None
        self._until = 0.0

    async def resolve(self, wanted: Collection[Series], config: Config, now: float) -> dict[Series, Series]:
        if config is not self._config or now > self._until or len(self._known) > _MOST_REMEMBERED:
            self._known, self._config, self._until = {}, config, now + _REMEMBER_FOR
        known = self._known
        if new := [pair for pair in wanted if pair not in known]:
            known.update(zip(new, await self._reserve(new, config, now), strict=True))
        return {pair: known[pair] for pair in wanted}

    async def erase(self, tenant: str) -> None:
        for group in ("tenants", "series"):
            await self._store.release_labels(group, tenant_prefix(tenant))

    async def _reserve(self, pairs: list[Series], config: Config, now: float) -> list[Series]:
        free_tenants, free_domains = _exempt_from_caps(config)
        pairs = [Series(short_label(tenant), short_label(domain)) for tenant, domain in pairs]

        asked = {tenant: tenant_prefix(tenant) for tenant, _ in pairs if tenant not in free_tenants}
        no_tenants = await self._refused("tenants", asked, config.limits.tenants, now)
        asked = {domain: domain for _, domain in pairs if domain not in free_domains}
        no_domains = await self._refused("domains", asked, config.limits.domains, now)
        pairs = [Series(OTHER if t in no_tenants else t, OTHER if d in no_domains else d) for t, d in pairs]

        def fallback(pair: Series) -> Series:
            return Series(
                *(
                    name if name in free else OTHER
                    for name, free in zip(pair, (free_tenants, free_domains), strict=True)
                )
            )

        asked = {pair.key: pair.key for pair in pairs if fallback(pair) != pair}
        no_series = await self._refused("series", asked, config.limits.series, now)
        return [fallback(pair) if pair.key in no_series else pair for pair in pairs]

    async def _refused(self, group: str, names: dict[str, str], capacity: int, now: float) -> set[str]:
        """`names` maps each label to its name in the store."""
        reserved = await self._store.reserve_labels(group, list(names.values()), capacity, now, IDLE) if names else []
        return {label for label, fits in zip(names, reserved, strict=True) if not fits}


def _exempt_from_caps(config: Config) -> tuple[set[str], set[str]]:
    of_tenants = (domain for tenant in config.tenants.values() for domain in tenant.domains)
    return {DEFAULT_LABEL, OTHER, *config.tenants}, {DEFAULT_LABEL, OTHER, *config.domains, *of_tenants}
