import asyncio

from sidecar.alerts.severity import severity_of
from sidecar.commands.erasure import erase_tenant
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.config.stored import StoredSettings
from sidecar.tenants import settings
from tests.console.exchanges import exchange
from tests.tenants.client import Client

ACME = "/api/tenants/acme"


def sources(level):
    return {key: (each["value"], each["source"], each["key"]) for key, each in level.items() if "value" in each}


async def test_settings_lie_over_the_files_on_every_replica_and_outlast_a_reload(serve, redis_config):
    config = {
        "redis": redis_config,
        "limits": {"tenants": 0},
        "tenant_budget": {"usd": 2},
        "domains": {"medical": {"temperature": 0.2}},
        "tenants": {"acme": {"temperature": 0.7, "hallucination": "none", "domains": {"medical": {"sample_rate": 1}}}},
    }
    first, second = await serve(**config), await serve(**config)
    api, given = (
        Client(first),
        {"temperature": "lenient", "sample_rate": 0.5, "domains": {"chat": {"temperature": 0.3}}},
    )
    page = await api.call("PUT", ACME, given)
    assert sources(page["settings"]) == {
        "temperature": (0.9, "store", "temperature"),
        "hallucination": ("none", "file", "tenants.acme.hallucination"),
        "sample_rate": (0.5, "store", "sample_rate"),
        "budget": ({"usd": 2}, "file", "tenant_budget"),
    }
    medical = sources(page["domains"]["medical"])
    assert medical["temperature"] == (0.2, "file", "domains.medical.temperature")
    assert medical["sample_rate"] == (1, "file", "tenants.acme.domains.medical.sample_rate")
    assert first.service.live.policies.of("acme", "chat@staging").temperature == 0.3
    await second.until(lambda: second.service.live.policies.of("acme", "chat").temperature == 0.3)
    second.write_config(**config, temperature=0.4)
    second.service.live.reload()
    assert [second.service.live.policies.of(name, "chat").temperature for name in ("acme", "elm")] == [0.3, 0.4]

    await api.call("PUT", "/api/tenants/birch", {"temperature": 0.1})
    await api.send(exchange(tenant="birch"), exchange(tenant="elm"))
    assert {key[0] for key in await api.settled()} == {"birch", "_other"}

    page = await api.call("PATCH", ACME, {"sample_rate": None, "budget": {"calls": 9}})
    assert page["stored"] == {"temperature": 0.9, "budget": {"calls": 9}, "domains": {"chat": {"temperature": 0.3}}}
    page = await api.call("DELETE", ACME)
    assert (page["stored"], page["settings"]["temperature"]["value"]) == ({}, 0.7)
    changes = [(each["before"], each["after"]) for each in page["changes"] if each["key"] == "sample_rate"]
    assert changes == [(0.5, None), (None, 0.5)]

    await erase_tenant(api.store, Config(), "birch")
    page = await api.get("tenants/birch")
    assert (page["stored"], page["changes"]) == ({}, [])


def test_stored_settings_do_not_list_a_tenant_for_paging_and_can_raise_the_sample_rate():
    policies = Policies(Config(sample_rate=0.1), {"acme": StoredSettings(temperature=0.2, sample_rate=0.6)})
    assert (severity_of(policies, ("acme", "chat"), lambda: False), policies.highest_sample_rate) == ("warning", 0.6)


async def test_a_tenants_token_sets_only_its_own_temperatures_within_bounds(serve, tokens):
    bounds = {"min": 0.2, "max": 0.7}
    running = await serve(tenants=tokens, temperature_bounds=bounds, domains={"medical": {"temperature": 0.3}})
    main, acme = Client(running, "main"), Client(running, "acme")
    await acme.send(exchange(domain="medical"))
    await main.call("PUT", ACME, {"sample_rate": 0.5, "temperature": 0.9})
    for body, status, cause in [
        ({"temperature": 0.8}, 403, "from 0.2 to 0.7"),
        ({"domains": {"medical": {"temperature": 0.5}}}, 403, "from 0.2 to 0.3 for medical"),
        ({"domains": {"made-up": {"temperature": 0.5}}}, 400, "nothing is recorded"),
        ({"sample_rate": 1}, 403, "not sample_rate"),
        ({"sample_rate": None}, 403, "not sample_rate"),
        ({"hallucination": "none"}, 403, "not hallucination"),
        ({"budget": {}}, 403, "not budget"),
    ]:
        for method in ("PUT", "PATCH"):
            assert cause in await acme.refusal(method, ACME, body, status)
    for method in ("GET", "PUT", "PATCH", "DELETE"):
        await Client(running, "birch").call(method, ACME, {"temperature": 0.5}, 403, tenant="birch")
    page = await acme.call("PUT", ACME, {"temperature": 0.4})
    assert (page["stored"], page["changes"][0]["by"]) == ({"temperature": 0.4, "sample_rate": 0.5}, "tenant")
    assert (await acme.call("DELETE", ACME))["stored"] == {"sample_rate": 0.5}

    for body, cause in [
        ({"temprature": 0.3}, "did you mean temperature?"),
        ({"token": "local"}, "use temperature, hallucination"),
        ({"temperature": 7}, "temperature"),
        ({"sample_rate": True}, "sample_rate"),
        ({"domains": {"chat": 0.3}}, "domains.chat"),
        (b"temperature=0.3", "JSON object"),
        (b"", "JSON object"),
    ]:
        assert cause in await main.refusal("PUT", ACME, body, 400)
    await main.call("PUT", "/api/tenants/_other", {}, 400)


async def test_changes_at_the_same_time_are_all_kept(store):
    def setting(domain):
        return lambda old: StoredSettings(domains=old.domains | {domain: {"temperature": 0.2}})

    await asyncio.gather(*(settings.update(store, "acme", setting(f"d{n}"), "operator", n) for n in range(8)))
    stored = await settings.read_tenant(store, "acme")
    assert (len(stored.settings.domains), len(stored.changes)) == (8, 8)
