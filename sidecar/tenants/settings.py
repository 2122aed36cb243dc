"""Keeps each tenant's settings in the store, with a record of their changes."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct, json

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.config.stored import StoredSettings
from sidecar.store.damage import intact
from sidecar.store.journal import Documents, SharedDocuments, Writes

Author = Literal["operator", "tenant"]
"""The main token, or no token where none is needed; or else the tenant's own token."""
CHANGES_KEPT = 200
"""For each author, so that a tenant cannot push the operator's changes out of the record."""

_SETTINGS, _CHANGES = "tenant-settings", "tenant-changes"
_REVISION = ("tenants", "revision")
"""Changes with every write, so that replicas need to poll only this."""


class Change(Struct, frozen=True):
    time: float
    by: Author
    domain: str | None
    key: str
    before: Any
    """None where the store had no value, so that the file's applied. `after` is the same."""
    after: Any


class Stored(NamedTuple):
    settings: StoredSettings
    changes: list[Change]
    """Oldest first."""


async def read_tenant(store: Documents, tenant: str) -> Stored:
    return _decoded(*await store.read([(_SETTINGS, tenant), (_CHANGES, tenant)]))


async def read_policies(store: Documents, config: Config) -> Policies:
    """The policies that the service applies under this config."""
    return Policies(config, await _read_all(store))


async def update(
    store: SharedDocuments, tenant: str, edit: Callable[[StoredSettings], StoredSettings], by: Author, now: float
) -> Stored:
    """Applies `edit` to the latest settings, again if another change came in between."""
    while True:
        revision, *contents = await store.read([_REVISION, (_SETTINGS, tenant), (_CHANGES, tenant)])
        old = _decoded(*contents)
        settings = edit(old.settings)
        before, after = old.settings.by_place(), settings.by_place()
        changed = [place for place in before | after if before.get(place) != after.get(place)]
        if not changed:
            return old
        changes = _latest([*old.changes, *(Change(now, by, *at, before.get(at), after.get(at)) for at in changed)])
        content = json.encode(settings.to_json()) if after else None
        if await _write(store, revision, {(_SETTINGS, tenant): content, (_CHANGES, tenant): json.encode(changes)}):
            return Stored(settings, changes)


async def erase_settings(store: SharedDocuments, tenant: str) -> int:
    """Deletes the settings and their record. Returns how many changes that held."""
    places = [(_SETTINGS, tenant), (_CHANGES, tenant)]
    while True:
        revision, *contents = await store.read([_REVISION, *places])
        if not any(contents) or await _write(store, revision, dict.fromkeys(places)):
            return len(_decoded(*contents).changes)


class SettingsFollower:
    """Hands all tenants' settings to `apply` whenever they have changed."""

    def __init__(self, store: Documents, apply: Callable[[Mapping[str, StoredSettings]], None]) -> None:
        self._store, self._apply = store, apply
        self._revision: bytes | None = None
        self._lock = asyncio.Lock()

    async def refresh(self) -> float:
        async with self._lock:
            (revision,) = await self._store.read([_REVISION])
            if revision != self._revision:
                self._apply(await _read_all(self._store))
                self._revision = revision
        return 1


async def _read_all(store: Documents) -> dict[str, StoredSettings]:
    return {tenant: _parsed(content) for tenant, content in (await store.read_folder(_SETTINGS)).items()}


async def _write(store: SharedDocuments, revision: bytes | None, writes: Writes) -> bool:
    return await store.write_if(_REVISION, revision, writes | {_REVISION: secrets.token_bytes(8)})


@lru_cache(maxsize=4096)
def _parsed(content: bytes | None) -> StoredSettings:
    """Where they are damaged, the config file's apply."""
    return intact(StoredSettings.model_validate_json, content, "record of a tenant's settings") or StoredSettings()


def _decoded(settings: bytes | None, changes: bytes | None) -> Stored:
    return Stored(_parsed(settings), intact(json.Decoder(list[Change]).decode, changes, "record of changes") or [])


def _latest(changes: list[Change]) -> list[Change]:
    kept = ([each for each in changes if each.by == by][-CHANGES_KEPT:] for by in {each.by for each in changes})
    return sorted((each for own in kept for each in own), key=lambda each: each.time)
