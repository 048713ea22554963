from sqlalchemy import Column, Double, Integer, Table, Text

from agent_reach.stores.tables import metadata

revisions = Table(
    "reach_revisions",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("author", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("changes", Text, nullable=False),
)

published = Table(
    "reach_published",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
