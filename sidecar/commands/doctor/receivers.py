"""Checks the receivers of alerts, and can send each a test."""

import time

from sidecar.alerts.alert import Alert
from sidecar.alerts.notify.delivery import NotDelivered, credentials, deliver
from sidecar.alerts.notify.messages import Notification
from sidecar.alerts.watches import AlertName, Watch
from sidecar.commands.doctor.findings import CheckResult, failed, ok
from sidecar.config import Config
from sidecar.core.time import MINUTE
from tcva.criteria import FAITHFULNESS

_TEST = Watch("a test by tcva doctor", "test", "", AlertName.HALLUCINATION_SPIKE, FAITHFULNESS.name)


async def check_receivers(config: Config, send_test: bool) -> list[CheckResult]:
    if send_test and not config.notify:
        return [failed("notify", "the config has no receiver under `notify`")]
    return [await _check(config, name, send_test) for name in config.notify]


async def _check(config: Config, name: str, send_test: bool) -> CheckResult:
    receiver, minute = config.notify[name], int(time.time() // MINUTE)
    try:
        credentials(receiver)
        if not send_test:
            return ok("notify", f"{name} is set up; `tcva doctor --notify` sends it a test")
        alert = Alert(_TEST, minute - 1, minute, 0.03, 0.5, 20, receiver.severities[-1])
        await deliver(receiver, Notification(name, [alert], config))
        alert.close(minute, "recovered")
        await deliver(receiver, Notification(name, [alert], config))
    except NotDelivered as error:
        return failed("notify", f"{name}: {error}")
    return ok("notify", f"{name} took a test alert and its resolution")
