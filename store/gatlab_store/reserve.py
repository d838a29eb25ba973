"""Room that is set aside on the database's disk, and given up when the rest runs out."""

import shutil

from sqlalchemy import Connection, text

from gatlab_store.errors import DiskFull
from gatlab_store.settings import Settings

_BLOCK_BYTES = 1 << 18


class ReserveFile:
    """Beside SQLite's file, whose log needs room outside it."""

    def __init__(self, settings: Settings) -> None:
        self._path = settings.home / "reserve"

    def is_held(self, connection: Connection) -> bool:
        return self._path.exists()

    def hold(self, connection: Connection, size: int) -> None:
        try:
            self._path.write_bytes(b"")
            if shutil.disk_usage(self._path).free < size:
                raise OSError("trying would leave no room for anyone else's write")
            with self._path.open("ab") as file:
                file.writelines(bytes(_BLOCK_BYTES) for _ in range(0, size, _BLOCK_BYTES))
        except OSError as error:
            self.release(connection)
            raise DiskFull from error

    def release(self, connection: Connection) -> None:
        self._path.unlink(missing_ok=True)

    def reclaim(self, connection: Connection) -> int:
        """Makes use of what was deleted, and gives the bytes that are free within the database."""
        free = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return int(connection.scalar(text(free)))


class ReserveTable:
    """Postgres empties an unlogged table as it recovers, so it can restart after its log met a full disk.

    No migration makes the table, because only dropping it frees its room without needing a new page.
    """

    def is_held(self, connection: Connection) -> bool:
        return bool(connection.scalar(text("SELECT pg_relation_size(to_regclass('reserve'))")))

    def hold(self, connection: Connection, size: int) -> None:
        self._take_turn(connection)
        connection.execute(text("CREATE UNLOGGED TABLE IF NOT EXISTS reserve (block bytea)"))
        connection.execute(text("ALTER TABLE reserve ALTER block SET STORAGE EXTERNAL"))
        connection.execute(text("TRUNCATE reserve"))
        blocks = f"SELECT repeat('0', {_BLOCK_BYTES})::bytea FROM generate_series(1, {size}, {_BLOCK_BYTES})"
        connection.execute(text(f"INSERT INTO reserve {blocks}"))

    def release(self, connection: Connection) -> None:
        self._take_turn(connection)
        connection.execute(text("DROP TABLE IF EXISTS reserve"))

    def reclaim(self, connection: Connection) -> int:
        connection.execute(text("VACUUM (SKIP_LOCKED)"))
        return 0

    def _take_turn(self, connection: Connection) -> None:
        # A backup locks the table for as long as it runs.
        connection.execute(text("SET LOCAL lock_timeout = '2s'"))
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('reserve'))"))
