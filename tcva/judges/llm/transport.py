"""Sends one chat request. Either way of sending gives a `Response` or raises a `ProviderError`.

OpenAI's protocol is spoken directly, since that takes a fraction of LiteLLM's CPU and memory. Every other provider, and
any setting that only LiteLLM understands, goes through LiteLLM.
"""

import asyncio
import os
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from tcva.judges.llm.catalog import load_litellm
from tcva.judges.llm.model import Model, address
from tcva.judges.settings import JudgeSettings

Json = dict[str, Any]

_OPENAI = "https://api.openai.com/v1"
_PLAIN_PARAMS = {"reasoning_effort", "seed", "extra_body", "extra_headers", "base_model"}
_READ_BY_LITELLM = (
    *("OPENAI_ORGANIZATION", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_PROJECT", "OPENAI_CUSTOM_HEADERS"),
    *("SSL_VERIFY", "SSL_CERTIFICATE", "SSL_SECURITY_LEVEL", "SSL_ECDH_CURVE"),
    *("DISABLE_AIOHTTP_TRUST_ENV", "DISABLE_AIOHTTP_TRANSPORT", "LITELLM_HTTP2", "LITELLM_USER_AGENT"),
)
_closers: set[asyncio.Task[None]] = set()


class Response(Struct, frozen=True):
    body: Json
    """In the form of OpenAI's chat completion."""
    usd: float | None = None
    """The cost, where LiteLLM or a gateway gave it."""


class ProviderError(Exception):
    """`said` may quote the request and the key, so it is kept out of the exception's own message."""

    def __init__(self, kind: str, status: int | None, said: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(kind)
        self.kind, self.status, self.said = kind, status, said
        self.headers = {name.lower(): str(value) for name, value in (headers or {}).items()}


class Transport(Protocol):
    async def send(self, request: Json, key: str | None) -> Response:
        """`request` holds the messages and the judge's own options. The user's `params` take precedence over it."""

    async def aclose(self) -> None: ...


def open_transport(settings: JudgeSettings, model: Model) -> Transport:
    """Blocks while libraries load."""
    direct = (
        model.provider == "openai"
        # LiteLLM reaches some other hosts, under prefixes of their own, as if they were OpenAI.
        and settings.model.removeprefix("openai/") == model.name
        and model.facts.get("mode") != "responses"
        and not model.name.startswith("responses/")
        and settings.params.keys() <= _PLAIN_PARAMS
        and not isinstance(settings.params.get("reasoning_effort"), dict)
        and not any(map(os.environ.get, _READ_BY_LITELLM))
    )
    return _Direct(settings, model) if direct else _ThroughLiteLLM(settings, model)


class _Direct:
    def __init__(self, settings: JudgeSettings, model: Model) -> None:
        import aiohttp

        self._aiohttp = aiohttp
        base = urlsplit(address(settings) or _OPENAI)
        self._url = base._replace(path=base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        self._proxy = None if urllib.request.proxy_bypass(base.hostname or "") else _proxy_for(base.scheme)
        self._tls: ssl.SSLContext | bool = _tls_context() if base.scheme == "https" else True
        params: Json = settings.params
        seed = {"seed": params["seed"]} if "seed" in params else {}
        self._fields = {"model": model.name, **seed, **(params.get("extra_body") or {})}
        self._headers = {"Content-Type": "application/json", **(params.get("extra_headers") or {})}
        self._session: aiohttp.ClientSession | None = None
        self._closer: asyncio.Task[None] | None = None

    async def send(self, request: Json, key: str | None) -> Response:
        if not key:
            raise ProviderError("MissingKey", 401, "")
        headers = self._headers if self._url.username else {"Authorization": f"Bearer {key}"} | self._headers
        try:
            async with self._open_session().post(
                self._url.geturl(),
                data=msgspec.json.encode(request | self._fields),
                headers=headers,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                data = await response.read()
        except (self._aiohttp.ClientError, OSError, ValueError) as error:
            raise ProviderError(type(error).__name__, None, "") from None
        if response.status == 200:
            with suppress(ValueError, RecursionError):
                body = msgspec.json.decode(data, type=Json)
                return Response(body, _reported_cost(body, response.headers))
        raise ProviderError(f"HTTP {response.status}", response.status, data.decode(errors="replace"), response.headers)

    async def aclose(self) -> None:
        if self._session and self._closer and self._closer.get_loop() is asyncio.get_running_loop():
            self._closer.cancel()
            await self._session.close()

    def _open_session(self) -> Any:
        if self._session is None or self._session.closed:
            aiohttp = self._aiohttp
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
            self._closer = asyncio.create_task(_close_when_cancelled(self._session))
            _closers.add(self._closer)
            self._closer.add_done_callback(_closers.discard)
        return self._session


async def _close_when_cancelled(session: Any) -> None:
    """A session belongs to one event loop. `asyncio.run` cancels this as its loop ends, and the next gets a new one."""
    async with session:
        await asyncio.Event().wait()


def _proxy_for(scheme: str) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _tls_context() -> ssl.SSLContext:
    """As in LiteLLM, `SSL_CERT_FILE` replaces the usual certificates, unless there is no such file."""
    import certifi

    if os.path.isfile(named := os.environ.get("SSL_CERT_FILE", "")):
        return ssl.create_default_context(cafile=named)
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _reported_cost(body: Json, headers: Mapping[str, str]) -> float | None:
    """LiteLLM's proxy gives it in a header, and OpenRouter with the tokens."""
    with suppress(TypeError, ValueError, KeyError):
        usd = float(headers.get("x-litellm-response-cost") or body["usage"]["cost"])
        return usd if 0 < usd < float("inf") else None
    return None


class _ThroughLiteLLM:
    def __init__(self, settings: JudgeSettings, model: Model) -> None:
        self._litellm, self._settings, self._model = load_litellm(), settings, model
        self._arguments = {
            "drop_params": True,
            **({"num_ctx": model.window} if model.provider.startswith("ollama") else {}),
            **{name: value for name, value in settings.params.items() if name != "reasoning_effort"},
            "model": settings.model,
            "api_base": settings.api_base,
            # The client's own deadline must come first, since it counts the cost of the call.
            "timeout": settings.timeout + 1,
            "max_retries": 0,
            # Keeps the text from any callbacks that the program around us has given LiteLLM.
            "no-log": True,
        }

    async def send(self, request: Json, key: str | None) -> Response:
        arguments = request | self._arguments
        if "reasoning_effort" in request and self._model.provider == "azure":
            # LiteLLM would drop it for a deployment whose name does not tell its model.
            arguments.setdefault("allowed_openai_params", ["reasoning_effort"])
        try:
            response = await self._litellm.acompletion(**arguments, api_key=key)
        except Exception as error:
            status = getattr(error, "provider_status_code", None) or getattr(error, "status_code", None)
            headers = getattr(error, "litellm_response_headers", None)
            headers = headers or getattr(getattr(error, "response", None), "headers", None)
            # Codes such as `insufficient_quota` are only in the body.
            said = f"{error} {getattr(error, 'body', None) or ''}"
            raise ProviderError(type(error).__name__, status, said, headers) from None
        return Response(response.model_dump(warnings=False), self._cost(response))

    async def aclose(self) -> None:
        """LiteLLM keeps its connections for the whole process, and closes them at its exit."""

    def _cost(self, response: Any) -> float | None:
        """LiteLLM's figure knows each provider's discounts. It raises for a model that it does not know."""
        if not self._settings.price:
            with suppress(Exception):
                params = self._settings.params
                given = {name: params[name] for name in ("base_model", "service_tier") if name in params}
                return self._litellm.completion_cost(response, **given) or None
        return None
