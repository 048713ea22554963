from sqlalchemy import Boolean, Column, Double, Index, Table, Text, text

from agent_reach.stores.tables import Serial, metadata


def _sparse(name: str, *columns: str, where: str) -> Index:
    return Index(f"reach_writes_{name}", *columns, sqlite_where=text(where), postgresql_where=text(where))


writes = Table(
    "reach_writes",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("fingerprint", Text, nullable=False),
    Column("replay_key", Text),
    Column("tenant", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("turn", Text),
    Column("capability", Text, nullable=False),
    Column("nested", Boolean, nullable=False),
    Column("resendable", Boolean, nullable=False),
    Column("state", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("delegate", Text),
    Column("untold", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Column("alive_until", Double, nullable=False),
    Column("ended_at", Double),
    Column("settled_by", Text),
    Column("scope", Text, nullable=False),
    Column("arguments", Text, nullable=False),
    Column("outcome", Text),
    Index("reach_writes_fingerprint", "fingerprint", "ended_at"),
    _sparse("user", "tenant", "user", "ended_at", where="ended_at IS NOT NULL"),
    _sparse("replay", "replay_key", where="replay_key IS NOT NULL"),
    _sparse("delegate", "delegate", where="delegate IS NOT NULL"),
    _sparse("open", "alive_until", where="ended_at IS NULL"),
)
