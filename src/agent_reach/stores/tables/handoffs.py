from sqlalchemy import Column, Double, Index, Table, Text

from agent_reach.stores.tables import metadata

handoffs = Table(
    "reach_handoffs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("tenant", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("capability", Text),
    Column("cause", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("closed_by", Text),
    Column("note", Text),
    Column("context", Text, nullable=False),
    Index("reach_handoffs_tenant", "tenant", "at"),
)
