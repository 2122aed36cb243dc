"""The HTTP server: probes and metrics for anyone, and everything else behind the access check."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Protocol

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import warn, warn_of_bug
from sidecar.http.access import Access, Caller, Refused
from sidecar.http.replies import error_reply
from sidecar.traces import MAX_RECORD_BYTES


class Probes(Protocol):
    def why_not_alive(self) -> str | None: ...

    def why_not_ready(self) -> str | None: ...


def make_app(
    probes: Probes,
    registry: CollectorRegistry,
    access: Callable[[], Access],
    guarded: Iterable[web.AbstractRouteDef],
    public: Iterable[web.AbstractRouteDef] = (),
) -> web.Application:
    """Handlers of guarded routes find who is calling in `request[CALLER]`, and may raise Refused."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.match_info.route not in open_routes and request.match_info.http_exception is None:
                request[CALLER] = access().caller(request.headers)
            return await handler(request)
        except Refused as refusal:
            return error_reply(request, refusal.status, str(refusal))
        except StoreUnavailable as error:
            warn("store", str(error))
            return error_reply(request, 503, "the store is not available; try again")
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            warn_of_bug(error)
            return error_reply(request, 500, "internal error; the sidecar's log has the details")

    async def metrics(request: web.Request) -> web.Response:
        access().check_host(request.headers)
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        reply = web.Response(body=await asyncio.to_thread(encode, registry), headers={"Content-Type": content_type})
        reply.enable_compression()
        return reply

    app = web.Application(middlewares=[guard], client_max_size=MAX_RECORD_BYTES)
    probe_routes = [web.get("/healthz", _probe(probes.why_not_alive)), web.get("/readyz", _probe(probes.why_not_ready))]
    app.add_routes([web.get("/metrics", metrics), *probe_routes, *public])
    open_routes = set(app.router.routes())
    app.add_routes(guarded)
    return app


def _probe(problem: Callable[[], str | None]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        found = problem()
        return web.Response(text=f"{found or 'ok'}\n", status=503 if found else 200)

    return handle


CALLER = web.RequestKey("caller", Caller)
