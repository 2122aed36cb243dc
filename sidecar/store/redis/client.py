"""Connects to Redis, plainly, with TLS, through Sentinel or as a cluster, and explains its errors."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha1
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster
from redis.asyncio.connection import SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel
from redis.backoff import NoBackoff
from redis.exceptions import (
    AuthenticationError,
    ClusterCrossSlotError,
    MasterDownError,
    MovedError,
    NoScriptError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
    ResponseError,
)

from sidecar.config.redis import RedisConfig
from sidecar.core.errors import IncompatibleStore, StoreUnavailable
from sidecar.store.base import wrong_format

_TIMEOUT = 10
_MOST_CONNECTIONS = 32
_ERRORS = (RedisError, RedisClusterException, OSError)


class Script:
    def __init__(self, source: str) -> None:
        self.source, self.sha = source, sha1(source.encode(), usedforsecurity=False).hexdigest()


class RedisClient:
    """Every method raises StoreUnavailable when Redis fails."""

    def __init__(self, config: RedisConfig) -> None:
        self._redis: Any = _connect(config)
        # Only the plain pool waits for a free connection. The others raise.
        self._connections = asyncio.Semaphore(_MOST_CONNECTIONS)

    async def run(self, script: Script, keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        async with self._connections:
            try:
                try:
                    return await self._redis.evalsha(script.sha, len(keys), *keys, *arguments)
                except NoScriptError:
                    # Unlike SCRIPT LOAD, this needs no node of a cluster but the one that holds the keys.
                    return await self._redis.eval(script.source, len(keys), *keys, *arguments)
            except _ERRORS as error:
                raise await self._failure(error) from None

    async def read(self, command: str, key: str) -> Any:
        async with self._connections:
            try:
                return await self._redis.execute_command(command, key)
            except _ERRORS as error:
                raise await self._failure(error) from None

    async def info(self, key: str) -> dict[str, Any] | None:
        """The INFO of the server that holds the key. None if it does not allow that command."""
        node = {"target_nodes": self._redis.get_node_from_key(key)} if isinstance(self._redis, RedisCluster) else {}
        try:
            return dict(await self._redis.info(**node))
        except ResponseError:
            return None
        except _ERRORS as error:
            raise await self._failure(error) from None

    async def aclose(self) -> None:
        await self._redis.aclose()

    async def _failure(self, error: Exception) -> StoreUnavailable:
        # Redis 6 wraps a script's error in text of its own.
        demoted = isinstance(error, ReadOnlyError | MasterDownError) or "READONLY" in str(error)
        if not demoted:
            return _explain(error)
        if isinstance(self._redis, Redis):
            # After a failover the address leads to the new primary, but open connections stay with the old one.
            with suppress(*_ERRORS):
                await self._redis.connection_pool.disconnect(inuse_connections=False)
        return StoreUnavailable("Redis is a read-only replica: connecting again. redis.url must lead to the primary")


def _explain(error: Exception) -> StoreUnavailable:
    message = str(error)
    if message.startswith("NEWERFORMAT "):
        return wrong_format(message.split()[1], "Redis")
    if message.startswith("OLDSERVER"):
        return IncompatibleStore("this Redis is older than 6.2, or forbids ZRANDMEMBER: upgrade it, or allow that")
    if isinstance(error, MovedError | ClusterCrossSlotError):
        return IncompatibleStore("this Redis is a cluster: set `redis.cluster: true`")
    if "cluster mode is not enabled" in message.lower():
        return IncompatibleStore("this Redis is not a cluster: remove `redis.cluster`")
    if isinstance(error, AuthenticationError) or isinstance(error.__cause__, AuthenticationError):
        return StoreUnavailable("Redis refused the password: check redis.password or TCVA_REDIS_PASSWORD")
    if isinstance(error, OutOfMemoryError):
        return StoreUnavailable("Redis is full: raise its maxmemory, or lower inbox.max_megabytes or cache.max_entries")
    # Redis quotes the arguments of a command that it does not know, and those may hold text.
    return StoreUnavailable(f"Redis is not available: {message.partition(', with args')[0] or type(error).__name__}")


def _connect(config: RedisConfig) -> Redis | RedisCluster:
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
    if config.cluster:
        options.pop("connection_class", None)
        # The configured name is kept for finding the nodes again, in case all of their addresses change.
        of_cluster: dict[str, Any] = {
            "host": "localhost",
            "ssl": tls,
            "require_full_coverage": False,
            "dynamic_startup_nodes": False,
        }
        return RedisCluster(**shared | of_cluster | options)
    if not (sentinel := config.sentinel):
        pool = BlockingConnectionPool(max_connections=_MOST_CONNECTIONS, timeout=_TIMEOUT, **shared | options)
        return Redis.from_pool(pool)

    hosts = [(host.strip("[]"), int(port)) for host, _, port in (each.rpartition(":") for each in sentinel.hosts)]
    shared["ssl"] = tls
    of_sentinels = shared | {"password": sentinel.password and sentinel.password.read()}
    of_primary = {option: options[option] for option in ("username", "password", "db") if option in options}
    sentinels = Sentinel(hosts, sentinel_kwargs=of_sentinels, **shared | of_primary)
    primary: Redis = sentinels.master_for(sentinel.service)
    return primary
