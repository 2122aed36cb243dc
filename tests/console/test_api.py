import asyncio
import json
import time
from urllib.parse import urlencode

import pytest
from ruamel.yaml import YAML

import tcva
from sidecar.commands.erasure import erase_tenant
from sidecar.config import Config
from sidecar.config.loading import validate_config
from sidecar.console.api.strictness import config_lines
from sidecar.console.routes import ENDPOINTS
from sidecar.core.errors import UserError
from sidecar.core.series import Series
from sidecar.core.time import DAY
from sidecar.examples.picker import PINNED, Grade, collection_of
from sidecar.examples.repository import Examples
from sidecar.store import open_store
from tests.console.exchanges import FACT, INVENTION, exchange, incident, invented

ACME = Series("acme", "billing")
SCOPE = ACME._asdict()


class Console:
    def __init__(self, running, token=None):
        self.running, self.store = running, running.service.store
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def call(self, method, name, **parameters):
        body = None if method == "GET" else b""
        return await self.running.request(f"/api/{name}?{urlencode(parameters)}", body, **self.headers)

    async def get(self, name, **parameters):
        reply = await self.call("GET", name, **parameters)
        assert reply.status == 200, await reply.text()
        return await reply.json()

    async def until(self, condition):
        async with asyncio.timeout(90):
            while not (found := await condition()):
                await asyncio.sleep(0.1)
        return found

    async def send(self, *exchanges):
        """Returns when the overview counts them."""

        async def ended():
            return sum(row["exchanges"] for row in (await self.get("overview"))["series"] if row["tenant"])

        async def has_all():
            return await ended() == expected

        expected = await ended() + len(exchanges)
        body = "\n".join(map(json.dumps, exchanges))
        assert (await self.running.request("/v1/exchanges", body, **self.headers)).status == 200
        await self.until(has_all)

    async def alert(self, tenant="acme", signal="hallucinated"):
        async def spike():
            rows = [row for row in (await self.get("overview"))["series"] if row["tenant"] == tenant]
            return next((each for row in rows for each in row["alerts"] if each["signal"] == signal), None)

        return await self.until(spike)

    async def pinned(self):
        return await self.store.list_latest(collection_of(ACME, PINNED), 100, time.time())


async def test_answers_come_worst_first_with_their_claims_beside_the_evidence(serve):
    console = Console(await serve(console={"trace_url": 'https://jaeger.example/trace/{trace_id}?q={"a":"{tenant}"}'}))
    worst = exchange(f"🙂 {FACT} 🙂 {INVENTION} So is lunch.", trace_id="ab/../#1")
    await console.send(
        exchange(), invented(), invented(), worst, exchange("Sorry, no."), exchange("It is so (partial).")
    )
    listed = await console.get("answers", **SCOPE)
    grades = [(row["grade"], row["copies"]) for row in listed["answers"]]
    assert grades == [("hallucinated", 1), ("hallucinated", 2), ("refused", 1), ("flawed", 1), ("sound", 1)]
    assert listed["answers"][1]["worst"] == {"criterion": "faithfulness", "verdict": "none", "text": INVENTION}
    assert listed["sources"] == [], "a document that is in every answer explains none"
    assert (await console.get("answers", **SCOPE, source="another"))["answers"] == []

    first, second = [await console.get("answer", **SCOPE, id=row["id"]) for row in listed["answers"][:2]]
    shown = first["criteria"]["faithfulness"]
    assert "".join(part["text"] for part in shown["parts"]) == worst["answer"]
    assert [part["text"] for part in shown["parts"] if part["claim"] is not None] == [
        c["text"] for c in shown["claims"]
    ]
    assert second["criteria"]["faithfulness"]["claims"][0]["evidence"]["text"] == FACT
    assert second["criteria"]["faithfulness"]["claims"][0]["more_evidence"] == []
    assert first["trace_url"] == 'https://jaeger.example/trace/ab%2F..%2F%231?q={"a":"acme"}'
    assert second["trace_url"] is None


async def test_strictness_has_the_librarys_score_at_every_temperature(serve, llm):
    console = Console(await serve(temperature=0.333))
    await console.send(exchange(), exchange(), invented(), invented("Maybe so (minor)."))
    calls, page = llm.calls, await console.get("strictness", **SCOPE)
    verdicts = [["fully"], ["fully"], ["fully", "none"], ["fully", "minor"]]
    assert len(page["temperatures"]) == 92 and 0.333 in page["temperatures"]
    for temperature, mean, histogram in zip(page["temperatures"], page["means"], page["histograms"], strict=True):
        scores = [tcva.score(each, temperature) for each in verdicts]
        assert mean == pytest.approx(sum(scores) / 4, abs=1e-4)
        assert sum(histogram[:5]) == sum(score < 0.5 for score in scores)
    assert llm.calls == calls


