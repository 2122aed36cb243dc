"""Alerts that the sidecar sends itself, to receivers on loopback."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from click.testing import CliRunner
from msgspec.structs import replace

from sidecar.alerts.notify.notifier import Notifier
from sidecar.cli import main
from sidecar.commands.erasure import erase_tenant
from sidecar.config import Config
from sidecar.config.loading import validate_config
from sidecar.core.errors import UserError
from sidecar.store import open_store
from sidecar.telemetry.metrics import Metrics
from tests.ship.files import ROOT, document
from tests.ship.manual import Page
from tests.support.ledger_replica import Replica
from tests.support.traffic import START, answers

NOW = 200
INCIDENT = answers(0, NOW - 20, 2, 0.05) + answers(NOW - 20, NOW, 3, 0.8)
RECOVERY = answers(NOW, NOW + 40, 5, 0.03)


@pytest.fixture
async def hook():
    """`received` has the path, the body and the headers of what it took. `faults` are the next replies."""
    hook = SimpleNamespace(received=[], faults=[], attempts=0)

    async def take(request):
        hook.attempts += 1
        if hook.faults:
            return hook.faults.pop(0)
        hook.received.append((request.path[1:], await request.json(), request.headers))
        return web.Response()

    app = web.Application()
    app.router.add_post("/{name:.*}", take)
    async with Server(app, host="127.0.0.1") as server:
        hook.url = f"http://127.0.0.1:{server.port}"
        yield hook


@pytest.fixture
async def replica(hook):
    async with open_store(Config()) as store:
        yield Replica(store, notify={"team": {"url": f"{hook.url}/team"}})


def notifier(replica):
    return Notifier(replica.store, lambda: replica.policies, Metrics().notifications)


async def tick(notifiers, at, seconds=3):
    for second in range(seconds):
        await asyncio.gather(*(each.step(START + at * 60 + second) for each in notifiers))
        await asyncio.gather(*(each.finish() for each in notifiers))


def told(hook):
    return [(body["status"], len(body["alerts"])) for _, body, _ in hook.received]


async def test_each_change_is_sent_once_across_replicas_and_restarts(store, hook, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    replica = Replica(store, notify={"team": {"url": hook.url, "token": {"env": "KEY"}}})
    await replica.fold(NOW, INCIDENT)
    for at in NOW, NOW + 1:
        await tick([notifier(replica) for _ in range(3)], at)
    await replica.fold(NOW + 40, RECOVERY)
    for at in NOW + 40, NOW + 41:
        await tick([notifier(replica) for _ in range(3)], at)
    assert told(hook) == [("firing", 2), ("resolved", 2)]
    (_, firing, headers), (_, resolved, _) = hook.received
    labels = {"tenant": "acme", "domain": "chat", "criterion": "faithfulness", "severity": "page"}
    assert (firing["version"], firing["commonLabels"], headers["Authorization"]) == ("4", labels, "Bearer hunter2")
    began, ended = firing["alerts"][0], resolved["alerts"][0]
    assert began["labels"]["alertname"] == "HallucinationSpike"
    assert began["annotations"]["summary"] == "More hallucinated answers for acme in chat"
    assert (began["labels"], began["fingerprint"]) == (ended["labels"], ended["fingerprint"])
    assert began["endsAt"] < began["startsAt"] < ended["endsAt"]


async def test_a_receiver_that_fails_is_tried_again_after_the_pause_that_it_asks_for(replica, hook):
    moved = web.Response(status=307, headers={"Location": f"{hook.url}/elsewhere"})
    hook.faults += [web.Response(status=500), moved, web.Response(status=429, headers={"Retry-After": "20"})]
    await replica.fold(NOW, INCIDENT)
    own = [notifier(replica)]
    await tick(own, NOW, 25)
    assert (hook.attempts, hook.received) == (3, [])
    await tick(own, NOW + 0.5)
    assert (told(hook), hook.received[0][0]) == ([("firing", 2)], "team")


async def test_a_message_that_is_refused_blocks_no_other(replica, hook):
    hook.faults.append(web.Response(status=400))
    await replica.fold(NOW, INCIDENT + [replace(each, domain="chat@staging") for each in INCIDENT])
    await tick([notifier(replica)], NOW, 4)
    assert [body["commonLabels"]["severity"] for _, body, _ in hook.received] == ["warning", "page"]


async def test_a_receiver_that_was_down_for_the_whole_incident_hears_of_it(replica, hook):
    hook.faults.append(web.Response(status=503))
    await replica.fold(NOW, INCIDENT)
    await tick([notifier(replica)], NOW, 1)
    await replica.fold(NOW + 40, RECOVERY)
    await tick([notifier(replica)], NOW + 40)
    assert told(hook) == [("resolved", 2)]


async def test_alerts_go_by_tenant_and_severity_and_a_wide_incident_is_few_messages(replica, hook):
    routes = {"all": {}, "pages": {"severities": ["page"]}, "t3": {"tenants": ["t3"]}, "idle": {"tenants": ["x"]}}
    replica.configure(notify={name: route | {"url": f"{hook.url}/{name}"} for name, route in routes.items()})
    await replica.fold(NOW, [replace(each, tenant=f"t{number}") for number in range(12) for each in INCIDENT])
    await tick([notifier(replica)], NOW, 5)
    heard = sorted(
        (name, sorted({each["labels"].get("tenant", "") for each in body["alerts"]})) for name, body, _ in hook.received
    )
    assert heard == [("all", [""]), ("all", sorted(f"t{n}" for n in range(12))), ("pages", [""]), ("t3", ["t3"])]


async def test_names_stay_text_in_slack_and_through_apprise(replica, hook, monkeypatch):
    name = "<!channel> @everyone [a](b) <https://x.example|y>\n*z*"
    monkeypatch.setenv("SLACK", f"{hook.url}/slack")
    monkeypatch.setenv("APPRISE", f"{hook.url}/apprise".replace("http:", "json:"))
    replica.configure(notify={kind: {"kind": kind, "url": {"env": kind.upper()}} for kind in ("slack", "apprise")})
    await replica.fold(NOW, [replace(each, tenant=name) for each in INCIDENT])
    await tick([notifier(replica)], NOW)
    sent = {kind: body for kind, body, _ in hook.received}
    assert "&lt;!channel&gt;" in sent["slack"]["text"]
    assert "<!" not in json.dumps(sent) and "<https://x" not in json.dumps(sent)
    assert {block["text"]["type"] for block in sent["slack"]["blocks"] if "text" in block} == {"plain_text"}
    assert "everyone" in sent["apprise"]["message"]
    assert not set("@[*") & set(sent["apprise"]["title"] + sent["apprise"]["message"])


async def test_an_erased_tenant_is_not_named_again(replica, hook):
    await replica.fold(NOW, INCIDENT)
    await tick([notifier(replica)], NOW)
    await erase_tenant(replica.store, Config(), "acme")
    assert await replica.store.discard("notified:") == 0
    await tick([notifier(replica)], NOW + 1)
    assert told(hook) == [("firing", 2)]


@pytest.mark.parametrize(
    ("receiver", "cause"),
    [
        ({"kind": "slack", "url": "https://hooks.example/hunter2"}, "secrets stay out of the config file"),
        ({"url": "https://me:hunter2@hooks.example"}, "secrets stay out of the config file"),
        ({"url": "hooks.example/hunter2"}, "must start with http"),
        ({"url": "https://hooks.example", "severities": ["urgent"]}, "severities"),
    ],
)
def test_a_mistake_in_a_receiver_is_named_without_its_secret(receiver, cause):
    with pytest.raises(UserError, match=cause) as error:
        validate_config({"notify": {"team": receiver}}, "tcva.yaml")
    assert "hunter2" not in str(error.value)


async def test_the_recipe_passes_doctors_test_and_then_pages(serve, hook, monkeypatch):
    recipe = document(next(b.text for b in Page(ROOT / "docs/alerts.md").blocks("yaml") if "notify:" in b.text))
    for name, receiver in recipe["notify"].items():
        address = f"{hook.url}/{name}".replace("http:", "json:" if receiver.get("kind") == "apprise" else "http:")
        monkeypatch.setenv(receiver["url"]["env"], address)
    sidecar = await serve(**recipe)

    async def doctor(*options):
        arguments = ["doctor", "--json", "--config", str(sidecar.path), *options]
        lines = (await asyncio.to_thread(CliRunner().invoke, main, arguments)).stdout.splitlines()
        return [line for line in map(json.loads, lines) if line["check"] == "notify"]

    assert ([line["status"] for line in await doctor()], hook.attempts) == (["ok"] * 3, 0)
    hook.faults.append(web.Response(status=404))
    broken, *sound = await doctor("--notify")
    assert (broken["status"], broken["message"]) == ("failed", "team: it answered HTTP 404")
    assert ([line["status"] for line in sound], len(hook.received)) == (["ok"] * 2, 4)

    hook.received.clear()
    now, secret = time.time(), "Parking is free."
    await sidecar.post(
        *(
            {"id": n, "tenant": "acme", "time": now - 70 - 10 * n} | ({"answer": secret} if n < 30 else {})
            for n in range(150)
        )
    )
    await sidecar.until(lambda: {name for name, _, _ in hook.received} == recipe["notify"].keys())
    assert "Parking" not in repr(hook.received)
    assert sidecar.metric("tcva_notifications_total", outcome="failed") == 0
