"""The inbox on SQLite."""

from collections.abc import Mapping, Sequence

from sidecar.core.records import TracePiece
from sidecar.store.inbox import (
    CLOCK_SLACK,
    DUPLICATE_MEMORY,
    DUPLICATE_WITHIN,
    FRESH_FOR,
    WRITER_MEMORY,
    Depth,
    FinishedJob,
    Job,
    QueueSize,
    Receipt,
    Timing,
)
from sidecar.store.sqlite.file import SQLiteFile, transaction

_WAITING = "FROM jobs WHERE lane = ? AND leased_until IS NULL"
_NEXT_TURN = "(SELECT coalesce(max(turn), 0) + 1 FROM lanes)"


class SQLiteInbox(SQLiteFile):
    @transaction
    def accept(self, jobs: Sequence[Job], pieces: Sequence[TracePiece], timing: Timing, writer: str = "") -> Receipt:
        serial = self.value(
            "INSERT INTO writers VALUES (?, 1, ?) "
            "ON CONFLICT DO UPDATE SET serial = serial + 1, expires = excluded.expires RETURNING serial",
            writer,
            timing.now + WRITER_MEMORY,
        )
        duplicates = self._enqueue(jobs, timing)
        for piece in pieces:
            if self.change("INSERT OR IGNORE INTO pieces VALUES (?, ?, ?)", piece.trace, piece.id, piece.body):
                self.db.execute(
                    "INSERT INTO traces VALUES (:id, :now + min(:settle, :cap), :now, :time, :now) "
                    "ON CONFLICT DO UPDATE SET due = min(:now + :settle, first_seen + :cap), last_seen = :now, "
                    "last_record_time = max(last_record_time, :time)",
                    {"id": piece.trace, "time": piece.time}
                    | {"now": timing.now, "settle": timing.settle, "cap": timing.max_wait},
                )
        return Receipt(duplicates, serial, self._depth())

    @transaction
    def lease(self, limit: int, now: float, until: float) -> list[Job]:
        for key in self.column("SELECT key FROM jobs WHERE leased_until <= ?", now):
            self._put_back(key)
        jobs: list[Job] = []
        for oldest in (now - FRESH_FOR, float("-inf")):
            queues = self.column("SELECT lane FROM lanes WHERE rest_until <= ? ORDER BY turn", now)
            # A queue that gives a job goes to the end of the rotation.
            for queue in queues:
                if len(jobs) == limit:
                    return jobs
                newest = self.db.execute(f"SELECT key, time {_WAITING} ORDER BY time DESC LIMIT 1", (queue,)).fetchone()
                if newest is None:
                    self.change("DELETE FROM lanes WHERE lane = ?", queue)
                elif newest[1] >= oldest:
                    jobs.append(self._hand_out(newest[0], until))
                    self.change(f"UPDATE lanes SET turn = {_NEXT_TURN} WHERE lane = ?", queue)
                    queues.append(queue)
        return jobs

    @transaction
    def lease_at_random(self, counts: Mapping[str, int], until: float) -> list[Job]:
        return [
            self._hand_out(key, until)
            for queue, count in counts.items()
            for key in self.column(f"SELECT key {_WAITING} ORDER BY random() LIMIT ?", queue, count)
        ]

    @transaction
    def rewrite(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            # Not an UPDATE, since the triggers that keep the depth follow only these two statements.
            if self.change("DELETE FROM bodies WHERE key = ?", job.key):
                self.change("INSERT INTO bodies VALUES (?, ?)", job.key, job.body)

    @transaction
    def queue_sizes(self) -> dict[str, QueueSize]:
        query = "SELECT lane, sum(leased_until IS NULL), sum(length(body)) FROM jobs JOIN bodies USING (key) GROUP BY 1"
        return {queue: QueueSize(*size) for queue, *size in self.db.execute(query)}

    @transaction
    def renew(self, keys: Sequence[str], until: float) -> None:
        for key in keys:
            self.change("UPDATE jobs SET leased_until = ? WHERE key = ? AND leased_until IS NOT NULL", until, key)

    @transaction
    def release(self, keys: Sequence[str], paused_until: float = 0) -> None:
        for key in keys:
            if (queue := self._put_back(key)) is not None and paused_until:
                self.change("UPDATE lanes SET rest_until = ? WHERE lane = ?", paused_until, queue)

    @transaction
    def finish(self, endings: Sequence[FinishedJob], timing: Timing) -> list[bool]:
        ended = [self._end(ending.key, timing) for ending in endings]
        entries = [(ending.entry,) for ending, first in zip(endings, ended, strict=True) if first]
        self.db.executemany("INSERT INTO journal (entry) VALUES (?)", entries)
        return ended

    @transaction
    def ended(self, keys: Sequence[str], timing: Timing) -> list[str]:
        return list(filter(self._was_ended, keys))

    @transaction
    def drop_queues(self, prefix: str, timing: Timing) -> int:
        self.change("DELETE FROM lanes WHERE instr(lane, ?) = 1", prefix)
        return sum(
            self._end(key, timing) for key in self.column("SELECT key FROM jobs WHERE instr(lane, ?) = 1", prefix)
        )

    @transaction
    def scan_jobs(self, prefix: str, cursor: str) -> tuple[str, dict[str, bytes]]:
        query = "SELECT key, body FROM jobs JOIN bodies USING (key) WHERE key > ? AND instr(lane, ?) = 1 ORDER BY key"
        bodies = dict(self.db.execute(f"{query} LIMIT 200", (cursor, prefix)))
        return max(bodies, default=""), bodies

    @transaction
    def drop_jobs(self, keys: Sequence[str], timing: Timing) -> int:
        return sum(self._end(key, timing) for key in keys)

    async def repair(self, now: float) -> bool:
        """SQLite loses no index by itself."""
        return False

    @transaction
    def depth(self) -> Depth:
        return self._depth()

    def _depth(self) -> Depth:
        return Depth(*self.db.execute("SELECT jobs, job_bytes, traces, trace_bytes FROM depth").fetchone())

    def _enqueue(self, jobs: Sequence[Job], timing: Timing) -> int:
        """Returns how many were duplicates."""
        duplicates = 0
        for job in jobs:
            waiting = self.value("SELECT 1 FROM jobs WHERE key = ?", job.key)
            if waiting or self._was_ended(job.key) or self._is_duplicate_answer(job, timing):
                duplicates += 1
                continue
            self.change("INSERT INTO jobs VALUES (?, ?, ?, NULL)", job.key, job.queue, job.priority)
            self.change("INSERT INTO bodies VALUES (?, ?)", job.key, job.body)
            self._add_to_rotation(job.queue)
        return duplicates

    def _is_duplicate_answer(self, job: Job, timing: Timing) -> bool:
        if not job.duplicate_key:
            return False
        near = job.duplicate_time - DUPLICATE_WITHIN, job.duplicate_time + DUPLICATE_WITHIN
        if self.value("SELECT 1 FROM twins WHERE twin = ? AND time BETWEEN ? AND ?", job.duplicate_key, *near):
            return True
        self.change(
            "INSERT INTO twins VALUES (?, ?, ?)", job.duplicate_key, job.duplicate_time, timing.now + DUPLICATE_MEMORY
        )
        return False

    def _add_to_rotation(self, queue: str) -> None:
        self.change(f"INSERT OR IGNORE INTO lanes (lane, turn) VALUES (?, {_NEXT_TURN})", queue)

    def _hand_out(self, key: str, until: float) -> Job:
        leased = self.db.execute("UPDATE jobs SET leased_until = ? WHERE key = ? RETURNING lane, time", (until, key))
        [(queue, time)] = leased.fetchall()
        return Job(key, queue, time, self.value("SELECT body FROM bodies WHERE key = ?", key))

    def _put_back(self, key: str) -> str | None:
        queue: str | None = self.value(
            "UPDATE jobs SET leased_until = NULL WHERE key = ? AND leased_until IS NOT NULL RETURNING lane", key
        )
        if queue is not None:
            self._add_to_rotation(queue)
        return queue

    def _end(self, key: str, timing: Timing) -> bool:
        self.change("DELETE FROM jobs WHERE key = ?", key)
        self.change("DELETE FROM bodies WHERE key = ?", key)
        return self._mark_ended(key, timing)

    def _was_ended(self, key: str) -> bool:
        return bool(self.value("SELECT 1 FROM ended WHERE key = ?", key))

    def _mark_ended(self, key: str, timing: Timing) -> bool:
        return bool(
            self.change("INSERT OR IGNORE INTO ended VALUES (?, ?)", key, timing.now + timing.horizon + CLOCK_SLACK)
        )