@pytest.mark.parametrize("name", ["acme", "no", "0.5", "null", "a: b # c", "*x", "x\n  token: 1", "é" * 100, "<<", "~"])
def test_config_lines_hold_any_name_as_a_name(name):
    config = Config.model_validate(YAML(typ="safe", pure=True).load(config_lines(Series(name, name)) + "0.35"))
    assert list(config.tenants) == [name]
    assert config.tenants[name].domains[name].temperature == 0.35


async def test_labels_export_as_plain_exchanges_and_can_be_taken_back(serve):
    console = Console(await serve())
    await console.send(exchange(), invented(), invented("Lunch is free.", human=1))
    rows = (await console.get("answers", **SCOPE))["answers"]
    assert [row["label"] for row in rows] == [None] * 3
    for row, label in [*zip(rows, ["right", "wrong", "right"], strict=True), (rows[0], "")]:
        assert (await console.call("POST", "label", **SCOPE, id=row["id"], label=label)).status == 200
    assert [row["label"] for row in (await console.get("answers", **SCOPE))["answers"]] == [None, "wrong", "right"]
    exported = list(map(json.loads, (await (await console.call("GET", "labels")).text()).splitlines()))
    assert [(row["human"], row["context"], row["answer"] == FACT) for row in exported] == [
        (0, [FACT], False),
        (1, [FACT], True),
    ]


async def test_an_alerts_examples_outlast_the_others_until_the_tenant_is_erased(serve):
    running = await serve(limits={"answers_per_series": 12})
    console = Console(running)
    await console.send(*incident())
    alert = await console.alert()
    await console.until(console.pinned)

    async def kept(days):
        examples = Examples(console.store, running.service.live.policies, time.time() + days * DAY)
        return [example.result.hallucinated for example in await examples.worst_first([ACME])]

    assert await kept(8) == await kept(27) == [True] * 10
    assert await kept(29) == []
    await console.store.discard(collection_of(ACME, Grade.HALLUCINATED))
    (row,) = (await console.get("answers", **SCOPE, alert=alert["id"]))["answers"]
    assert (row["worst"]["text"], row["copies"]) == (INVENTION, 10)

    await console.call("POST", "label", **SCOPE, id=row["id"], label="wrong")
    await erase_tenant(console.store, running.service.live.policies.config, "acme")
    assert await kept(0) == []
    assert (await console.get("overview"))["series"] == (await console.get("coverage"))["series"] == []


async def test_an_erasure_while_examples_are_being_pinned_leaves_none(serve, monkeypatch):
    running, keep, erased = await serve(), Examples.copy_to, []

    async def keep_after_erasure(examples, *arguments):
        await erase_tenant(examples.store, examples.policies.config, "acme")
        await keep(examples, *arguments)
        erased.append(len(await Console(running).pinned()))

    monkeypatch.setattr(Examples, "copy_to", keep_after_erasure)
    await running.post(*incident())
    await running.until(lambda: erased)
    await running.stop()
    async with open_store(Config()) as store:
        assert erased[0] and await store.list_latest(collection_of(ACME, PINNED), 100, time.time()) == []


async def test_a_spike_of_refusals_leads_to_the_refusals(serve):
    console = Console(await serve())
    refusals = [exchange("Sorry, no.", 1 + step / 2) for step in range(40)]
    await console.send(*incident()[:300], invented(minutes_ago=2), *refusals)
    await console.alert(signal="refused")
    rows = (await console.get("answers", **SCOPE, alert="RefusalSpike"))["answers"]
    assert [(row["grade"], row["worst"]["text"]) for row in rows] == [("refused", "Sorry, no.")]


async def test_a_drop_over_many_tenants_leads_to_their_answers(serve):
    console = Console(await serve())
    tenants = [f"t{number}" for number in range(30)]
    await console.send(*(each | {"tenant": tenants[place % 30]} for place, each in enumerate(incident())))
    alert = await console.alert(tenant=None)
    page = await console.get("series", domain="billing", alert=alert["alert"])
    assert [each["id"] for each in page["alerts"] if each["focus"]] == [alert["id"]]
    rows = (await console.get("answers", domain="billing", alert=alert["id"]))["answers"]
    assert {row["worst"]["text"] for row in rows} == {INVENTION}
    assert len({row["tenant"] for row in rows}) == 8


async def test_no_text_is_kept_or_shown_at_retention_zero(serve):
    running = await serve(tenants={"acme": {"retention": {"text": 0}}})
    console = Console(running)
    await console.send(*incident(), invented(tenant="birch"))
    alert = await console.alert()
    page = await console.get("answers", **SCOPE, alert=alert["id"])
    assert (page["keeps_text"], page["answers"], await console.pinned()) == (False, [], [])

    (row,) = (await console.get("answers", tenant="birch", domain="billing"))["answers"]
    running.write_config(retention={"text": 0})
    await running.until(lambda: not running.service.live.policies.of("birch", "billing").text_retention)
    assert (await console.call("GET", "answer", tenant="birch", domain="billing", id=row["id"])).status == 404


