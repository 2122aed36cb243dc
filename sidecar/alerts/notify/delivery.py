"""Makes one attempt to deliver a notification."""

import asyncio
import logging
from typing import TYPE_CHECKING

import aiohttp

from sidecar.alerts.notify.messages import Notification
from sidecar.config.notify import Receiver
from sidecar.core.errors import UserError

if TYPE_CHECKING:
    from apprise import Apprise

TIMEOUT = 10.0


class NotDelivered(Exception):
    """Its message never holds the address, which may be a secret."""

    def __init__(self, problem: str, retry_after: float = 0) -> None:
        super().__init__(problem)
        self.retry_after = retry_after


def credentials(receiver: Receiver) -> tuple[str, dict[str, str]]:
    """The address and the headers. They are read each time, so that a rotated secret needs no restart."""
    try:
        url = receiver.address()
        headers = {"Authorization": f"Bearer {receiver.token.read()}"} if receiver.token else {}
    except (UserError, ValueError) as error:
        raise NotDelivered(str(error)) from None
    if receiver.kind == "apprise":
        _apprise(url)
    return url, headers


async def deliver(receiver: Receiver, notification: Notification) -> None:
    """Raises NotDelivered."""
    url, headers = await asyncio.to_thread(credentials, receiver)
    if receiver.kind == "apprise":
        await asyncio.to_thread(_through_apprise, url, notification)
    else:
        await _post(url, headers, notification.as_slack() if receiver.kind == "slack" else notification.as_webhook())


async def _post(url: str, headers: dict[str, str], body: object) -> None:
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT), trust_env=True) as session,
            session.post(url, json=body, headers=headers, allow_redirects=False) as reply,
        ):
            status, wait = reply.status, reply.headers.get("Retry-After", "")
    except TimeoutError:
        raise NotDelivered(f"it did not answer within {TIMEOUT:g} s") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise NotDelivered(f"it cannot be reached ({type(error).__name__})") from None
    if not 200 <= status < 300:
        raise NotDelivered(f"it answered HTTP {status}", float(wait) if wait.isdecimal() else 0)


def _apprise(url: str) -> "Apprise":
    from apprise import Apprise

    # Its warnings quote addresses and replies.
    logging.getLogger("apprise").setLevel(logging.CRITICAL)
    services = Apprise()
    if not services.add(url):
        raise NotDelivered("Apprise does not accept its url")
    return services


def _through_apprise(url: str, notification: Notification) -> None:
    from apprise import NotifyFormat, NotifyType

    title, body = notification.as_text()
    kind = NotifyType.FAILURE if notification.alerts[0].severity == "page" else NotifyType.WARNING
    kind = NotifyType.SUCCESS if notification.status == "resolved" else kind
    if not _apprise(url).notify(body=body, title=title, notify_type=kind, body_format=NotifyFormat.TEXT):
        raise NotDelivered("the service did not take it")
