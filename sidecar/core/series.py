"""A series, which is one tenant in one domain, and how names are written in the store."""

import json
from hashlib import blake2b
from typing import NamedTuple, Self

MAX_LABEL_LENGTH = 100

OTHER = "_other"
"""The label of whatever is past a cap."""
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
    """Starts the names of a tenant's data. The quotes keep one tenant's prefix from starting another's."""
    return json.dumps(tenant)


def digest(*parts: str) -> str:
    """A short name for the parts, in the store."""
    return blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()


def short_label(value: str) -> str:
    """Cuts a long value, and keeps it apart from others that start the same."""
    return value if len(value) <= MAX_LABEL_LENGTH else f"{value[: MAX_LABEL_LENGTH - 9]}~{digest(value)[:8]}"
