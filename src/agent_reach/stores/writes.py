"""The ledger's rows. Each method is one transaction."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, or_, select

from agent_reach.model.json import JsonObject, dumps, loads
from agent_reach.model.notice import Notice
from agent_reach.stores.database import Database
from agent_reach.stores.tables.writes import writes

_c = writes.c
_OPEN = _c.ended_at.is_(None)
_SEEN = select(_c.seq).where(_c.fingerprint == bindparam("fingerprint")).limit(1)
_INSERT = writes.insert()
_DONE = writes.update().where(_c.id == bindparam("write"), _c.state != "done")


class WriteState(StrEnum):
    SENDING = "sending"
    UNKNOWN = "unknown"
    WAITING = "waiting"
    """For a job, or for the fallback that took it over."""
    DONE = "done"
    FAILED = "failed"
    """Settled as never having happened. One that fails plainly leaves no row."""


@dataclass(frozen=True, slots=True)
class Write:
    id: str
    tenant: str
    user: str
    capability: str
    arguments: JsonObject
    state: WriteState
    at: float
    alive_until: float
    """Until then a process was still sending it, or listening for its answer."""
    resendable: bool
    delegate: str | None
    """The fallback's write or approval, whose fate this one shares."""
    settled_by: str | None
    scope: JsonObject
    outcome: JsonObject | None

    @classmethod
    def of(cls, row: Row[Any]) -> "Write":
        fields = {name: getattr(row, name) for name in cls.__slots__}
        parsed = {name: fields[name] and loads(fields[name]) for name in ("arguments", "scope", "outcome")}
        return cls(**fields | parsed | {"state": WriteState(row.state)})

    def notice(self) -> Notice:
        return Notice("outcome_unknown", self.id, self.tenant, self.user, self.capability, "", self.arguments)


@dataclass(frozen=True, slots=True)
class Claim:
    row: JsonObject
    insert: bool
    parent: str | None
    """The write that this one is a fallback for."""
    lifted: bool
    """The duplicate rule does not hold for it."""
    insisted: bool
    """The host program knows of any earlier success, and wants another."""
    by_user: bool
    since: float
    """A success before this is not repeated by it, whatever the turn."""
    untold_since: float


class WriteStore:
    def __init__(self, database: Database, notify: Callable[[Connection, Notice], None]) -> None:
        self._database = database
        self._notify = notify

    def claim(self, claim: Claim) -> asyncio.Future[Write | None]:
        """Record a write as being sent, unless an earlier one stands in its way: then return that."""
        row = claim.row

        def work(connection: Connection) -> Write | None:
            seen = connection.scalar(_SEEN, {"fingerprint": row["fingerprint"]}) is not None
            if seen and (earlier := _in_the_way(connection, claim)):
                return Write.of(earlier)
            if claim.insert:
                connection.execute(_INSERT, row)
                if claim.parent:
                    connection.execute(
                        writes.update().where(_c.id == claim.parent).values(delegate=row["id"])
                    )
            return None

        return self._database.write(work, lock=row["fingerprint"])

    def take_over(self, write: Write, sender: str, alive_until: float) -> asyncio.Future[bool]:
        """To send it again under the same key. False when someone else moved first."""
        change = writes.update().where(_unchanged(write))
        change = change.values(state=WriteState.SENDING, sender=sender, alive_until=alive_until)
        return self._database.write(lambda connection: connection.execute(change).rowcount == 1)

    def succeed(self, write_id: str, outcome: JsonObject, now: float) -> asyncio.Future[Any]:
        """The usual end of a write that was sent once, and that nothing else waits for."""
        ended = {"write": write_id, "state": WriteState.DONE, "outcome": dumps(outcome), "ended_at": now}
        return self._database.write(lambda connection: connection.execute(_DONE, ended).rowcount)

    def forget(self, write_id: str, sender: str, at: float | None = None) -> asyncio.Future[None]:
        """It provably had no effect. With `at`, a later claim under the same id is left alone."""
        ours = [_c.id == write_id, _c.sender == sender, _OPEN, *([] if at is None else [_c.at == at])]

        def work(connection: Connection) -> None:
            if connection.execute(
                writes.delete().where(*ours)
            ).rowcount:
                connection.execute(
                    writes.update().where(_c.delegate == write_id, _OPEN).values(delegate=None)
                )

        return self._database.write(work)

    def leave_open(
        self, write_id: str, state: WriteState, outcome: JsonObject | None, delegate: str | None, now: float
    ) -> asyncio.Future[None]:
        fields = {"state": state, "outcome": outcome and dumps(outcome), "delegate": delegate}
        change = writes.update().where(_c.id == write_id, _OPEN).values(alive_until=now, **fields)

        def work(connection: Connection) -> None:
            row = connection.execute(change.returning(writes)).first()
            if row and state is WriteState.UNKNOWN and delegate is None:
                self._notify(connection, Write.of(row).notice())

        return self._database.write(work)

    def settle(
        self, write: Write | str, outcome: JsonObject, *, happened: bool, now: float, by: str, untold: bool
    ) -> asyncio.Future[bool]:
        """End a write, and those that it stands in for. Given a `Write`, only if that is still its state."""
        write_id = write if isinstance(write, str) else write.id
        # The backend's own word that it happened outweighs an earlier settlement.
        still = _c.state != WriteState.DONE if happened else _OPEN
        state = WriteState.DONE if happened else WriteState.FAILED
        change = writes.update().values(
            state=state, outcome=dumps(outcome), ended_at=now, settled_by=by, untold=untold and happened
        )

        def work(connection: Connection) -> bool:
            which = and_(_c.id == write_id, still) if isinstance(write, str) else _unchanged(write)
            changed = connection.execute(change.where(which)).rowcount == 1
            waiting = [write_id] if changed or isinstance(write, str) else []
            while waiting:
                followers = change.where(_c.delegate.in_(waiting), still).returning(_c.id)
                waiting = list(connection.scalars(followers))
            return changed

        return self._database.write(work)

    def release_followers(self, delegate: str, outcome: JsonObject, now: float) -> asyncio.Future[Any]:
        change = writes.update().where(_c.delegate == delegate, _OPEN, _c.state == WriteState.WAITING)
        change = change.values(state=WriteState.FAILED, outcome=dumps(outcome), ended_at=now)
        return self._database.write(lambda connection: connection.execute(change).rowcount)

    def keep_alive(self, write_ids: Collection[str], until: float) -> asyncio.Future[Any]:
        change = writes.update().where(_c.id == bindparam("write"), _OPEN).values(alive_until=until)
        each = [{"write": write_id} for write_id in write_ids]
        return self._database.write(lambda connection: connection.execute(change, each).rowcount)

    async def give_up_on_abandoned(self, now: float) -> None:
        """A write whose sender has died is an unknown outcome."""
        abandoned = and_(_OPEN, _c.alive_until < now, _c.state == WriteState.SENDING)
        if await self._database.read(lambda c: c.scalar(select(_c.id).where(abandoned).limit(1))) is None:
            return

        def work(connection: Connection) -> None:
            change = writes.update().where(abandoned).values(state=WriteState.UNKNOWN).returning(writes)
            for row in connection.execute(change).all():
                if row.delegate is None:
                    self._notify(connection, Write.of(row).notice())

        await self._database.write(work)

    async def get(self, write_id: str) -> Write | None:
        return next(iter(await self._all(_c.id == write_id)), None)

    async def unknown(self, tenant: str | None = None) -> list[Write]:
        """Those that someone has to settle, oldest first."""
        condition = and_(_OPEN, _c.state == WriteState.UNKNOWN, _c.delegate.is_(None))
        return await self._all(condition if tenant is None else and_(condition, _c.tenant == tenant))

    async def _all(self, condition: ColumnElement[bool]) -> list[Write]:
        query = select(writes).where(condition).order_by(_c.alive_until)
        return await self._database.read(lambda c: [Write.of(row) for row in c.execute(query)])


