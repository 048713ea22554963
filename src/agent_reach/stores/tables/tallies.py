from sqlalchemy import BigInteger, Column, Double, Integer, Table, Text

from agent_reach.stores.tables import metadata

BOUNDS_MS = (1, 5, 10, 25, 50, 100, 200, 400, 600, 800, 1200, 2000, 5000, 10_000, 30_000)
"""The upper bounds of the latency buckets. One more bucket holds the rest."""

tallies = Table(
    "reach_tallies",
    metadata,
    Column("span_s", Integer, primary_key=True),
    Column("tenant", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("capability", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("cause", Text, primary_key=True),
    Column("total_ms", Double, nullable=False),
    *(Column(f"bucket_{index}", BigInteger, nullable=False) for index in range(len(BOUNDS_MS) + 1)),
    sqlite_with_rowid=False,
)
"""How many traces there were, and how long they took, by period. Figures are read from here, not traces."""
