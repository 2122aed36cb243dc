"""Connects to Redis: plainly, with TLS, or through Sentinel."""

import os
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel
from redis.backoff import NoBackoff

from sidecar.config.redis import RedisConfig

_TIMEOUT = 10


def connect(config: RedisConfig) -> Redis:
    options: dict[str, Any] = dict(parse_url(config.url))
    tls = options.get("connection_class") is SSLConnection
    # No silent retries: adding to a counter twice is not harmless, and callers must learn of an outage.
    shared: dict[str, Any] = {
        "socket_timeout": _TIMEOUT,
        "socket_connect_timeout": _TIMEOUT / 2,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
    }
    if tls:
        files = {"ssl_ca_certs": config.ca_file, "ssl_certfile": config.cert_file, "ssl_keyfile": config.key_file}
        shared |= {option: str(path) for option, path in files.items() if path}
    if password := config.password.read() if config.password else os.environ.get("TCVA_REDIS_PASSWORD"):
        options["password"] = password
    if not (sentinel := config.sentinel):
        return Redis.from_pool(BlockingConnectionPool(max_connections=32, timeout=_TIMEOUT, **shared | options))

    hosts = [(host.strip("[]"), int(port)) for host, _, port in (each.rpartition(":") for each in sentinel.hosts)]
    shared["ssl"] = tls
    of_sentinels = shared | {"password": sentinel.password and sentinel.password.read()}
    of_primary = {option: options[option] for option in ("username", "password", "db") if option in options}
    sentinels = Sentinel(hosts, sentinel_kwargs=of_sentinels, **shared | of_primary)
    primary: Redis = sentinels.master_for(sentinel.service)
    return primary
