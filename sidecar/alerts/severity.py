"""Decides whether an alert pages someone."""

from collections.abc import Callable

from sidecar.alerts.watches import Scope
from sidecar.config.alerts import Severity
from sidecar.config.policy import Policies


def severity_of(policies: Policies, scope: Scope, is_most_of_domain: Callable[[], bool]) -> Severity:
    tenant, domain = scope
    if severity := policies.of(tenant, domain).alerts.severity:
        return severity
    # Environments other than production have domains like `chat@staging`.
    if "@" in domain:
        return "warning"
    # A tenant with most of a domain's traffic must page, since the domain's alert leaves out its worst tenant.
    return "page" if tenant is None or tenant in policies.config.tenants or is_most_of_domain() else "warning"
