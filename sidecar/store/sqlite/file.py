"""One SQLite file, worked on by one thread so that the event loop never waits for the disk."""

import asyncio
import sqlite3
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, wraps
from importlib.resources import files
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sidecar.core.errors import IncompatibleStore, StoreUnavailable
from sidecar.store.base import FORMAT_VERSION, wrong_format

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound="SQLiteFile")
_OLDEST_SQLITE = (3, 35)
"""The first version with RETURNING."""


class SQLiteFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "tcva.sqlite3"
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sqlite")

    @cached_property
    def db(self) -> sqlite3.Connection:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise IncompatibleStore(
                f"this Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.35 or newer: "
                "use a newer Python, such as one from `uv python install`, or set `redis`"
            )
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.path.touch(mode=0o600)
        db = sqlite3.connect(self.path, timeout=10, isolation_level=None)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 0")
        if not db.execute("SELECT 1 FROM sqlite_schema").fetchone():
            db.executescript(f"BEGIN IMMEDIATE; {files(__package__).joinpath('schema.sql').read_text()} COMMIT")
        return db

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.db.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.db.execute(query, parameters)]

    def change(self, statement: str, *parameters: object) -> int:
        """Returns how many rows changed."""
        return self.db.execute(statement, parameters).rowcount

    async def run(self, work: Callable[[], R]) -> R:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreUnavailable(f"cannot use {self.path}: {error}; TCVA_DATA_DIR sets the folder") from None

    async def aclose(self) -> None:
        if "db" in vars(self):
            await self.run(self.db.close)
        self._thread.shutdown()


def transaction(step: Callable[Concatenate[F, P], R]) -> Callable[Concatenate[F, P], Coroutine[Any, Any, R]]:
    """Makes a method one atomic step on the file's thread."""

    @wraps(step)
    async def in_thread(file: F, /, *args: P.args, **kwargs: P.kwargs) -> R:
        def atomically() -> R:
            with file.db:
                file.db.execute("BEGIN IMMEDIATE")
                # A newer process may have migrated the file since this one opened it.
                if (found := file.value("SELECT value FROM settings WHERE name = 'format'") or 0) > FORMAT_VERSION:
                    raise wrong_format(found, str(file.path))
                return step(file, *args, **kwargs)

        return await file.run(atomically)

    return in_thread
