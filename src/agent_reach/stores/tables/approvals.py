from sqlalchemy import Boolean, Column, Double, Index, Table, Text

from agent_reach.stores.tables import metadata

approvals = Table(
    "reach_approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("tenant", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("capability", Text, nullable=False),
    Column("revision", Text, nullable=False),
    Column("call_id", Text),
    Column("state", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("repeat", Boolean, nullable=False),
    Column("cause", Text, nullable=False),
    Column("reason", Text),
    Column("approvers", Text, nullable=False),
    Column("decided_by", Text),
    Column("decided_at", Double),
    Column("note", Text),
    Column("scope", Text, nullable=False),
    Column("arguments", Text, nullable=False),
    Column("outcome", Text),
    Index("reach_approvals_due", "state", "due_at"),
    Index("reach_approvals_tenant", "tenant", "at"),
)

totals = Table(
    "reach_totals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, nullable=False),
    Column("amount", Text, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
    Index("reach_totals_key", "key", "expires_at"),
)
