"""The store on Redis. Each step is one Lua script call, which makes it atomic."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import chain
from typing import Any

from msgspec.structs import astuple

from sidecar.config.redis import RedisConfig
from sidecar.core.records import TracePiece
from sidecar.core.series import OTHER, Series
from sidecar.store import base, inbox
from sidecar.store.expiring import ExpiringValue
from sidecar.store.inbox import Depth, FinishedJob, Job, QueueSize, Receipt, Timing
from sidecar.store.index import MAX_KEY_BYTES, OWNER_BYTES, TERM_BYTES, IndexedRecord, most_deleted
from sidecar.store.journal import JournalBatch, Writes
from sidecar.store.redis.client import RedisClient, Script
from sidecar.store.traces import LEASED_BYTES, Closing, DueTrace

_CONSTANTS = {
    name: getattr(inbox, name)
    for name in ("FRESH_FOR", "DUPLICATE_WITHIN", "DUPLICATE_MEMORY", "CLOCK_SLACK", "WRITER_MEMORY")
} | {"LEASED_BYTES": LEASED_BYTES, "OVERFLOW_QUEUE": Series(OTHER, OTHER).key}
_CONSTANTS |= {"TERM_BYTES": TERM_BYTES, "OWNER_BYTES": OWNER_BYTES, "MAX_KEY_BYTES": MAX_KEY_BYTES}


class RedisStore:
    def __init__(self, config: RedisConfig) -> None:
        self._client = RedisClient(config)
        self._prefix = f"{config.key_prefix}:"
        # The keys that a step touches depend on the data, but all share these keys' hash slot. One of the two never
        # exists, so a cluster refuses every step while the slot's keys are divided between two nodes.
        self._keys = (f"{self._prefix}settings", f"{self._prefix}nothing")
        self._salt = secrets.token_bytes(16)
        self._inbox, self._state = _script("inbox", "traces", "repair"), _script("state")
        self._index = _script("index")

    async def open(self) -> bytes:
        # Sends the current salt, so that it stays the same if Redis has been emptied.
        found, self._salt, migrated = await self._step(self._state, "open", base.FORMAT_VERSION, self._salt)
        base.check_format(found.decode(), "Redis")
        if migrated:
            # This builds the indexes that format 1 did not have.
            await self.repair(time.time())
        return bytes(self._salt)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def warnings(self) -> list[str]:
        if (info := await self._client.info(self._keys[0])) is None:
            return ["Redis does not allow INFO: check yourself that appendonly is yes and maxmemory-policy noeviction"]
        warnings = []
        if not info.get("aof_enabled"):
            warnings.append("Redis is not append-only, so a crash loses counts: set `appendonly yes`")
        if info.get("maxmemory_policy", "noeviction") != "noeviction":
            warnings.append("Redis may evict the inbox and the ledger: set `maxmemory-policy noeviction`")
        return warnings

    async def accept(
        self, jobs: Sequence[Job], pieces: Sequence[TracePiece], timing: Timing, writer: str = ""
    ) -> Receipt:
        arguments = chain(astuple(timing), (writer, len(jobs)), _fields(jobs), _fields(pieces))
        return _receipt(await self._step(self._inbox, "accept", *arguments))

    async def lease_traces(self, limit: int, timing: Timing, until: float) -> list[DueTrace]:
        return _traces(await self._step(self._inbox, "lease_traces", *astuple(timing), limit, until))

    async def close_traces(self, closings: Sequence[Closing], timing: Timing) -> tuple[Receipt, list[bool]]:
        arguments = chain.from_iterable(map(_closing_fields, closings))
        receipt, applied = await self._step(self._inbox, "close_traces", *astuple(timing), *arguments)
        return _receipt(receipt), list(map(bool, applied))

    async def defer_traces(self, traces: Sequence[DueTrace], max_wait: float) -> None:
        each = ((*_lease_fields(trace), trace.first_seen + max_wait) for trace in traces)
        await self._step(self._inbox, "defer_traces", *chain.from_iterable(each))

    async def scan_traces(self, cursor: str, timing: Timing) -> tuple[str, list[DueTrace]]:
        following, rows = await self._step(self._inbox, "scan_traces", *astuple(timing), cursor or 0)
        return _cursor(following), _traces(rows)

    async def lease(self, limit: int, now: float, until: float) -> list[Job]:
        return _jobs(await self._step(self._inbox, "lease", limit, now, until))

    async def lease_at_random(self, counts: Mapping[str, int], until: float) -> list[Job]:
        return _jobs(await self._step(self._inbox, "lease_at_random", until, *chain.from_iterable(counts.items())))

    async def rewrite(self, jobs: Sequence[Job]) -> None:
        await self._step(self._inbox, "rewrite", *chain.from_iterable((job.key, job.body) for job in jobs))

    async def queue_sizes(self) -> dict[str, QueueSize]:
        return {queue.decode(): QueueSize(*size) for queue, *size in await self._step(self._inbox, "queue_sizes")}

    async def renew(self, keys: Sequence[str], until: float) -> None:
        await self._step(self._inbox, "renew", until, *keys)

    async def release(self, keys: Sequence[str], paused_until: float = 0) -> None:
        await self._step(self._inbox, "release", paused_until, *keys)

    async def finish(self, endings: Sequence[FinishedJob], timing: Timing) -> list[bool]:
        return list(map(bool, await self._step(self._inbox, "finish", *astuple(timing), *_fields(endings))))

    async def ended(self, keys: Sequence[str], timing: Timing) -> list[str]:
        return [key.decode() for key in await self._step(self._inbox, "ended", *astuple(timing), *keys)]

    async def drop_queues(self, prefix: str, timing: Timing) -> int:
        return int(await self._step(self._inbox, "drop_queues", *astuple(timing), prefix))

    async def scan_jobs(self, prefix: str, cursor: str) -> tuple[str, dict[str, bytes]]:
        following, rows = await self._step(self._inbox, "scan_jobs", prefix, cursor or 0)
        return _cursor(following), {key.decode(): body for key, body in rows}

    async def drop_jobs(self, keys: Sequence[str], timing: Timing) -> int:
        return int(await self._step(self._inbox, "drop_jobs", *astuple(timing), *keys))

    async def repair(self, now: float) -> bool:
        return bool(await self._step(self._inbox, "repair", now))

    async def depth(self) -> Depth:
        return Depth(*await self._step(self._inbox, "depth"))

    async def put(self, values: Sequence[ExpiringValue], now: float) -> None:
        await self._step(self._state, "put", now, *_fields(values))

    async def fetch(self, collection: str, names: Sequence[str], now: float) -> list[bytes | None]:
        return await self.fetch_each([(collection, name) for name in names], now)

    async def fetch_each(self, places: Sequence[tuple[str, str]], now: float) -> list[bytes | None]:
        return list(await self._step(self._state, "fetch", now, *chain.from_iterable(places)))

    async def list_latest(self, collection: str, limit: int, now: float) -> list[tuple[str, bytes]]:
        return [
            (name.decode(), value)
            for name, value in await self._step(self._state, "list_latest", collection, limit, now)
        ]

    async def discard(self, collection_prefix: str, name_prefix: str = "") -> int:
        return int(await self._step(self._state, "discard", collection_prefix, name_prefix))

    async def delete(self, collection: str, names: Sequence[str]) -> int:
        return int(await self._step(self._state, "delete", collection, *names))

    async def sweep(self, now: float) -> None:
        await self._step(self._state, "sweep", now)

    async def index(self, group: str, records: Sequence[IndexedRecord], max_bytes: int, now: float) -> int:
        fields = chain.from_iterable((*astuple(record), record.size) for record in records)
        return int(await self._step(self._index, "index", group, max_bytes, now, most_deleted(records), *fields))

    async def search(self, group: str, queries: Sequence[bytes], limit: int, now: float) -> list[list[bytes]]:
        return list(await self._step(self._index, "search", group, limit, now, *queries))

    async def unindex(self, group: str, key_prefix: bytes) -> int:
        cursor, total = b"0", 0
        while True:
            cursor, count = await self._step(self._index, "unindex", group, key_prefix, cursor)
            total += int(count)
            if not _cursor(cursor):
                return total

    async def increment(self, group: str, amounts: Mapping[str, int], now: float, expires: float) -> dict[str, int]:
        values = await self._step(self._state, "increment", group, expires - now, *chain.from_iterable(amounts.items()))
        return dict(zip(amounts, values, strict=True))

    async def counters(self, group: str) -> dict[str, int]:
        values = await self._client.read("HGETALL", f"{self._prefix}counters:{group}")
        return {name.decode(): int(value) for name, value in values.items()}

    async def reserve_labels(
        self, group: str, names: Sequence[str], capacity: int, now: float, idle: float
    ) -> list[bool]:
        return list(map(bool, await self._step(self._state, "reserve_labels", group, capacity, now, idle, *names)))

    async def release_labels(self, group: str, prefix: str) -> None:
        await self._step(self._state, "release_labels", group, prefix)

    async def acquire_leader_lease(self, holder: str, now: float, until: float) -> bool:
        return bool(await self._step(self._state, "acquire_leader_lease", holder, now, until))

    async def read_journal(self, limit: int) -> JournalBatch:
        revision, entries, position = await self._step(self._state, "read_journal", limit)
        return JournalBatch(revision.decode(), entries, position.decode())

    async def journal_length(self) -> int:
        return int(await self._client.read("XLEN", f"{self._prefix}journal"))

    async def commit(self, journal: JournalBatch, writes: Writes) -> str | None:
        revision = secrets.token_hex(8)
        arguments = journal.revision, revision, journal.position, *_document_fields(writes)
        return revision if await self._step(self._state, "commit", *arguments) else None

    async def write_if(self, place: tuple[str, str], expected: bytes | None, writes: Writes) -> bool:
        arguments = *_document_fields({place: expected}), *_document_fields(writes)
        return bool(await self._step(self._state, "write_if", *arguments))

    async def read(self, places: Sequence[tuple[str, str]]) -> list[bytes | None]:
        return list(await self._step(self._state, "read", *chain.from_iterable(places)))

    async def read_folder(self, folder: str) -> dict[str, bytes]:
        documents = await self._client.read("HGETALL", f"{self._prefix}folder:{folder}")
        return {name.decode(): value for name, value in documents.items()}

    async def names(self, folder: str) -> list[str]:
        return [name.decode() for name in await self._client.read("HKEYS", f"{self._prefix}folder:{folder}")]

    async def _step(self, script: Script, step: str, *arguments: Any) -> Any:
        return await self._client.run(script, self._keys, (self._prefix, step, *arguments))


def _script(*parts: str) -> Script:
    constants = "".join(f"local {name} = {value!r} " for name, value in _CONSTANTS.items())
    constants += f"local FORMAT_VERSION = {base.FORMAT_VERSION} "
    sources = (files(__package__).joinpath("lua", f"{part}.lua").read_text() for part in ("common", *parts))
    return Script(constants + "".join(sources) + "return steps[text()]()")


def _fields(rows: Iterable[Job | TracePiece | FinishedJob | ExpiringValue]) -> Iterator[Any]:
    return chain.from_iterable(map(astuple, rows))


def _document_fields(writes: Writes) -> Iterator[Any]:
    return chain.from_iterable((*place, int(value is not None), value or b"") for place, value in writes.items())


def _jobs(rows: list[list[bytes]]) -> list[Job]:
    return [Job(key.decode(), queue.decode(), float(time), body) for key, queue, time, body in rows]


def _traces(rows: list[list[Any]]) -> list[DueTrace]:
    return [
        DueTrace(
            trace.decode(),
            {id.decode(): body for id, body in zip(pieces[::2], pieces[1::2], strict=True)},
            float(first),
            float(seen),
            float(last),
            bool(continued),
        )
        for trace, pieces, first, seen, last, continued in rows
    ]


def _lease_fields(trace: DueTrace) -> tuple[str, float, int]:
    return trace.id, trace.first_seen, len(trace.pieces)


def _closing_fields(closing: Closing) -> Iterator[Any]:
    due, used = (closing.checkpoint.due, closing.checkpoint.used) if closing.checkpoint else ("", ())
    lists = (len(used), *used, len(closing.ended), *closing.ended, len(closing.jobs))
    return chain(_lease_fields(closing.trace), (due, *lists), _fields(closing.jobs))


def _cursor(cursor: bytes) -> str:
    return "" if cursor == b"0" else cursor.decode()


def _receipt(reply: list[Any]) -> Receipt:
    duplicates, serial, depth = reply
    return Receipt(duplicates, serial, Depth(*depth))
