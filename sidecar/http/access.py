"""Who may send traces and read conversations."""

import ipaddress
import os
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import urlsplit

from sidecar.config import Config
from sidecar.core.errors import UserError


class Caller(NamedTuple):
    tenant: str | None = None
    """The only tenant that it may reach, or None for all."""


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """Reads the config's tokens when it is made, and raises UserError for one that is missing."""

    def __init__(self, config: Config) -> None:
        self._loopback = is_loopback(config.address[0])
        self._console_host = _host(config.console.url or "")
        main = config.token.read() if config.token else os.environ.get("TCVA_TOKEN", "").strip()
        tokens = [(tenant.token.read(), Caller(name)) for name, tenant in config.tenants.items() if tenant.token]
        tokens += [(main, Caller())] if main else []
        # Tokens are looked up by their hash, so the time taken reveals nothing about a token.
        self._callers = {_digest(token): caller for token, caller in tokens}
        if len(self._callers) < len(tokens):
            raise UserError("two tokens are the same: each tenant needs one of its own, and not the main one")
        self._open = self._loopback and not tokens
        self.locked = not self._open and not tokens
        """Nobody can send over HTTP or use the console."""

    def check_host(self, headers: Mapping[str, str]) -> None:
        """Blocks DNS rebinding: a web page whose own host name resolves to loopback."""
        host = _host(f"//{headers.get('Host', 'localhost')}")
        if self._loopback and not is_loopback(host) and (host is None or host != self._console_host):
            raise Refused(403, "this sidecar answers to loopback names only; set console.url to add your own")

    def caller(self, headers: Mapping[str, str]) -> Caller:
        """Raises Refused."""
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._callers:
            if (caller := self._callers.get(_digest(token.strip()))) is not None:
                return caller
            raise Refused(401, "that token is not known")
        if self.locked:
            raise Refused(401, "an address other than loopback needs a token: set TCVA_TOKEN or `token` in the config")
        if not self._open:
            raise Refused(401, "a token is needed: send the header `Authorization: Bearer TOKEN`")
        self.check_host(headers)
        origin = headers.get("Origin")
        foreign = origin is not None and origin.partition("://")[2] != headers.get("Host")
        if foreign or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            raise Refused(403, "pages from another origin may not use this sidecar")
        return Caller()


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
