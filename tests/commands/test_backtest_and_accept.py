import asyncio
import json

import pytest
from click.testing import CliRunner
from msgspec import msgpack

from sidecar.alerts.projection import AlertProjection
from sidecar.cli import main
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.time import iso_time
from sidecar.ledger.writer import LedgerWriter
from sidecar.store import open_store
from sidecar.store.inbox import FinishedJob, Timing
from tests.support.traffic import START, answers

TRAFFIC = answers(0, 600, 2, 0.05) + answers(600, 610, 5, 1)


def tcva(*words, given=None):
    return CliRunner().invoke(main, list(map(str, words)), given)


def lines(entries, time=iso_time, **more):
    results = (
        {"time": time(each.time), "tenant": each.tenant, "domain": each.domain}
        | {"criteria": {"faithfulness": {"tally": each.tallies["faithfulness"].nonzero()}}}
        | more
        for each in entries
    )
    return "".join(f"{json.dumps(result)}\n" for result in results)


def test_a_line_for_each_alert_under_the_present_or_a_proposed_config(tmp_path):
    (results := tmp_path / "results.jsonl").write_text(lines(TRAFFIC))
    spike = json.loads(tcva("backtest", results, "--json").stdout.splitlines()[0])
    assert (spike["alert"], spike["tenant"], spike["domain"]) == ("HallucinationSpike", "acme", "chat")
    assert spike["fired_at"] in ("2026-01-01T10:01:00Z", "2026-01-01T10:02:00Z")
    assert "acme / chat" in tcva("backtest", results).stdout
    (proposed := tmp_path / "proposed.yaml").write_text("alerts: {enabled: false}")
    assert tcva("backtest", results, "--config", proposed).stdout == "No alert would have fired.\n"


@pytest.mark.parametrize(
    "given",
    [
        lines(TRAFFIC, lambda time: time * 1000),
        lines(TRAFFIC, lambda time: iso_time(time + 7200).replace("Z", "+02:00")),
        "\ufeff" + lines(TRAFFIC).replace("\n", "\r\n\r\n"),
        lines(TRAFFIC).replace('"fully": 3', '"fully": 3.0'),
        lines(reversed(TRAFFIC), conversation=None, id=7),
        lines(TRAFFIC) + '{"time": "2026-01-01T10:05:00Z", "outcome": "failed", "criteria": {}}',
    ],
    ids=["milliseconds", "time zone", "Windows", "floats", "reversed", "unjudged"],
)
def test_other_spellings_give_the_same_alerts(given):
    expected = tcva("backtest", "-", "--json", given=lines(TRAFFIC)).stdout
    assert tcva("backtest", "-", "--json", given=given).stdout == expected != ""


def test_conversations_are_read():
    assert (
        tcva("backtest", "-", "--json", given=lines(TRAFFIC[:1200]) + lines(TRAFFIC[1200:], conversation=3)).stdout
        == ""
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "line 2"),
        ('{"criteria": {}}', "`time`"),
        ('{"time": "noon"}', "line 2: cannot read `time`"),
        ('{"time": 1, "criteria": {"faithfulness": {"tally": {"wrong": 1}}}}', "`wrong`"),
        ('{"time": 1, "criteria": {"faithfulness": {"tally": {"none": -1}}}}', ">= 0"),
        ('{"time": 1767225600, "answer": "Not judged yet."}', "tcva eval"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(line, cause):
    result = tcva("backtest", "-", given=f"\n{line}\n")
    assert result.exit_code == 1
    assert cause in result.stderr


def fold(entries, now):
    async def run():
        async with open_store(Config()) as store:
            endings = [FinishedJob(str(each.time), msgpack.encode(each)) for each in entries]
            await store.finish(endings, Timing(now, 3600))
            await LedgerWriter(store, [AlertProjection()], lambda: Policies(Config())).fold(now)

    asyncio.run(run())


def test_backtesting_the_store_and_accepting(monkeypatch):
    assert "holds no results" in tcva("backtest").stderr
    now = START + 610 * 60
    monkeypatch.setattr("time.time", lambda: now)
    fold(TRAFFIC, now)
    assert tcva("backtest", "--json").stdout == tcva("backtest", "-", "--json", given=lines(TRAFFIC)).stdout
    assert "no learned alert fires" in tcva("accept", "--domain", "chat", "--tenant", "birch").stderr
    assert "HallucinationSpike" in tcva("accept", "--domain", "chat", "--tenant", "acme").stdout
    fold([], now)
    assert tcva("accept", "--domain", "chat").exit_code == 1
