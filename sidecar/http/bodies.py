"""Reads the body of a request that is not traffic, such as settings or feedback."""

import asyncio

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from sidecar.http.access import Refused

_MAX_BYTES, _TIMEOUT = 2**20, 30


async def read_body(request: web.Request) -> bytes:
    body = b""
    try:
        async with asyncio.timeout(_TIMEOUT):
            async for chunk in request.content.iter_any():
                if len(body := body + chunk) > _MAX_BYTES:
                    raise Refused(413, f"the body is over {_MAX_BYTES >> 20} MiB")
    except TimeoutError:
        raise Refused(408, f"the body did not arrive within {_TIMEOUT} s") from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise Refused(400, "the body cannot be unpacked as its Content-Encoding says") from None
    return body
