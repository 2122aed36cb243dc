"""What a notification says. It has names and figures, and never the text of a conversation."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sidecar.alerts import repository
from sidecar.alerts.alert import Alert
from sidecar.alerts.exporter import alert_labels
from sidecar.config import Config
from sidecar.core.series import digest
from sidecar.core.time import MINUTE, iso_time

_SHOWN_IN_CHAT = 10
_NEVER = "0001-01-01T00:00:00Z"
_ENDINGS = {
    "recovered": "It recovered.",
    "accepted": "It was accepted as the new level.",
    "withdrawn": "The version no longer answers.",
    "no_answers": "Its answers stopped.",
    "config_changed": "The config no longer asks for it.",
}
_AS_TEXT = str.maketrans("<>@[]*`&", "‹›＠［］∗ˋ＆")
"""Apprise's services each have a markup of their own, so names get look-alikes for all that could start some."""


class Notification(NamedTuple):
    """Alerts of one domain that all began, or all ended."""

    receiver: str
    alerts: Sequence[Alert]
    config: Config

    @property
    def status(self) -> str:
        return "firing" if self.alerts[0].end is None else "resolved"

    @property
    def title(self) -> str:
        more = f", and {len(self.alerts) - 1} more" if len(self.alerts) > 1 else ""
        return _printable(f"{self.status.upper()}: {summary(self.alerts[0])}{more}")

    def as_webhook(self) -> dict[str, Any]:
        """Version 4 of Alertmanager's webhook format."""
        alerts, domain = list(map(self._webhook_alert, self.alerts)), self.alerts[0].watch.domain

        def common(key: str) -> dict[str, str]:
            return {
                name: value for name, value in alerts[0][key].items() if all(a[key].get(name) == value for a in alerts)
            }

        return {
            "version": "4",
            "groupKey": digest(self.receiver, domain),
            "truncatedAlerts": 0,
            "status": self.status,
            "receiver": self.receiver,
            "groupLabels": {"domain": domain},
            "commonLabels": common("labels"),
            "commonAnnotations": common("annotations"),
            "externalURL": repository.console_url(self.config),
            "alerts": alerts,
        }

    def as_slack(self) -> dict[str, Any]:
        """Slack reads no markup, link or mention in a `plain_text` block."""
        blocks: list[dict[str, Any]] = [{"type": "section", "text": _plain(self.title)}]
        for alert in self.alerts[:_SHOWN_IN_CHAT]:
            link = {"type": "mrkdwn", "text": f"<{_escaped(repository.link(self.config, alert))}|Open in the console>"}
            blocks += [{"type": "section", "text": _plain(_line(alert))}, {"type": "context", "elements": [link]}]
        return {"text": _escaped(self.title), "mrkdwn": False, "unfurl_links": False, "blocks": blocks}

    def as_text(self) -> tuple[str, str]:
        """A title and a body."""
        shown = self.alerts[:_SHOWN_IN_CHAT]
        lines = (f"{_line(each).translate(_AS_TEXT)}\n{repository.link(self.config, each)}" for each in shown)
        return self.title.translate(_AS_TEXT), "\n\n".join(lines)

    def _webhook_alert(self, alert: Alert) -> dict[str, Any]:
        labels = {"alertname": alert.watch.alert.value} | alert_labels(alert) | {"severity": alert.severity}
        link = repository.link(self.config, alert)
        return {
            "status": self.status,
            "labels": {name: value for name, value in labels.items() if value},
            "annotations": {"summary": summary(alert), "description": description(alert), "link": link},
            "startsAt": iso_time(alert.fired * MINUTE),
            "endsAt": _NEVER if alert.end is None else iso_time(alert.end * MINUTE),
            "generatorURL": link,
            "fingerprint": alert.id[:16],
        }


def summary(alert: Alert) -> str:
    """In the words of the Prometheus rules."""
    what = {
        "hallucinated": "More hallucinated answers",
        "refused": "More refusals or empty retrievals",
        "score": f"Lower {alert.signal.criterion} scores",
    }[alert.signal.name]
    version = f" from {alert.versions.candidate}" if alert.versions else ""
    return f"{what}{version} for {alert.watch.tenant or 'many tenants'} in {alert.watch.domain}"


def description(alert: Alert) -> str:
    style = ".2f" if alert.signal.name == "score" else ".1%"
    usual, present, low, high = (f"{value:{style}}" for value in (alert.usual, alert.present, *alert.interval))
    against = (
        f"{alert.versions.baseline} has" if alert.versions else "usually" if alert.watch.alert.is_learned else "limit"
    )
    since = f"{datetime.fromtimestamp(alert.start * MINUTE, UTC):%Y-%m-%d %H:%M} UTC"
    figures = f"{present} ({low} to {high}), {against} {usual}, over {alert.answers} answers since about {since}."
    return (
        f"Now {figures}" if alert.end is None else f"{_ENDINGS.get(alert.ending or '', 'It ended.')} It was {figures}"
    )


def _line(alert: Alert) -> str:
    return _printable(f"{alert.watch.alert} ({alert.severity}): {summary(alert)}. {description(alert)}")


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text)[:3000], "emoji": False}


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
