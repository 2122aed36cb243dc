"""The `redis` section."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from sidecar.config.base import Secret, Section


class Sentinel(Section):
    """Finds the primary through Sentinel. The host in `url` is then not used."""

    hosts: list[Annotated[str, Field(pattern=r"^.+:\d{1,5}$")]] = Field(min_length=1)
    """The sentinels, as `host:port`."""
    service: str
    """The primary's name."""
    password: Secret | None = None
    """The sentinels' own password."""


class RedisConfig(Section):
    """The store that replicas share. A plain URL is short for `{url: ...}`. Without it the store is SQLite."""

    url: str = "redis://localhost:6379"
    """`redis://[user@]host:port/db`, or `rediss://` for TLS."""
    password: Secret | None = None
    """By default `TCVA_REDIS_PASSWORD`, where that is set."""
    ca_file: Path | None = None
    """The certificates to trust for TLS, in place of the system's."""
    cert_file: Path | None = None
    """A client certificate."""
    key_file: Path | None = None
    """The client certificate's key."""
    sentinel: Sentinel | None = None
    cluster: bool = False
    """Whether `url` names a node of a Redis Cluster, or a serverless cache that acts as one."""
    prefix: str = Field("tcva", pattern=r"^([\w.:-]+|\{[\w.:-]+\})$")
    """Starts every key, so that several deployments can share a Redis. Behind a sharding proxy, put it in braces."""

    @property
    def key_prefix(self) -> str:
        """On a cluster it is a hash tag, which puts all of a deployment's keys into one slot."""
        return f"{{{self.prefix.strip('{}')}}}" if self.cluster else self.prefix

    @model_validator(mode="after")
    def _fits_a_cluster(self) -> Self:
        if self.cluster and (self.sentinel or re.search(r"^unix:|(?<!/)/0*[1-9]\d*(\?|$)|[?&]db=", self.url)):
            raise ValueError("a cluster has no Sentinel, Unix socket or numbered database; use `prefix` to share it")
        return self

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: object) -> object:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("url")
    @classmethod
    def _scheme(cls, url: str) -> str:
        if not re.fullmatch(
            r"rediss?://([^/?#]*@)?([\w.-]*|\[[\da-fA-F:.]+\])(:\d{1,5})?(/\d*)?(\?.*)?|unix://.+", url
        ):
            raise ValueError("write it like redis://localhost:6379, or rediss:// for TLS")
        return url
