"""Exports the stored alerts from every replica, so that Prometheus sees them whichever replica found them."""

import asyncio
import time
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sidecar.alerts import repository
from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.status import SeriesStatus
from sidecar.alerts.watches import AlertName
from sidecar.config.policy import Policies
from sidecar.core.loops import repeat
from sidecar.core.time import MINUTE
from sidecar.store.journal import Documents

_PAUSE = 1.0
_STATUS_EVERY = 15.0
_ZERO_FOR = 15 * MINUTE
"""An ended alert is exported as 0 for longer than the rules look back for one that no replica exports."""
_LABELS = ("alert", "tenant", "domain", "criterion")
_FIGURES: dict[str, tuple[str, Callable[[Alert], float]]] = {
    "usual_ratio": ("The usual share or score, or the floor or ceiling.", lambda alert: alert.usual),
    "present_ratio": ("The share or score since the alert's start.", lambda alert: alert.present),
    "present_low_ratio": ("The low end of the present value's 95% interval.", lambda alert: alert.interval[0]),
    "present_high_ratio": ("The high end of that interval.", lambda alert: alert.interval[1]),
    "answers": ("The answers behind the present value.", lambda alert: alert.answers),
    "start_timestamp_seconds": ("When the change most likely began.", lambda alert: alert.start * MINUTE),
}

AlertLabels = tuple[str, str, str, str]


class AlertExporter(Collector):
    """While the store is down it goes on exporting what it last read."""

    def __init__(self, store: Documents, registry: CollectorRegistry, policies: Callable[[], Policies]) -> None:
        self._store, self._policies = store, policies
        self._firing: dict[AlertLabels, Alert] = {}
        self._last_fired: dict[AlertLabels, float] = {}
        self._statuses: list[SeriesStatus] = []
        self._stepped_to: float | None = None
        self._next_status = 0.0
        registry.register(self)

    async def run(self, stop: asyncio.Event) -> None:
        await repeat(lambda: self.refresh(time.time()), stop)

    async def refresh(self, now: float) -> float:
        firing = await repository.read_firing(self._store)
        # Two judges or two floors can fire under the same labels. The earliest alert is the one exported.
        self._firing = {_labels(alert): alert for alert in sorted(firing, key=lambda alert: -alert.fired)}
        recent = {labels: last for labels, last in self._last_fired.items() if now - last < _ZERO_FOR}
        self._last_fired = recent | dict.fromkeys(self._firing, now)
        if now >= self._next_status:
            self._statuses, self._next_status = await repository.read_statuses(self._store), now + _STATUS_EVERY
            self._stepped_to = await repository.read_progress(self._store)
        return _PAUSE

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._alert_metrics(self._firing)
        yield from self._series_metrics()
        progress = _gauge("detector_timestamp_seconds", "The end of the last minute that the detector has closed.", ())
        if self._stepped_to:
            progress.add_metric([], self._stepped_to)
        yield progress

    def _alert_metrics(self, alerts: dict[AlertLabels, Alert]) -> Iterator[GaugeMetricFamily]:
        firing = _gauge("alert_firing", "1 while the alert fires. The tenant is empty for a whole domain.", _LABELS)
        meaning = "The severity of a firing alert, and its page. VersionWorse adds version, baseline and signal."
        info = _gauge("alert_info", meaning, (*_LABELS, "severity", "link"))
        for labels in self._last_fired:
            firing.add_metric(labels, labels in alerts)
        for alert in alerts.values():
            link = repository.link(self._policies().config, alert)
            info.add_sample(info.name, alert_labels(alert) | {"severity": alert.severity, "link": link}, 1)
        yield from (firing, info)
        for name, (meaning, value) in _FIGURES.items():
            figure = _gauge(f"alert_{name}", meaning, _LABELS)
            for labels, alert in alerts.items():
                figure.add_metric(labels, value(alert))
            yield figure

    def _series_metrics(self) -> Iterator[GaugeMetricFamily]:
        labels = "tenant", "domain"
        warming = _gauge("series_warming_up", "1 while a series has too few answers for a baseline of its own.", labels)
        detectable = _gauge(
            "detectable_rise_ratio",
            "The smallest rise in the share of hallucinated answers that an hour shows.",
            labels,
        )
        for status in self._statuses:
            values = status.tenant or "", status.domain
            warming.add_metric(values, status.warming_up)
            for signal in status.signals:
                if signal.alert == AlertName.HALLUCINATION_SPIKE and signal.detectable:
                    detectable.add_metric(values, signal.detectable)
        yield from (warming, detectable)


def _gauge(name: str, meaning: str, labels: tuple[str, ...]) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"tcva_{name}", meaning, labels=labels)


def _labels(alert: Alert) -> AlertLabels:
    watch = alert.watch
    return watch.alert.value, watch.tenant or "", watch.domain, watch.criterion or alert.signal.criterion


def alert_labels(alert: Alert) -> dict[str, str]:
    labels = dict(zip(_LABELS, _labels(alert), strict=True))
    if versions := alert.versions:
        labels |= {"version": versions.candidate, "baseline": versions.baseline, "signal": versions.signal.name}
    return labels
