"""Tells when the rules of a default tenant or domain are unsafe for text whose own is not known yet."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from sidecar.config.policy import Policies, Policy, for_domain
from sidecar.config.rules import Rules
from tcva.judges.settings import LOCAL


class Privacy:
    def __init__(self, policies: Policies) -> None:
        self._policies = policies
        self.is_at_risk = lru_cache(maxsize=8192)(self._is_at_risk)

    def _is_at_risk(self, tenant: str, domain: str, has_tenant: bool, has_domain: bool) -> bool:
        """Whether a name that is still missing could give the text another judge, or keep it for less long."""
        policies = self._policies
        assumed = policies.of(tenant, domain)
        others = self._other_series(tenant, domain, has_tenant, has_domain or self._is_listed(tenant, domain))
        return any(_exposes(assumed, policies.of(*series)) for series in others)

    def _is_listed(self, tenant: str, domain: str) -> bool:
        own = self._policies.tenants.get(tenant)
        return bool(for_domain(self._policies.config.domains, domain) or (own and for_domain(own.domains, domain)))

    def _other_series(self, tenant: str, domain: str, has_tenant: bool, has_domain: bool) -> Iterator[tuple[str, str]]:
        tenants = self._policies.tenants
        if not has_domain:
            yield from ((tenant, name) for name in _with_own_privacy(self._policies.config.domains))
        for name in tenants.keys() & {tenant} if has_tenant else tenants:
            yield name, domain
            if not has_domain:
                yield from ((name, each) for each in _with_own_privacy(tenants[name].domains))


privacy_of = lru_cache(maxsize=2)(Privacy)


def _with_own_privacy(domains: Mapping[str, Rules]) -> Iterator[str]:
    return (name for name, rules in domains.items() if rules.judge or rules.retention)


def _exposes(assumed: Policy, own: Policy) -> bool:
    """The local judge sends nothing anywhere, so it is safe for everyone."""
    leaves = assumed.judge != own.judge and assumed.judge.model != LOCAL
    return leaves or assumed.text_retention > own.text_retention
