"""How quickly the console answers with 1,000 series of five answers a minute, two criteria and a week of history.

uv run python -m benchmarks.console [SERIES]
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import aiohttp
from aiohttp import web
from msgspec.structs import replace
from playwright.async_api import async_playwright
from prometheus_client import CollectorRegistry

from benchmarks.alert_scale import ROUND, commit, traffic
from sidecar.alerts.projection import AlertProjection
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.config.stored import StoredSettings
from sidecar.console.report.period import day_of
from sidecar.console.rollup import summary
from sidecar.console.rollup.projection import SummaryProjection
from sidecar.console.routes import api_routes, page_routes
from sidecar.core.records import Sample
from sidecar.core.results import Outcome, Result
from sidecar.core.series import Series, digest
from sidecar.core.thumbs import Thumb
from sidecar.core.time import DAY
from sidecar.examples.failures import FailurePicker
from sidecar.examples.picker import Grade, collection_of, encode_answer
from sidecar.examples.recent import Recent, RecentExchange
from sidecar.http.access import Access
from sidecar.http.app import make_app
from sidecar.ledger import pages
from sidecar.ledger.entries import Entry
from sidecar.ledger.writer import LedgerWriter
from sidecar.pipeline.feedback import Feedback
from sidecar.sources.feedback import feedback_routes
from sidecar.store import make_store
from sidecar.store.expiring import ExpiringValue
from sidecar.telemetry.metrics import Metrics
from sidecar.tenants import settings
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span
from tcva.sentences import split_sentences
from tcva.verdicts import Verdict
from tests.support import installers
from tests.support.browser import CHROMIUM_FLAGS
from tests.support.services import Redis
from tests.tenants.questions import TOPICS

MODELS, REPEATS, TARGET = 4, 9, 0.3
KEPT = {Grade.HALLUCINATED: 50, Grade.FLAWED: 25, Grade.REFUSED: 10, Grade.SOUND: 5}
ASKED, INDEXED = 200, 80_000
QUESTIONS = [question for topic in TOPICS.values() for question in topic]
REFERENCE = json.loads((Path(__file__).parents[1] / "tests/data/reference-exchange.jsonl").read_text())


async def fill(store, everyone, policies, now):
    """A few series are folded and summed up for real. The others get copies, which cost as much to read."""
    summarizer, models = SummaryProjection(), everyone[:MODELS]
    for series in models:
        entries = traffic(series, now - 7 * DAY, 7 * DAY)
        await commit(
            store, await pages.fold(store, entries) | await summarizer.advance(store, entries, policies, now, True)
        )
        await commit(store, await pages.compact(store, series, 396 * DAY, now))
    ledgers = [await store.read_folder(pages.Page(0, 0).place(series)[0]) for series in models]
    for index, series in enumerate(everyone):
        copies = {pages.Page.from_name(name).place(series): page for name, page in ledgers[index % MODELS].items()}
        await commit(store, copies | {(pages.SERIES_FOLDER, series.key): b""})
    for name, content in (await store.read_folder(summary.FOLDER)).items():
        table = summary.SummaryTable.decode(content)
        values = table.pick(table.columns, [models[index % MODELS].key for index in range(len(everyone))])
        copies = summary.SummaryTable([series.key for series in everyone], table.columns, values)
        await commit(store, {(summary.FOLDER, name): copies.encode()})
    for series in everyone[::10]:
        await store.put([answer(series, grade, n, now) for grade, most in KEPT.items() for n in range(most)], now)
        await store.put([value for n in range(ASKED) for value in failure(series, n, policies, now)], now)
    await fill_lookup(store, everyone, policies, now)


def failure(series, number, policies, now):
    """Every question is different, so that each is embedded."""
    result = judged(series, Grade.HALLUCINATED, number, now)
    question = f"{QUESTIONS[number % len(QUESTIONS)]} It is for order {number} of {series.tenant}."
    exchange = replace(result.sample.exchange, question=question)
    return FailurePicker().pick(
        replace(result, sample=replace(result.sample, exchange=exchange)), series, policies, now
    )


async def fill_lookup(store, everyone, policies, now):
    """The first series gets a conversation of 100 turns, all thumbed down, and the others fill the index."""
    feedback, recent = Feedback(store, lambda: policies, Metrics()), Recent(store, policies, now)

    def turn(series, number, **fields):
        result = judged(series, Grade.SOUND, number, now)
        result = replace(result, sample=replace(result.sample, id=result.sample.key, **fields))
        return result, Entry.of(result, series)

    model = RecentExchange.of(*turn(everyone[1], 0))
    for series in everyone:
        ids = [digest(series.key, str(number)) for number in range(INDEXED // len(everyone))]
        await recent.update(
            [replace(model, answer_id=id, id=id, conversation=id[:5], **series._asdict()) for id in ids]
        )
    await feedback.record([turn(everyone[0], n, conversation="long", thumb=Thumb.DOWN) for n in range(100)])
    for series in everyone:
        await settings.update(store, series.tenant, lambda _: StoredSettings(sample_rate=1), "operator", now)


def answer(series, grade, number, now):
    result = judged(series, grade, number, now)
    return ExpiringValue(collection_of(series, grade), result.sample.key, encode_answer(result), now + DAY, 100)


def judged(series, grade, number, now):
    text, id = f"{REFERENCE['answer']} ({grade} {number})", digest(series.key, grade, str(number))
    exchange = Exchange(question=REFERENCE["question"], answer=text, evidence=tuple(REFERENCE["context"]))
    claims = Assessment(tuple(Claim(Span(*span), Verdict.MINOR, Span(0, 80, 0)) for span in split_sentences(text)))
    sample = Sample(key=id, time=now - number, exchange=exchange, **series._asdict())
    assessments = {"faithfulness": claims, "relevance": claims}
    return Result(sample=sample, outcome=Outcome.JUDGED, temperature=0.5, assessments=assessments)


async def follow(store, everyone, policies, now):
    """What the summary costs the replica that folds the journal."""
    projection, began = SummaryProjection(), time.process_time()
    await commit(store, await projection.advance(store, [], policies, now, True))
    print(f"Scoring every series again after a change of temperature: {time.process_time() - began:.1f} s of CPU")
    entries = [entry for series in everyone for entry in traffic(series, now - ROUND, ROUND)]
    began = time.process_time()
    writes = await projection.advance(store, entries, policies, now, True)
    written = sum(map(len, writes.values())) / 1e3
    print(f"Following the journal: {(time.process_time() - began) / ROUND:.2%} of a core, {written:.0f} KB a round")


async def time_pages(url, series, server_cpu):
    one, domain = series._asdict(), {"domain": series.domain}
    views = [
        ("overview", {}),
        ("series", one | {"range": "24h"}),
        ("series", one | {"range": "7d"}),
        ("series", domain),
    ]
    views += [
        ("answers", one),
        ("answers", domain),
        ("strictness", one | {"range": "7d"}),
        ("coverage", {"range": "7d"}),
        ("feedback", one | {"range": "7d"}),
        ("fixes", one),
        ("fixes", domain),
    ]
    print("\n| Page, in ms | API: CPU | API: median | Chromium: CPU | Click to drawn: median |\n|---|---|---|---|---|")
    slowest = 0
    async with aiohttp.ClientSession() as session, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=installers.chromium(), args=CHROMIUM_FLAGS)
        page = await browser.new_page()
        await page.goto(f"{url}/#/none")
        tools = await page.context.new_cdp_session(page)
        await tools.send("Performance.enable")

        async def browser_cpu():
            metrics = (await tools.send("Performance.getMetrics"))["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

        for name, parameters in views:
            took, cpu = [], server_cpu()
            for _ in range(REPEATS):
                began = time.perf_counter()
                async with session.get(f"{url}/api/{name}", params=parameters, raise_for_status=True) as reply:
                    await reply.read()
                took.append(time.perf_counter() - began)
            cpu = (server_cpu() - cpu) / REPEATS
            drawing = await browser_cpu()
            drawn = [await page.evaluate(DRAW, f"#/{name}?{urlencode(parameters | {'n': n})}") for n in range(REPEATS)]
            drawing = (await browser_cpu() - drawing) / REPEATS
            title = " ".join([name, parameters.get("range", ""), "of a domain" * (parameters == domain)]).split()
            figures = [cpu * 1e3, statistics.median(took) * 1e3, drawing * 1e3, statistics.median(drawn)]
            print(f"| {' '.join(title)} | {' | '.join(f'{each:.0f}' for each in figures)} |", flush=True)
            slowest = max(slowest, statistics.median(took))
    return slowest


async def time_requests(url, series, server_cpu):
    """Endpoints that are no page of their own, and the first call of one that loads a model and fills a cache."""
    tenant, week = f"/api/tenants/{series.tenant}", {"tenant": series.tenant, "from": day_of(time.time() - 7 * DAY)}
    votes = [{"id": digest(series.key, Grade.SOUND, str(n)), "feedback": "up"} for n in range(REPEATS)]
    requests = [
        ("fixes, the first time", "GET", "/api/fixes", series._asdict(), [None]),
        ("fixes of a domain, the first time", "GET", "/api/fixes", {"domain": series.domain}, [None]),
        ("fixes, waiting for the model", "GET", "/api/fixes", series._asdict() | {"wait": "true"}, [None]),
        ("fixes of a domain, waiting", "GET", "/api/fixes", {"domain": series.domain, "wait": "true"}, [None]),
        ("lookup of 100 turns", "GET", "/api/lookup", {"id": "long"}, [None] * REPEATS),
        ("report as a page", "GET", "/api/report", week | {"format": "html"}, [None] * REPEATS),
        ("read settings", "GET", tenant, {}, [None] * REPEATS),
        ("save settings", "PUT", tenant, {}, [{"temperature": 0.1 + n / 20} for n in range(REPEATS)]),
        ("send a thumb", "POST", "/v1/feedback", {}, votes),
    ]
    print("\n| Request, in ms | CPU | Median |\n|---|---|---|")
    slowest = 0
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for title, method, path, parameters, bodies in requests:
            took, cpu = [], server_cpu()
            for body in bodies:
                began = time.perf_counter()
                async with session.request(method, url + path, params=parameters, json=body) as reply:
                    await reply.read()
                took.append(time.perf_counter() - began)
            cpu, median = (server_cpu() - cpu) / len(bodies), statistics.median(took)
            print(f"| {title} | {cpu * 1e3:.0f} | {median * 1e3:.0f} |", flush=True)
            slowest = max(slowest, median if len(bodies) > 1 else 0)
    return slowest


DRAW = """async (address) => {
    const began = performance.now(), main = document.querySelector("main");
    location.hash = address;
    await new Promise((done) => new MutationObserver(done).observe(main, {childList: true}));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    if (main.querySelector(".alone")) throw new Error(main.textContent);
    return performance.now() - began;
}"""


async def measure(config, count, server_cpu):
    policies, now = Policies(config), time.time()
    everyone = [Series(f"tenant-{index}", f"domain-{index % 10}") for index in range(count)]
    async with aclosing(make_store(config)) as store:
        await store.open()
        await fill(store, everyone, policies, now)
        await follow(store, everyone, policies, now)
        await LedgerWriter(store, [AlertProjection()], lambda: policies).fold(now)
        probes, access = SimpleNamespace(why_not_alive=None, why_not_ready=None), Access(config)
        guarded = [*api_routes(store, lambda: policies), *feedback_routes(Feedback(store, lambda: policies, Metrics()))]
        app = make_app(probes, CollectorRegistry(), lambda: access, guarded, page_routes())
        runner = web.AppRunner(app)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        slowest = max([await timed(url, everyone[0], server_cpu) for timed in (time_requests, time_pages)])
        await runner.cleanup()
    return slowest


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder)) as redis:
        os.environ["TCVA_DATA_DIR"], client = folder, redis.client()
        os.environ.pop("TCVA_TOKEN", None)

        def with_redis():
            cpu = client.info("cpu")
            return time.process_time() + cpu["used_cpu_user"] + cpu["used_cpu_sys"]

        print("Redis")
        slowest = asyncio.run(measure(Config(redis={"url": redis.url}), count, with_redis))
        print("\nSQLite")
        slowest = max(slowest, asyncio.run(measure(Config(), count, time.process_time)))
    sys.exit(f"A page's median is over {TARGET * 1e3:.0f} ms" if slowest > TARGET else 0)
