"""The console's addresses: static files for anyone, and the API behind the access check."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web

from sidecar.config.policy import Policies
from sidecar.console.api import (
    answer,
    answers,
    coverage,
    feedback,
    fixes,
    lookup,
    overview,
    report,
    review,
    series,
    strictness,
    tenants,
    troubles,
    versions,
)
from sidecar.console.request import ApiRequest, Download, parse_query
from sidecar.http.app import CALLER
from sidecar.http.bodies import read_body
from sidecar.store.base import Store

Endpoint = Callable[[ApiRequest], Awaitable[object]]

ENDPOINTS: dict[tuple[str, str], Endpoint] = {
    ("GET", "/api/overview"): overview.overview,
    ("GET", "/api/series"): series.series,
    ("POST", "/api/accept"): series.accept,
    ("GET", "/api/versions"): versions.versions,
    ("GET", "/api/compare"): versions.compare_versions,
    ("GET", "/api/answers"): answers.answers,
    ("POST", "/api/answers"): answers.hold,
    ("GET", "/api/answer"): answer.answer,
    ("POST", "/api/label"): answer.label,
    ("GET", "/api/labels"): answers.labels,
    ("GET", "/api/review"): review.review,
    ("POST", "/api/review"): review.draw,
    ("POST", "/api/review/label"): review.label,
    ("GET", "/api/strictness"): strictness.strictness,
    ("GET", "/api/troubles"): troubles.troubles,
    ("GET", "/api/coverage"): coverage.coverage,
    ("GET", "/api/lookup"): lookup.lookup,
    ("GET", "/api/feedback"): feedback.feedback,
    ("GET", "/api/fixes"): fixes.fixes,
    ("GET", "/api/report"): report.report,
    ("GET", "/api/tenants/{tenant}"): tenants.get,
    ("PUT", "/api/tenants/{tenant}"): tenants.put,
    ("PATCH", "/api/tenants/{tenant}"): tenants.patch,
    ("DELETE", "/api/tenants/{tenant}"): tenants.delete,
}

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # Trusted Types with no policy makes the browser refuse any string that is set as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def api_routes(
    store: Store, policies: Callable[[], Policies], after_change: Callable[[], Awaitable[object]] | None = None
) -> list[web.RouteDef]:
    """`after_change` lets this replica apply new settings before it replies."""

    async def handle(endpoint: Endpoint, request: web.Request) -> web.Response:
        caller = request[CALLER]
        query = parse_query({**request.query, **request.match_info}, caller)
        found = await endpoint(ApiRequest(store, policies(), query, time.time(), caller, await read_body(request)))
        if after_change and request.method != "GET":
            await after_change()
        headers = _HEADERS | {"Cache-Control": "no-store"}
        if isinstance(found, Download):
            body, kind = found.body, found.content_type
            headers["Content-Disposition"] = f'attachment; filename="{found.name}"'
        elif isinstance(found, bytes):
            body, kind = found, "application/x-ndjson"
        else:
            body, kind = msgspec.json.encode(found), "application/json"
        reply = web.Response(body=body, content_type=kind, headers=headers)
        reply.enable_compression()
        return reply

    # By default a part of a path cannot hold braces, and a tenant's name can.
    return [
        web.route(method, path.replace("}", ":[^/]+}"), partial(handle, endpoint))
        for (method, path), endpoint in ENDPOINTS.items()
    ]


def page_routes() -> list[web.RouteDef]:
    """Each file has a route of its own, so no address can name any other."""
    files = {f"/static/{path.relative_to(_STATIC).as_posix()}": path for path in _STATIC.rglob("*")}
    files["/"] = files.pop("/static/index.html")
    return [web.get(address, partial(_send, path)) for address, path in files.items() if path.suffix in _TYPES]


async def _send(path: Path, request: web.Request) -> web.FileResponse:
    own = {"Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8", "Cache-Control": "no-cache"}
    return web.FileResponse(path, headers=_HEADERS | own)
