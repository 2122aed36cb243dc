"""The demo's four acts. It sees the sidecar only through its public API, so it can watch one that runs elsewhere."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import urlencode

from rich.text import Text

from sidecar.alerts.watches import AlertName
from sidecar.commands.demo import traffic
from sidecar.commands.demo.narration import Narrator, OverviewRow
from sidecar.commands.demo.spans import export_request
from sidecar.commands.demo.targets import Send, Server
from sidecar.commands.demo.traffic import BROKEN, CANARY, Call
from sidecar.core.errors import UserError
from sidecar.core.series import Series
from sidecar.core.time import HOUR, MINUTE

_CALLS_AT_ONCE = 200
_LIVE_APART = 1.0
_STALLED_AFTER = 60.0
"""A sidecar that samples never counts all that was sent, so a wait also ends when the count stands still."""


class Story(NamedTuple):
    send: Send
    sidecar: Server | None
    """Without one, the traffic is only sent."""
    narrator: Narrator

    async def tell(self) -> None:
        now = time.time()
        history, incident = traffic.history(now), traffic.incident(now)
        companies, hours = len({each.tenant for each in traffic.SECONDS_APART}), traffic.HISTORY // HOUR
        self.narrator.say(
            "history",
            _act(1, "A healthy day"),
            f"  A medical, a support and a casual bot answer for {companies} companies.",
            f"  Sending {len(history):,} traces from their last {hours} hours. Only the traffic is made up.",
            exchanges=len(history),
        )
        await self._send(history)
        if self.sidecar:
            self.narrator.scores(await self._wait(len(history), lambda rows: _ended(rows) >= len(history)))
        self.narrator.say(
            "incident",
            _act(2, "A bad release"),
            f"  {traffic.INCIDENT // MINUTE} minutes ago, {BROKEN.tenant} rolled out prompt v2 for its medical bot.",
            f"  Sending the {len(incident)} traces since then.",
            exchanges=len(incident),
        )
        await self._send(incident)
        if self.sidecar:
            sent = len(history) + len(incident)
            rows = await self._wait(sent, lambda rows: _ended(rows) >= sent and _spike(rows) is not None)
            if (alert := _spike(rows)) is None:
                raise UserError(f"no alert came. See what became of the traffic: {self.sidecar.url}/#/coverage")
            await self._show(self.sidecar, alert)
        await self._canary(now, len(history) + len(incident))

    async def _canary(self, now: float, sent_before: int) -> None:
        calls = traffic.canary(now)
        self.narrator.say(
            "canary",
            _act(3, "A canary"),
            f"  For {traffic.CANARY_RUNS // HOUR} hours, {CANARY.tenant} has run prompt v2 on a tenth of its traffic.",
            f"  Sending its {len(calls)} traces, which are too few to move the overall rate much.",
            exchanges=len(calls),
        )
        await self._send(calls)
        if self.sidecar:
            sent = sent_before + len(calls)
            rows = await self._wait(sent, lambda rows: _ended(rows) >= sent and _version_worse(rows) is not None)
            question = {**CANARY._asdict(), "baseline": "v1", "candidate": "v2"}
            found, link = await self.sidecar.api("compare", **question), await _link(self.sidecar, "versions", question)
            self.narrator.comparison(found, _version_worse(rows) is not None, link)

    async def go_on(self) -> None:
        self.narrator.say("live", _act(4, "Live"), "  The traffic goes on until you press Ctrl-C.")
        for call in traffic.live(time.time(), _LIVE_APART):
            await asyncio.sleep(call.time - time.time())
            await self._send([call])
            if self.sidecar and self.narrator.live.console.is_terminal:
                self.narrator.progress(await self._rows(), "Scores over the last 24 hours.")

    async def _send(self, calls: Sequence[Call]) -> None:
        for start in range(0, len(calls), _CALLS_AT_ONCE):
            await self.send(export_request(calls[start : start + _CALLS_AT_ONCE]))

    async def _rows(self) -> list[OverviewRow]:
        rows = (await self.sidecar.api("overview"))["series"] if self.sidecar else []
        return [row for row in rows if (row["tenant"], row["domain"]) in traffic.SECONDS_APART]

    async def _wait(self, sent: int, is_done: Callable[[list[OverviewRow]], bool]) -> list[OverviewRow]:
        assert self.sidecar
        ended, since = 0, time.monotonic()
        while not is_done(rows := await self._rows()):
            if _ended(rows) != ended:
                ended, since = _ended(rows), time.monotonic()
            elif time.monotonic() > since + _STALLED_AFTER:
                # A sidecar with work in hand may be fetching its model.
                if not ((await self.sidecar.api("coverage"))["intake"] or {}).get("waiting"):
                    break
                since = time.monotonic()
            self.narrator.progress(rows, f"{min(ended, sent):,} of {sent:,} judged")
            await asyncio.sleep(0.5)
        return rows

    async def _show(self, sidecar: Server, alert: OverviewRow) -> None:
        scope = {**BROKEN._asdict(), "alert": alert["alert"]}
        link, series, kept = await asyncio.gather(
            _link(sidecar, "series", scope), sidecar.api("series", **scope), sidecar.api("answers", **scope)
        )
        moved = next((each["prompt_version"] for each in series["variants"] if each["moved"]), None)
        claims = [each["worst"] for each in kept["answers"] if moved in (None, each["prompt_version"])]
        self.narrator.live.update("")
        self.narrator.alert(alert, moved, claims, link)


def _act(number: int, title: str) -> Text:
    return Text(f"{number}. {title}", "bold")


def _ended(rows: Sequence[OverviewRow]) -> int:
    return sum(row["exchanges"] for row in rows)


def _firing(series: Series, name: AlertName, rows: Sequence[OverviewRow]) -> OverviewRow | None:
    alerts = (alert for row in rows if (row["tenant"], row["domain"]) == series for alert in row["alerts"])
    return next((alert for alert in alerts if alert["alert"] == name), None)


_spike = partial(_firing, BROKEN, AlertName.HALLUCINATION_SPIKE)
_version_worse = partial(_firing, CANARY, AlertName.VERSION_WORSE)


async def _link(sidecar: Server, page: str, parameters: dict[str, str]) -> str:
    console = (await sidecar.api("overview"))["console_url"] or sidecar.url
    return f"{console.rstrip('/')}/#/{page}?{urlencode(parameters)}"
