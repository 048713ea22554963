from sqlalchemy import Column, Double, Integer, Table, Text

from agent_reach.stores.tables import Serial, metadata

notices = Table(
    "reach_notices",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("due_at", Double, nullable=False, index=True),
    Column("tries", Integer, nullable=False),
    Column("notice", Text, nullable=False),
)
