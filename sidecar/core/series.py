"""A series, which is one tenant in one domain, and how names are written in the store."""

import json
from hashlib import blake2b
from typing import NamedTuple, Self

MAX_LABEL_LENGTH = 100

OTHER = "_other"
"""The label for tenants, domains and versions past their cap."""
_leading_json = json.JSONDecoder().raw_decode


class Series(NamedTuple):
    tenant: str
    domain: str

    @property
    def key(self) -> str:
        """Its name in the store. It starts with `tenant_prefix`."""
        return tenant_prefix(self.tenant) + self.domain

    @classmethod
    def from_key(cls, key: str) -> Self:
        tenant, end = _leading_json(key)
        return cls(tenant, key[end:])


def tenant_prefix(tenant: str) -> str:
    """The prefix of a tenant's names in the store.

    It is quoted, so that no tenant's prefix is the start of another's.
    """
    return json.dumps(tenant)


def digest(*parts: str) -> str:
    """A short hash of the parts, for use as a name in the store."""
    return blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()


def short_label(value: str) -> str:
    """Shortens a long value. A hash at the end keeps it distinct from others with the same start."""
    return value if len(value) <= MAX_LABEL_LENGTH else f"{value[: MAX_LABEL_LENGTH - 9]}~{digest(value)[:8]}"
