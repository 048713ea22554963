"""How much waits for one viewer. Every page shows it, so the items are counted and not loaded."""

from typing import Any

from sqlalchemy import Connection, Select, Table, func, select

from agent_reach.console.viewer import Viewer
from agent_reach.model.capability import HUMAN_HANDOFF
from agent_reach.stores.approvals import ApprovalState
from agent_reach.stores.tables.approvals import approvals
from agent_reach.stores.tables.handoffs import handoffs
from agent_reach.stores.tables.writes import writes
from agent_reach.stores.writes import WriteState


async def backlog(viewer: Viewer) -> int:
    runtime, caller = viewer.runtime, viewer.caller
    decisions, a, w, h = runtime.decisions, approvals.c, writes.c, handoffs.c
    pending = (a.tenant == caller.tenant, a.state == ApprovalState.PENDING, a.due_at > runtime.clock.now())
    unknown = (
        w.tenant == caller.tenant,
        w.ended_at.is_(None),
        w.state == WriteState.UNKNOWN,
        w.delegate.is_(None),
    )

    # Who may approve depends on nothing else, so one approval speaks for each group.
    alike = select(func.min(a.id), func.count()).group_by(a.capability, a.approvers, a.user == caller.user)
    queries = (
        alike.where(*pending),
        _by_capability(writes).where(*unknown),
        _by_capability(handoffs).where(h.tenant == caller.tenant, h.closed_by.is_(None)),
    )

    def count(connection: Connection) -> list[dict[Any, int]]:
        return [{row[0]: row[1] for row in connection.execute(each)} for each in queries]

    asked, *others = await runtime.database.read(count)
    samples = await decisions.store.where(a.id.in_(asked)) if asked else []
    return sum(asked[each.id] for each in samples if decisions.may_approve(caller, each)) + sum(
        size
        for sizes in others
        for name, size in sizes.items()
        if decisions.supervises(caller, name or HUMAN_HANDOFF)
    )


def _by_capability(table: Table) -> Select[Any, int]:
    return select(table.c.capability, func.count()).group_by(table.c.capability)
