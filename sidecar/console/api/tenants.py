"""A tenant's settings: what applies, where each value comes from, and changing those that the store holds."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from sidecar.config.loading import validate_section
from sidecar.config.policy import Policies, for_domain
from sidecar.config.rules import Tenant
from sidecar.config.stored import StoredRules, StoredSettings
from sidecar.console.request import ApiRequest
from sidecar.core.errors import UserError
from sidecar.core.series import MAX_LABEL_LENGTH, OTHER
from sidecar.core.time import iso_time
from sidecar.http.access import Refused
from sidecar.tenants import settings
from sidecar.tenants.settings import Author, Stored

Json = dict[str, Any]


async def get(request: ApiRequest) -> Json:
    return await _shown(request, await settings.read_tenant(request.store, _tenant(request)))


async def put(request: ApiRequest) -> Json:
    """Replaces the stored settings. A tenant's token replaces only their temperatures."""
    given = _body(request)
    return await _change(request, lambda old: _merged(_out_of_reach(request, old), given))


async def patch(request: ApiRequest) -> Json:
    """Changes the keys that the body names, and removes those that it sets to null."""
    given = _body(request)
    return await _change(request, lambda old: _merged(old.to_json(), given))


async def delete(request: ApiRequest) -> Json:
    return await _change(request, lambda old: _out_of_reach(request, old))


def bounds_of(request: ApiRequest, tenant: str, domain: str | None) -> tuple[float, float]:
    """The temperatures that the tenant's own token may set. It cannot be more lenient than the file's domain."""
    config = request.policies.config
    own = config.tenants.get(tenant, Tenant())
    bounds = own.temperature_bounds or config.temperature_bounds
    ceilings = (rules.temperature for rules in for_domain(config.domains, domain or "").values())
    highest = min(bounds.max, next(filter(None, ceilings), bounds.max))
    return min(bounds.min, highest), highest


def _tenant(request: ApiRequest) -> str:
    tenant = request.required("tenant")
    if tenant == OTHER or len(tenant) > MAX_LABEL_LENGTH or not tenant.isprintable() or tenant != tenant.strip():
        raise Refused(400, f"a tenant's name has 1 to {MAX_LABEL_LENGTH} printable characters, and is not {OTHER}")
    return tenant


def _body(request: ApiRequest) -> Json:
    try:
        return msgspec.json.decode(request.body, type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Refused(400, 'the body must be a JSON object, such as {"temperature": 0.3}') from None


def _merged(old: Any, changes: Any, depth: int = 4) -> Any:
    """JSON Merge Patch (RFC 7396), down to the depth of the settings. Validation refuses anything deeper."""
    if not isinstance(changes, dict) or not depth:
        return changes
    old = old if isinstance(old, dict) else {}
    merged = old | {key: _merged(old.get(key), value, depth - 1) for key, value in changes.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _out_of_reach(request: ApiRequest, old: StoredSettings) -> Json:
    """The stored settings that the caller may not change."""
    if request.caller.tenant is None:
        return {}
    no_temperature = {"temperature": None}
    return dict(_merged(old.to_json(), no_temperature | {"domains": dict.fromkeys(old.domains, no_temperature)}))


async def _change(request: ApiRequest, edit: Callable[[StoredSettings], Json]) -> Json:
    tenant, domains = _tenant(request), await _domains(request)
    by: Author = "operator" if request.caller.tenant is None else "tenant"

    def checked(old: StoredSettings) -> StoredSettings:
        try:
            new = validate_section(StoredSettings, edit(old), "the settings")
        except UserError as error:
            raise Refused(400, str(error).replace("\n ", "")) from None
        if by == "tenant":
            _check_own(request, old, new, domains)
        return new

    return await _shown(request, await settings.update(request.store, tenant, checked, by, request.now))


def _check_own(request: ApiRequest, old: StoredSettings, new: StoredSettings, domains: set[str]) -> None:
    before, after = old.by_place(), new.by_place()
    for (domain, key), value in (dict.fromkeys(before) | after).items():
        if value == before.get((domain, key)):
            continue
        if key != "temperature":
            raise Refused(403, f"a tenant's token may set only temperatures, and not {key}")
        if value is None:
            continue
        # A domain that has settings is exempt from the caps on labels.
        if domain is not None and domain not in domains:
            raise Refused(400, f"nothing is recorded for the domain {domain!r}")
        lowest, highest = bounds_of(request, _tenant(request), domain)
        if not lowest <= value <= highest:
            place = "" if domain is None else f" for {domain}"
            raise Refused(403, f"this token may set a temperature from {lowest:g} to {highest:g}{place}")


async def _domains(request: ApiRequest) -> set[str]:
    listed = request.policies.config.tenants.get(_tenant(request), Tenant()).domains
    return {series.domain for series in await request.all_series()} - {OTHER} | set(listed)


async def _shown(request: ApiRequest, stored: Stored) -> Json:
    tenant = _tenant(request)
    policies = Policies(request.policies.config, {tenant: stored.settings})

    def level(domain: str | None) -> Json:
        policy = policies.of(tenant, domain or "")
        # Wider budgets hold too, but they are not this tenant's to see.
        own = [budget for (owner, name), budget in policy.budgets if owner and (name is None) == (domain is None)]
        values = {key: getattr(policy, key) for key in ("temperature", "hallucination", "sample_rate")}
        shown = {}
        for key, value in (values | {"budget": own[0] if own else None}).items():
            found = (source for source in _sources(policies, tenant, domain, key) if source[2] == value)
            source, path, _ = next(found, ("default", None, None))
            plain = own[0].model_dump(exclude_none=True) if key == "budget" and own else value
            shown[key] = {"value": plain, "source": source, "key": path}
        return shown | {
            "temperature_bounds": dict(zip(("min", "max"), bounds_of(request, tenant, domain), strict=True))
        }

    domains = sorted(await _domains(request) | set(stored.settings.domains))
    return {
        "tenant": tenant,
        "stored": stored.settings.to_json(),
        "may_set": ["temperature"] if request.caller.tenant else list(StoredRules.model_fields),
        "settings": level(None),
        "domains": {domain: level(domain) for domain in domains},
        "changes": [msgspec.structs.asdict(each) | {"time": iso_time(each.time)} for each in reversed(stored.changes)],
    }


def _sources(policies: Policies, tenant: str, domain: str | None, key: str) -> Iterator[tuple[str, str, Any]]:
    """Each place that sets the key, nearest first: `store` or `file`, the path there, and the value."""
    config, stored = policies.config, policies.stored[tenant]
    listed = config.tenants.get(tenant, Tenant())
    levels: list[tuple[str, str, Any]] = []
    for name in for_domain(policies.tenants[tenant].domains, domain or ""):
        levels.append(("store", f"domains.{name}.", stored.domains.get(name)))
        levels.append(("file", f"tenants.{tenant}.domains.{name}.", listed.domains.get(name)))
    if key != "budget" or domain is None:
        levels += [("store", "", stored), ("file", f"tenants.{tenant}.", listed)]
    if key != "budget":
        of_domain = for_domain(config.domains, domain or "").items()
        levels += [*(("file", f"domains.{name}.", rules) for name, rules in of_domain), ("file", "", config)]
    yield from (
        (at, path + key, value) for at, path, rules in levels if (value := getattr(rules, key, None)) is not None
    )
    if key == "budget" and domain is None and config.tenant_budget:
        yield "file", "tenant_budget", config.tenant_budget
