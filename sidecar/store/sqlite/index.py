"""The `Index` on SQLite."""

from collections.abc import Sequence

from sidecar.store.index import MAX_KEY_BYTES, OWNER_BYTES, TERM_BYTES, IndexedRecord, most_deleted
from sidecar.store.sqlite.file import SQLiteFile, transaction

INDEX_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS records (grp TEXT, key BLOB, expires REAL, size INTEGER, terms BLOB, value BLOB)",
    "CREATE UNIQUE INDEX IF NOT EXISTS records_by_key ON records (grp, key)",
    "CREATE INDEX IF NOT EXISTS records_by_expiry ON records (grp, expires)",
    "CREATE TABLE IF NOT EXISTS terms (grp TEXT, term_and_key BLOB, PRIMARY KEY (grp, term_and_key)) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS record_bytes (grp TEXT PRIMARY KEY, bytes INTEGER) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS owners (grp TEXT, owner BLOB, bytes INTEGER, PRIMARY KEY (grp, owner)) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS owners_by_bytes ON owners (grp, bytes, owner)",
)
"""It is run whenever a store is opened, since one of format 1 lacks these tables."""
_LAST_KEY = b"\xff" * MAX_KEY_BYTES


class SQLiteIndex(SQLiteFile):
    @transaction
    def index(self, group: str, records: Sequence[IndexedRecord], max_bytes: int, now: float) -> int:
        used = before = self.value("SELECT bytes FROM record_bytes WHERE grp = ?", group) or 0
        for record in records:
            used += record.size - self._remove(group, record.key)
            row = group, record.key, record.expires, record.size, record.terms, record.value
            self.change("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", *row)
            self._count_bytes(group, record.key, record.size)
            self.db.executemany("REPLACE INTO terms VALUES (?, ?)", _term_rows(group, record.key, record.terms))
        deleted, most = 0, most_deleted(records)
        soonest = "SELECT key, expires FROM records WHERE grp = ? ORDER BY expires LIMIT 1"
        while deleted < most and (first := self.db.execute(soonest, (group,)).fetchone()):
            if first[1] > now and used <= max_bytes:
                break
            used -= self._remove(group, first[0] if first[1] <= now else self._first_of_largest_owner(group))
            deleted += 1
        if used != before:
            self.change("REPLACE INTO record_bytes VALUES (?, ?)", group, used)
        return deleted

    @transaction
    def search(self, group: str, queries: Sequence[bytes], limit: int, now: float) -> list[list[bytes]]:
        statement = (
            "SELECT value FROM terms CROSS JOIN records "
            f"ON records.grp = terms.grp AND key = substr(term_and_key, {TERM_BYTES + 1}) "
            "WHERE terms.grp = ? AND term_and_key BETWEEN ? AND ? AND expires > ? ORDER BY term_and_key DESC LIMIT ?"
        )
        return [self.column(statement, group, query, query + _LAST_KEY, now, limit) for query in queries]

    @transaction
    def unindex(self, group: str, key_prefix: bytes) -> int:
        own = "SELECT key FROM records WHERE grp = ? AND key BETWEEN ? AND ?"
        keys = self.column(own, group, key_prefix, key_prefix + _LAST_KEY)
        freed = sum(self._remove(group, key) for key in keys)
        self.change("UPDATE record_bytes SET bytes = bytes - ? WHERE grp = ?", freed, group)
        return len(keys)

    def _remove(self, group: str, key: bytes) -> int:
        """Returns the bytes that this frees."""
        statement = "DELETE FROM records WHERE grp = ? AND key = ? RETURNING size, terms"
        for size, terms in self.db.execute(statement, (group, key)).fetchall():
            self.db.executemany("DELETE FROM terms WHERE grp = ? AND term_and_key = ?", _term_rows(group, key, terms))
            self._count_bytes(group, key, -size)
            return int(size)
        return 0

    def _count_bytes(self, group: str, key: bytes, size: int) -> None:
        statement = "INSERT INTO owners VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes"
        self.change(statement, group, key[:OWNER_BYTES], size)
        if size < 0:
            self.change("DELETE FROM owners WHERE grp = ? AND owner = ? AND bytes <= 0", group, key[:OWNER_BYTES])

    def _first_of_largest_owner(self, group: str) -> bytes:
        owner = self.value("SELECT owner FROM owners WHERE grp = ? ORDER BY bytes DESC, owner DESC LIMIT 1", group)
        return bytes(self.value("SELECT min(key) FROM records WHERE grp = ? AND key >= ?", group, owner or b""))


def _term_rows(group: str, key: bytes, terms: bytes) -> list[tuple[str, bytes]]:
    return [(group, terms[start : start + TERM_BYTES] + key) for start in range(0, len(terms), TERM_BYTES)]
