from sqlalchemy import Boolean, Column, Double, Index, Integer, Table, Text

from agent_reach.stores.tables import metadata

jobs = Table(
    "reach_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("tenant", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("capability", Text, nullable=False),
    Column("is_write", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("polls", Integer, nullable=False),
    Column("follower", Text, nullable=False),
    Column("held_until", Double, nullable=False),
    Column("cancelled", Boolean, nullable=False),
    Column("told", Boolean, nullable=False),
    Column("ended_at", Double),
    Column("approved_by", Text),
    Column("scope", Text, nullable=False),
    Column("arguments", Text, nullable=False),
    Column("ticket", Text),
    Column("outcome", Text),
    Index("reach_jobs_open", "ended_at", "held_until"),
)
