"""What a request asks for, and what its caller may see of that."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from sidecar.config.policy import Policies
from sidecar.console.rollup.summary import range_start
from sidecar.core.series import Series
from sidecar.core.time import DAY, HOUR
from sidecar.examples.picker import Grade
from sidecar.http.access import Caller, Refused
from sidecar.ledger import pages
from sidecar.store.base import Store

RANGES = {"1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY, "1y": 365 * DAY}


class Query(Struct, frozen=True, forbid_unknown_fields=True):
    tenant: str | None = None
    domain: str | None = None
    range: str | None = None
    alert: str | None = None
    """A name, or the id of one alert."""
    criterion: str | None = None
    id: str | None = None
    grade: Grade | None = None
    baseline: str | None = None
    candidate: str | None = None
    margin: str | None = None
    since: str | None = None
    source: str | None = None
    month: str | None = None
    first_day: str | None = field(default=None, name="from")
    last_day: str | None = field(default=None, name="to")
    format: Literal["json", "csv", "html"] = "json"
    text: Literal["true", "false"] = "false"
    wait: Literal["true", "false"] = "false"
    label: Literal["right", "wrong", "unsure"] | None = None


def parse_query(parameters: Mapping[str, str], caller: Caller) -> Query:
    """A tenant's token always gives a query for that tenant, so no endpoint needs a check of its own."""
    try:
        query = msgspec.convert({name: value for name, value in parameters.items() if value}, Query)
    except msgspec.ValidationError as error:
        raise Refused(400, f"bad parameter: {error}") from None
    if caller.tenant is not None and query.tenant not in (None, caller.tenant):
        raise Refused(403, "this token does not reach that tenant")
    return replace(query, tenant=caller.tenant or query.tenant)


class Download(NamedTuple):
    """A reply that browsers save as a file."""

    body: bytes
    content_type: str
    name: str


class ApiRequest(NamedTuple):
    """One request to the API."""

    store: Store
    policies: Policies
    query: Query
    now: float
    caller: Caller = Caller()
    body: bytes = b""

    def required(self, name: str) -> str:
        if (value := getattr(self.query, name)) is None:
            raise Refused(400, f"the parameter `{name}` is needed")
        return str(value)

    def range(self, default: str, longest: float = RANGES["1y"]) -> str:
        name, offered = self.query.range or default, [name for name, length in RANGES.items() if length <= longest]
        if name not in offered:
            raise Refused(400, f"`range` must be one of {', '.join(offered)}")
        return name

    def since(self, name: str) -> float:
        """When the range of that name starts."""
        return range_start(RANGES[name], self.now)

    def covers(self, tenant: str | None, domain: str) -> bool:
        return self.query.tenant in (None, tenant) and self.query.domain in (None, domain)

    async def all_series(self) -> list[Series]:
        return [series for series in await pages.all_series(self.store) if self.covers(*series)]

    def series(self) -> Series:
        return Series(self.required("tenant"), self.required("domain"))

    async def known_series(self) -> Series:
        series = self.series()
        if await self.store.read([(pages.SERIES_FOLDER, series.key)]) == [None]:
            raise Refused(404, "nothing is recorded for that tenant and domain")
        return series
