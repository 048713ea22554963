from sqlalchemy import Column, Double, Index, Table, Text

from agent_reach.stores.tables import Serial, metadata

traces = Table(
    "reach_traces",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("role", Text),
    Column("session", Text, nullable=False),
    Column("revision", Text, nullable=False),
    Column("utterance", Text),
    Column("capability", Text),
    Column("status", Text),
    Column("error", Text),
    Column("duration_ms", Double, nullable=False),
    Column("detail", Text, nullable=False),
    Index("reach_traces_id", "id", unique=True),
    Index("reach_traces_at", "at"),
    Index("reach_traces_user", "user", "at"),
)
