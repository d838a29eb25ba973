"""Large values are stored in pieces, because one value is limited to about 1 GB on both engines."""

from mmap import mmap
from typing import Any

from sqlalchemy import Connection, Table, insert, select

CHUNK_BYTES = 4 << 20


def write_chunks(connection: Connection, table: Table, data: bytes | mmap, **key: Any) -> None:
    """Stores `data` in a table with the columns `position`, `data` and those of the key."""
    for position, start in enumerate(range(0, len(data), CHUNK_BYTES)):
        connection.execute(
            insert(table), {**key, "position": position, "data": data[start : start + CHUNK_BYTES]}
        )


def read_chunks(connection: Connection, table: Table, **key: Any) -> bytes:
    """The value stored under the key; empty if there is none."""
    return b"".join(connection.scalars(select(table.c.data).filter_by(**key).order_by(table.c.position)))
