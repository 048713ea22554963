from sqlalchemy import Column, Double, Table, Text

from agent_reach.stores.tables import metadata

values = Table(
    "reach_values",
    metadata,
    Column("kind", Text, primary_key=True),
    # By code point, as in SQLite, so that the keys with one prefix are one range.
    Column("key", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("expires_at", Double, index=True),
    Column("value", Text, nullable=False),
)