async def test_a_tenants_token_reaches_only_that_tenant_in_every_endpoint(serve, monkeypatch):
    monkeypatch.setenv("TCVA_TOKEN", "main")
    monkeypatch.setenv("BIRCH_TOKEN", "birch-token")
    running = await serve(tenants={"birch": {"token": {"env": "BIRCH_TOKEN"}}})
    main, birch = Console(running, "main"), Console(running, "birch-token")
    await main.send(*incident(), exchange(tenant="birch"))
    await main.alert()
    theirs = (await main.get("answers", **SCOPE))["answers"][0]["id"]
    await main.call("POST", "label", **SCOPE, id=theirs, label="wrong")
    await main.call("POST", "review", **SCOPE)

    for method, path in (each for each in ENDPOINTS if "{tenant}" not in each[1]):
        name = path.removeprefix("/api/")
        assert (await Console(running).call(method, name, **SCOPE, id=theirs)).status == 401
        assert (await birch.call(method, name, **SCOPE, id=theirs)).status == 403
        for parameters in ({}, {"domain": "billing", "id": theirs}, {"tenant": "", "domain": "billing"}):
            reply = await birch.call(method, name, **parameters)
            assert reply.status in ((400, 404) if name in ("accept", "label", "review/label") else (200, 400, 404))
            assert not [word for word in ("acme", INVENTION, "v2", '"tenant":null') if word in await reply.text()]
    page = await birch.get("coverage")
    assert (page["totals"]["judged"], page["intake"]) == (1, None)
    assert [row["tenant"] for row in (await birch.get("overview"))["series"]] == ["birch"]


async def test_coverage_says_what_became_of_the_traffic_and_why(serve):
    console = Console(await serve(domains={"ignored": {"sample_rate": 0}}))
    await console.running.request("/v1/exchanges", json.dumps(exchange(domain="ignored")) + "\n[1]\n")
    await console.send(exchange(), exchange(), exchange("Sorry, no.", domain="rude"), exchange(context=None))
    await console.running.post(exchange(minutes_ago=4 * 60))

    async def counted():
        page = await console.get("coverage", range="1h")
        return [(each["gap"], each["count"]) for each in page["gaps"]] == [("earlier", 1)] and page

    page = await console.until(counted)
    assert [page["totals"][name] for name in ("judged", "skipped", "failed", "cached")] == [3, 1, 0, 1]
    assert page["totals"]["calls"] > 0
    reasons = page["reasons"] + page["unscored"] + page["intake"]["left_out"]
    assert {each["reason"] or each["fate"] for each in reasons} == {"refusal", "no_evidence", "malformed", "unsampled"}
    assert all(each["explanation"] for each in reasons)
    health = {row["domain"]: row["health"] for row in (await console.get("overview"))["series"]}
    assert health == {"billing": "warming_up", "rude": "unjudged"}


async def test_bad_requests_get_their_cause(serve):
    console = Console(await serve())
    await console.send(exchange())
    for name, parameters, status, cause in [
        ("series", {}, 400, "`domain` is needed"),
        ("series", SCOPE | {"range": "2h"}, 400, "one of 1h"),
        ("series", {"domain": "billing", "range": "7d"}, 400, "one of 1h, 6h, 24h"),
        ("series", SCOPE | {"tenant": b"\xff\0"}, 404, "nothing is recorded"),
        ("series", {"domain": "other"}, 404, "nothing is recorded"),
        ("answers", {"domain": "other"}, 404, "nothing is recorded"),
        ("answers", SCOPE | {"grade": "awful"}, 400, "grade"),
        ("answer", SCOPE | {"id": b"\xed\xa0\x80"}, 404, "no longer kept"),
        ("overview", {"tennant": "acme"}, 400, "tennant"),
    ]:
        reply = await console.call("GET", name, **parameters)
        assert reply.status == status and cause in (await reply.json())["message"]


async def test_pages_are_public_and_locked_down_and_other_origins_get_nothing(serve):
    running = await serve()
    for path in ("/", "/static/app.js", "/api/overview"):
        headers = (await running.request(path)).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert (headers["X-Content-Type-Options"], headers["X-Frame-Options"]) == ("nosniff", "DENY")
    assert (await running.request("/", Sec_Fetch_Site="cross-site")).status == 200
    assert (await running.request("/static/%2e%2e/routes.py")).status == 404
    for method, path in ENDPOINTS:
        url, headers = running.service.url + path.format(tenant="acme"), {"Origin": "https://other.example"}
        async with running.client.request(method, url, headers=headers) as reply:
            assert reply.status == 403


@pytest.mark.parametrize(
    "template",
    [
        "javascript:go({id})",
        "data:text/html,{id}",
        "{id}",
        "//t.example/{id}",
        "https://{tenant}/",
        "https://t.example{id}",
        "https://t.example/{traceid}",
        "https://t.example/",
    ],
)
def test_a_trace_link_must_be_a_web_address_that_traffic_cannot_redirect(template):
    with pytest.raises(UserError, match=r"console\.trace_url"):
        validate_config({"console": {"trace_url": template}}, "tcva.yaml")
