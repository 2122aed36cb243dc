"""The traces that wait for more pieces, on SQLite."""

from collections.abc import Sequence

from sidecar.store.inbox import Receipt, Timing
from sidecar.store.sqlite.file import transaction
from sidecar.store.sqlite.inbox import SQLiteInbox
from sidecar.store.traces import LEASED_BYTES, Closing, DueTrace

# Format 1 had no `last_seen`.
_TRACES = "SELECT id, first_seen, coalesce(last_seen, first_seen), last_record_time FROM traces"


class SQLiteTraces(SQLiteInbox):
    @transaction
    def lease_traces(self, limit: int, timing: Timing, until: float) -> list[DueTrace]:
        traces = self._traces("WHERE due <= ? ORDER BY due LIMIT ?", timing.now, limit)
        self.db.executemany("UPDATE traces SET due = ? WHERE id = ?", [(until, trace.id) for trace in traces])
        return traces

    @transaction
    def close_traces(self, closings: Sequence[Closing], timing: Timing) -> tuple[Receipt, list[bool]]:
        duplicates, applied = 0, []
        for closing in closings:
            applied.append(self._is_current(closing.trace) if closing.checkpoint else self._is_unchanged(closing.trace))
            if applied[-1]:
                duplicates += self._enqueue(closing.jobs, timing)
                self._close(closing, timing)
        return Receipt(duplicates, 0, self._depth()), applied

    @transaction
    def defer_traces(self, traces: Sequence[DueTrace], max_wait: float) -> None:
        for trace in filter(self._is_unchanged, traces):
            self.change("UPDATE traces SET due = first_seen + ? WHERE id = ?", max_wait, trace.id)

    @transaction
    def scan_traces(self, cursor: str, timing: Timing) -> tuple[str, list[DueTrace]]:
        traces = self._traces("WHERE id > ? ORDER BY id LIMIT 200", cursor)
        return traces[-1].id if traces else "", traces

    def _traces(self, condition: str, *parameters: object) -> list[DueTrace]:
        traces, size = [], 0
        for id, first_seen, last_seen, last_record in self.db.execute(f"{_TRACES} {condition}", parameters).fetchall():
            pieces = dict(self.db.execute("SELECT id, body FROM pieces WHERE trace = ?", (id,)))
            traces.append(DueTrace(id, pieces, first_seen, last_seen, last_record, self._was_ended(f"trace {id}")))
            if (size := size + sum(map(len, pieces.values()))) >= LEASED_BYTES:
                break
        return traces

    def _close(self, closing: Closing, timing: Timing) -> None:
        trace, checkpoint = closing.trace, closing.checkpoint
        for key in closing.ended:
            if not self.value("SELECT 1 FROM jobs WHERE key = ?", key):
                self._mark_ended(key, timing)
        if checkpoint:
            if self._is_unchanged(trace):
                self.change("UPDATE traces SET due = ? WHERE id = ?", checkpoint.due, trace.id)
            moved = "UPDATE traces SET first_seen = ?, last_seen = coalesce(last_seen, first_seen) WHERE id = ?"
            self.change(moved, checkpoint.due - timing.max_wait, trace.id)
        used = checkpoint.used if checkpoint else trace.pieces
        self.db.executemany("DELETE FROM pieces WHERE trace = ? AND id = ?", [(trace.id, id) for id in used])
        if not self.value("SELECT 1 FROM pieces WHERE trace = ? LIMIT 1", trace.id):
            self.change("DELETE FROM traces WHERE id = ?", trace.id)

    def _is_current(self, trace: DueTrace) -> bool:
        return bool(self.value("SELECT first_seen FROM traces WHERE id = ?", trace.id) == trace.first_seen)

    def _is_unchanged(self, trace: DueTrace) -> bool:
        pieces = self.value("SELECT count(*) FROM pieces WHERE trace = ?", trace.id)
        return pieces == len(trace.pieces) and self._is_current(trace)