def _unchanged(write: Write) -> ColumnElement[bool]:
    return and_(_c.id == write.id, _OPEN, _c.state == write.state, _c.alive_until == write.alive_until)


def _in_the_way(connection: Connection, claim: Claim) -> Row[Any] | None:
    row = claim.row
    same = _c.id == row["id"]
    if row["replay_key"]:
        same = or_(same, and_(_c.replay_key == row["replay_key"], _c.state != WriteState.FAILED))
    if replayed := connection.execute(select(writes).where(same)).first():
        return replayed
    identical = select(writes).where(_c.fingerprint == row["fingerprint"]).limit(1)
    unsettled = identical.where(_OPEN)
    if claim.lifted:
        ours = and_(_c.state == WriteState.SENDING, _c.sender == row["sender"])
        unsettled = unsettled.where(~ours, _c.state != WriteState.WAITING)
    if found := connection.execute(unsettled).first():
        return found
    if claim.insisted:
        return None
    successes = identical.where(_c.state == WriteState.DONE).order_by(_c.ended_at.desc(), _c.seq.desc())
    latest = connection.execute(successes.where(_c.ended_at >= claim.untold_since)).first()
    if latest and latest.untold:
        # Its caller last heard "unknown", so this is that same request. From here the usual rule holds.
        told = {
            "untold": False,
            "ended_at": row["at"],
            "conversation": row["conversation"],
            "turn": row["turn"],
        }
        connection.execute(writes.update().where(_c.id == latest.id).values(**told))
        return latest
    return None if claim.lifted else _previous(connection, claim, successes)


def _previous(connection: Connection, claim: Claim, successes: Any) -> Row[Any] | None:
    """The caller's last successful write, if it is this one again with no user turn between."""
    row = claim.row
    scope = [_c.tenant == row["tenant"], _c.user == row["user"]]
    if not claim.by_user:
        scope.append(_c.conversation == row["conversation"])
    twin = connection.execute(successes.where(_c.ended_at >= claim.since, *scope)).first()
    if twin is None or (row["turn"] is not None and twin.turn != row["turn"]):
        return None
    later = and_(_c.ended_at >= twin.ended_at, or_(_c.ended_at > twin.ended_at, _c.seq > twin.seq))
    since_then = select(_c.id).where(*scope, later, _c.state == WriteState.DONE, ~_c.nested)
    # The write that a fallback stood in for ends just after it, and is not another write.
    since_then = since_then.where(or_(_c.delegate.is_(None), _c.delegate != twin.id)).limit(1)
    return twin if connection.scalar(since_then) is None else None
