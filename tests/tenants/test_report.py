import csv
import io
import json
import re

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from sidecar.alerts.alert import Alert
from sidecar.alerts.repository import alerts_place
from sidecar.alerts.watches import AlertName, Watch
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.console.report import formats
from sidecar.console.report.figures import tenant_report
from sidecar.console.report.period import Period
from sidecar.core.errors import UserError
from sidecar.core.results import Outcome
from sidecar.core.series import Series
from sidecar.core.thumbs import Thumb
from sidecar.ledger import pages
from sidecar.ledger.entries import Entry
from sidecar.tenants.scoring_history import ScoringHistory
from tests.console.exchanges import INVENTION, exchange, invented
from tests.support.traffic import DAY, INVENTED, START, answers
from tests.tenants.client import Client

HOSTILE = '=1+<script>"x"'
MARCH = START + 70 * 86400


async def test_a_months_figures_are_weighted_and_stop_at_its_edges(store):
    month = [*answers(0, 20 * DAY, 0.02, 0.05, judge="old"), *answers(20 * DAY, 31 * DAY, 0.02, 0.05, judge="new")]
    month += answers(0, 31 * DAY, 0.005, 0.3, domain=HOSTILE, weight=10, judge="old")
    outside = [*answers(-DAY, 0, 0.1, 1, judge="old"), *answers(31 * DAY, 32 * DAY, 0.1, 1, judge="newer")]
    outside += answers(0, DAY, 0.1, 1, tenant="birch")
    more = [Entry(START, "acme", "chat", outcome=Outcome.SKIPPED, reason="budget", weight=0)] * 3
    more += [month[n].vote(Thumb.UP if n else Thumb.DOWN, 1) for n in range(4)]
    series, history = [Series("acme", "chat"), Series("acme", HOSTILE)], ScoringHistory()
    watch, minute = Watch("acme", "chat", "old", AlertName.HALLUCINATION_SPIKE, "faithfulness"), START // 60
    alert = Alert(watch, minute + DAY, minute + DAY, 0.05, 0.3, 40, end=minute + 2 * DAY, ending="recovered")
    alerts = [replace(alert, start=minute - 9, end=minute - 1), replace(alert, borrowed=True)]

    async def commit(writes):
        await store.commit(await store.read_journal(0), writes)

    await commit(await pages.fold(store, month + outside + more) | {alerts_place(series[0]): msgpack.encode(alerts)})
    for day, temperature in ((-5, 0.5), (9, 0.2), (40, 0.3)):
        policies = Policies(Config(domains={"chat": {"temperature": temperature}}))
        await commit(await history.advance(store, [], policies, START + day * 86400, True))
    await commit(await pages.compact(store, series[0], 10**9, MARCH))
    report = await tenant_report(store, policies, series, Period.parse("2026-01", None, None, MARCH), MARCH)

    flagged, weights = report["signals"][0], sum(each.weight for each in month)
    true = sum(each.weight for each in month if each.tallies["faithfulness"] == INVENTED) / weights
    assert (flagged["value"], flagged["answers"], len(flagged["daily"])) == (round(true, 4), len(month), 31)
    assert flagged["low"] < true - 0.03 and true + 0.03 < flagged["high"]
    assert [report["coverage"][key] for key in ("judged", "skipped", "stood_for")] == [len(month), 3, weights]
    assert (report["signals"][-1]["signal"], report["signals"][-1]["value"]) == ("thumbed_down", 0.25)
    assert [(each["started_at"][:10], each["usual"]) for each in report["incidents"]] == [("2026-01-02", None)]
    assert [(each["time"][:10], each["setting"], each["before"], each["after"]) for each in report["changes"]] == [
        ("2026-01-10", "temperature", 0.5, 0.2),
        ("2026-01-21", "judge", "old", "new"),
    ]

    page = formats.write(report, "html").decode()
    assert f"{flagged['value']:.1%}" in page and page.count("<svg") == 11 and "&lt;script&gt;" in page
    assert not re.search(r"<script|src=|href=|url\(|birch", page)
    rows = list(csv.DictReader(io.StringIO(formats.write(report, "csv").decode("utf-8-sig"))))
    assert {row["domain"] for row in rows} == {"", "chat", f"'{HOSTILE}"}
    assert (rows[0]["day"], rows[0]["measure"], float(rows[0]["value"])) == ("", "hallucinated", flagged["value"])
    assert json.loads(formats.write(report, "json"))["complete"]
    empty = await tenant_report(store, policies, series, Period.parse("2025-06", None, None, MARCH), MARCH)
    assert b"No answer was scored" in formats.write(empty, "html") and formats.write(empty, "csv")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("2025-12", None, None), ("2025-12-01", "2025-12-31")),
        (("2024-02", None, None), ("2024-02-01", "2024-02-29")),
        ((None, None, None), ("2026-03-01", "2026-03-12")),
        ((None, "2026-02-27", "9999-12-31"), ("2026-02-27", "2026-03-12")),
        (("December", None, None), "not a month"),
        (("9999-12", None, None), "not begun"),
        (("2026-01", "2026-01-05", None), "either"),
        ((None, "2026-02-30", None), "not a date"),
        ((None, "2026-02-02", "2026-02-01"), "before the first"),
        ((None, "2020-01-01", None), "at most 400"),
    ],
)
def test_periods(given, expected):
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            Period.parse(*given, MARCH)
    else:
        days = Period.parse(*given, MARCH).days
        assert (days[0], days[-1]) == expected


async def test_a_tenant_gets_its_own_report_with_text_only_if_it_asks(serve, tokens):
    running = await serve(tenants=tokens)
    await Client(running, "main").send(exchange(), invented(), invented("The moon is ours.", tenant="birch"))
    acme = Client(running, "acme")
    for format in formats.CONTENT_TYPES:
        assert INVENTION not in str(await acme.get("report", format=format))
    page = await acme.get("report", format="html", text="true")
    assert INVENTION in page and "moon" not in page
    await acme.call("GET", "/api/report", status=403, tenant="birch")
    assert "not a month" in await acme.refusal("GET", "/api/report", None, 400, month="13")
