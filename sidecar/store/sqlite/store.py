"""The store on SQLite, for one machine."""

import secrets
from collections.abc import Mapping, Sequence

from sidecar.store.base import FORMAT_VERSION, check_format
from sidecar.store.expiring import ExpiringValue
from sidecar.store.journal import JournalBatch, Writes
from sidecar.store.sqlite.file import transaction
from sidecar.store.sqlite.index import INDEX_SCHEMA, SQLiteIndex
from sidecar.store.sqlite.traces import SQLiteTraces


class SQLiteStore(SQLiteTraces, SQLiteIndex):
    @transaction
    def open(self) -> bytes:
        first_values = (FORMAT_VERSION, secrets.token_bytes(16))
        self.change("INSERT OR IGNORE INTO settings VALUES ('format', ?), ('salt', ?)", *first_values)
        if self.change("UPDATE settings SET value = 2 WHERE name = 'format' AND value = 1"):
            self.change("ALTER TABLE traces ADD COLUMN last_seen REAL")
        check_format(self._setting("format"), str(self.path))
        for statement in INDEX_SCHEMA:
            self.change(statement)
        return bytes(self.value("SELECT value FROM settings WHERE name = 'salt'"))

    async def warnings(self) -> list[str]:
        return []

    @transaction
    def put(self, values: Sequence[ExpiringValue], now: float) -> None:
        values = [each for each in values if not each.job or self.value("SELECT 1 FROM jobs WHERE key = ?", each.job)]
        self.db.executemany(
            "INSERT INTO kept VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET expires = excluded.expires, value = excluded.value",
            [(each.collection, each.name, each.expires, each.value) for each in values],
        )
        for collection, capacity in {each.collection: each.capacity for each in values}.items():
            if (surplus := self.value("SELECT size FROM shelves WHERE shelf = ?", collection) - capacity) > 0:
                soonest = "SELECT rowid FROM kept WHERE shelf = ? ORDER BY expires LIMIT ?"
                self.change(f"DELETE FROM kept WHERE rowid IN ({soonest})", collection, surplus)

    async def fetch(self, collection: str, names: Sequence[str], now: float) -> list[bytes | None]:
        return await self.fetch_each([(collection, name) for name in names], now)

    @transaction
    def fetch_each(self, places: Sequence[tuple[str, str]], now: float) -> list[bytes | None]:
        query = "SELECT value FROM kept WHERE shelf = ? AND name = ? AND expires > ?"
        return [self.value(query, *place, now) for place in places]

    @transaction
    def list_latest(self, collection: str, limit: int, now: float) -> list[tuple[str, bytes]]:
        query = "SELECT name, value FROM kept WHERE shelf = ? AND expires > ? ORDER BY expires DESC LIMIT ?"
        return self.db.execute(query, (collection, now, limit)).fetchall()

    async def discard(self, collection_prefix: str, name_prefix: str = "") -> int:
        count = await self._discard(collection_prefix, name_prefix)
        await self._wipe_log()
        return count

    async def delete(self, collection: str, names: Sequence[str]) -> int:
        count = await self._delete(collection, names)
        await self._wipe_log()
        return count

    async def sweep(self, now: float) -> None:
        await self._sweep(now)
        await self._wipe_log()

    @transaction
    def increment(self, group: str, amounts: Mapping[str, int], now: float, expires: float) -> dict[str, int]:
        statement = (
            "INSERT INTO counters VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET value = value + excluded.value RETURNING value"
        )
        return {name: self.value(statement, group, name, amount, expires) for name, amount in amounts.items()}

    @transaction
    def counters(self, group: str) -> dict[str, int]:
        return dict(self.db.execute("SELECT name, value FROM counters WHERE grp = ?", (group,)))

    @transaction
    def reserve_labels(self, group: str, names: Sequence[str], capacity: int, now: float, idle: float) -> list[bool]:
        self.change("DELETE FROM members WHERE grp = ? AND seen <= ?", group, now - idle)
        room = capacity - self.value("SELECT count(*) FROM members WHERE grp = ?", group)
        admitted = []
        for name in names:
            fits = self.change("UPDATE members SET seen = ? WHERE grp = ? AND name = ?", now, group, name)
            if not fits and room > 0:
                fits = self.change("INSERT INTO members VALUES (?, ?, ?)", group, name, now)
                room -= 1
            admitted.append(bool(fits))
        return admitted

    @transaction
    def release_labels(self, group: str, prefix: str) -> None:
        self.change("DELETE FROM members WHERE grp = ? AND instr(name, ?) = 1", group, prefix)

    @transaction
    def acquire_leader_lease(self, holder: str, now: float, until: float) -> bool:
        if self._setting("leader") != holder and float(self._setting("leader_until") or 0) > now:
            return False
        self.change("REPLACE INTO settings VALUES ('leader', ?), ('leader_until', ?)", holder, until)
        return True

    @transaction
    def read_journal(self, limit: int) -> JournalBatch:
        rows = self.db.execute("SELECT position, entry FROM journal ORDER BY position LIMIT ?", (limit,)).fetchall()
        return JournalBatch(self._setting("revision"), [entry for _, entry in rows], str(rows[-1][0]) if rows else "")

    @transaction
    def journal_length(self) -> int:
        return int(self.value("SELECT count(*) FROM journal"))

    @transaction
    def commit(self, journal: JournalBatch, writes: Writes) -> str | None:
        if self._setting("revision") != journal.revision:
            return None
        self.change("DELETE FROM journal WHERE position <= ?", int(journal.position or 0))
        self._write(writes)
        revision = secrets.token_hex(8)
        self.change("REPLACE INTO settings VALUES ('revision', ?)", revision)
        return revision

    @transaction
    def write_if(self, place: tuple[str, str], expected: bytes | None, writes: Writes) -> bool:
        if self.value("SELECT value FROM documents WHERE folder = ? AND name = ?", *place) != expected:
            return False
        self._write(writes)
        return True

    @transaction
    def read(self, places: Sequence[tuple[str, str]]) -> list[bytes | None]:
        return [self.value("SELECT value FROM documents WHERE folder = ? AND name = ?", *place) for place in places]

    @transaction
    def read_folder(self, folder: str) -> dict[str, bytes]:
        return dict(self.db.execute("SELECT name, value FROM documents WHERE folder = ?", (folder,)))

    @transaction
    def names(self, folder: str) -> list[str]:
        return self.column("SELECT name FROM documents WHERE folder = ?", folder)

    def _write(self, writes: Writes) -> None:
        for place, value in writes.items():
            if value is None:
                self.change("DELETE FROM documents WHERE folder = ? AND name = ?", *place)
            else:
                self.change("REPLACE INTO documents VALUES (?, ?, ?)", *place, value)

    def _setting(self, name: str) -> str:
        return str(self.value("SELECT value FROM settings WHERE name = ?", name) or "")

    @transaction
    def _discard(self, collection_prefix: str, name_prefix: str) -> int:
        return self.change(
            "DELETE FROM kept WHERE instr(shelf, ?) = 1 AND instr(name, ?) = 1", collection_prefix, name_prefix
        )

    @transaction
    def _delete(self, collection: str, names: Sequence[str]) -> int:
        return sum(self.change("DELETE FROM kept WHERE shelf = ? AND name = ?", collection, name) for name in names)

    @transaction
    def _sweep(self, now: float) -> None:
        for table in ("kept", "ended", "twins", "writers", "counters"):
            self.change(f"DELETE FROM {table} WHERE expires <= ?", now)

    async def _wipe_log(self) -> None:
        """Deleted text stays in the write-ahead log until that is emptied."""
        await self.run(lambda: self.value("PRAGMA wal_checkpoint(TRUNCATE)"))
