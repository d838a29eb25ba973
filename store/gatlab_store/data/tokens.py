"""Per-person tokens. Only their hashes are stored, so a copy of the database signs nobody in."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, insert, select, update

from gatlab_store.clock import now
from gatlab_store.database import Database
from gatlab_store.disk import using_reserve
from gatlab_store.tables import tokens

_PREFIX = "gatlab_"
"""Lets people and secret scanners recognise a token, and keeps it from starting with a dash."""


@dataclass(frozen=True)
class TokenRecord:
    id: int
    name: str
    admin: bool
    created_at: datetime
    revoked_at: datetime | None


_RECORDS = select(*(column for column in tokens.c if column is not tokens.c.digest))
_ACTIVE = tokens.c.revoked_at.is_(None)
_BY_DIGEST = _RECORDS.add_columns(tokens.c.digest).where(tokens.c.digest.in_(bindparam("digests")), _ACTIVE)


def create_token(database: Database, name: str, *, admin: bool = False) -> str:
    """A new token for the person called `name`, who may hold several."""
    token = _PREFIX + secrets.token_hex(24)
    with database.write() as connection:
        connection.execute(insert(tokens).values(name=name, admin=admin, digest=_digest(token)))
    return token


def find_tokens(database: Database, presented: Collection[str]) -> dict[str, TokenRecord]:
    """The record of each token that is neither unknown nor revoked."""
    by_digest = {_digest(token): token for token in presented}
    with database.read() as connection:
        rows = connection.execute(_BY_DIGEST, {"digests": list(by_digest)})
        return {by_digest[digest]: TokenRecord(*record) for *record, digest in rows}


def list_tokens(database: Database) -> list[TokenRecord]:
    with database.read() as connection:
        return [TokenRecord(**row._asdict()) for row in connection.execute(_RECORDS.order_by(tokens.c.id))]


@using_reserve
def revoke_tokens(database: Database, name: str, token_id: int | None = None) -> int:
    """Revokes a person's tokens, or the one with the id, and returns how many were active."""
    statement = update(tokens).where(tokens.c.name == name, _ACTIVE).values(revoked_at=now())
    if token_id is not None:
        statement = statement.where(tokens.c.id == token_id)
    with database.write() as connection:
        return connection.execute(statement).rowcount


def _digest(token: str) -> str:
    # A token holds 192 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
