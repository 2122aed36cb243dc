"""A tenant's settings that are set through the API. They lie over the same keys of the config file."""

from typing import Annotated, Any, Literal

from pydantic import Field

from sidecar.config.base import Section, Temperature
from sidecar.config.rules import Budget, Rules, Tenant
from sidecar.core.series import MAX_LABEL_LENGTH

MAX_DOMAINS = 100


class StoredRules(Section):
    """The keys mean what they do in `Rules`."""

    temperature: Temperature | None = None
    hallucination: Literal["partial", "minor", "none"] | None = None
    sample_rate: float | None = Field(None, ge=0, le=1, strict=True)
    budget: Budget | None = None

    def given(self) -> dict[str, Any]:
        return {key: value for key in StoredRules.model_fields if (value := getattr(self, key)) is not None}


class StoredSettings(StoredRules):
    domains: dict[Annotated[str, Field(min_length=1, max_length=MAX_LABEL_LENGTH)], StoredRules] = Field(
        {}, max_length=MAX_DOMAINS
    )

    def over(self, tenant: Tenant) -> Tenant:
        domains = {
            name: tenant.domains.get(name, Rules()).model_copy(update=rules.given())
            for name, rules in self.domains.items()
        }
        return tenant.model_copy(update=self.given() | {"domains": tenant.domains | domains})

    def to_json(self) -> dict[str, Any]:
        """Only what is set."""
        shown = self.model_dump(exclude_none=True)
        domains = {name: rules for name, rules in shown.pop("domains").items() if rules}
        return shown | {"domains": domains} if domains else shown

    def by_place(self) -> dict[tuple[str | None, str], Any]:
        """Each value as JSON, by its domain and its key. The domain is None for the tenant as a whole."""
        shown = self.to_json()
        levels = {None: shown} | shown.pop("domains", {})
        return {(domain, key): value for domain, rules in levels.items() for key, value in rules.items()}
