"""Counts and logs the requests that were refused, since a sender's own log is often the only other sign."""

from http import HTTPStatus

from aiohttp import web
from aiohttp.abc import AbstractAccessLogger

from sidecar.core.loops import warn
from sidecar.telemetry.metrics import Metrics

_CAUSES = {
    400: "it could not be read",
    401: "its token is missing or unknown",
    403: "its host or origin is not allowed",
    404: "only traces, logs and exchanges are taken, at /v1/traces, /v1/logs and /v1/exchanges",
    408: "its body did not arrive",
    413: "it is too large",
    503: "the inbox is full or the store is not available",
}


class Refusals:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def count(self, transport: str, status: int, cause: str = "") -> None:
        """gRPC's refusals are counted under the HTTP status that means the same."""
        self._metrics.refused.labels(transport, str(status)).inc()
        cause = cause or _CAUSES.get(status) or HTTPStatus(status).phrase.lower()
        warn(f"refused {transport} {status} {cause}", f"refused a sender's {transport} request: {cause}")

    def access_logger(self) -> type[AbstractAccessLogger]:
        """A middleware would miss the requests that aiohttp's parser refuses."""
        count = self.count

        class Logger(AbstractAccessLogger):
            def log(self, request: web.BaseRequest, response: web.StreamResponse, time: float) -> None:
                if response.status >= 400 and request.method not in ("GET", "HEAD") and "/api/" not in request.path:
                    count("http", response.status)

        return Logger
