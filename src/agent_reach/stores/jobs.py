"""The rows of long jobs. Each method is one transaction."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Update, and_, bindparam, select

from agent_reach.model.json import JsonObject, dumps, loads
from agent_reach.stores.database import Database
from agent_reach.stores.tables.jobs import jobs
from agent_reach.stores.tables.writes import writes

_c = jobs.c
_OPEN = _c.ended_at.is_(None)
_JSON = ("scope", "arguments", "ticket", "outcome")


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    """For a write, its id in the ledger."""
    fingerprint: str
    tenant: str
    user: str
    capability: str
    is_write: bool
    at: float
    expires_at: float
    due_at: float
    follower: str
    """The process that polls or runs it."""
    held_until: float
    approved_by: str | None
    scope: JsonObject
    arguments: JsonObject
    ticket: JsonObject | None
    """What the backend gave to follow it by: its `answer` and an `address`. None for one that runs here."""
    polls: int = 0
    cancelled: bool = False
    """Someone asked for that. It may still end in another way."""
    told: bool = False
    ended_at: float | None = None
    outcome: JsonObject | None = None

    @classmethod
    def of(cls, row: Row[Any]) -> "Job":
        return cls(**row._asdict() | {name: (text := getattr(row, name)) and loads(text) for name in _JSON})


class JobStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, job: Job) -> asyncio.Future[Any]:
        row = {name: getattr(job, name) for name in _c.keys()}  # noqa: SIM118
        row |= {name: dumps(row[name]) for name in _JSON if row[name] is not None}
        # A write that is sent again under its key has the id that it had.
        insert = (
            self._database.insert(jobs).values(row).on_conflict_do_update(index_elements=["id"], set_=row)
        )
        return self._database.write(lambda connection: connection.execute(insert).rowcount)

    async def get(self, job_id: str) -> Job | None:
        return next(iter(await self._all(_c.id == job_id)), None)

    async def awaited(self, fingerprint: str, since: float) -> Job | None:
        """An identical job that is running, or ended after `since` and has not been heard of."""
        untold = _OPEN | and_(~_c.told, _c.ended_at >= since)
        return next(iter(await self._all(and_(_c.fingerprint == fingerprint, untold))), None)

    async def unheld(self, now: float) -> list[Job]:
        return await self._all(and_(_OPEN, _c.held_until <= now))

    async def cancelled(self, follower: str) -> list[Job]:
        return await self._all(and_(_OPEN, _c.follower == follower, _c.cancelled))

    def take(self, job: Job, follower: str, until: float) -> asyncio.Future[bool]:
        """False when another process moved first."""
        unchanged = _open(job.id).where(_c.follower == job.follower, _c.held_until == job.held_until)
        return self._change(unchanged.values(follower=follower, held_until=until))

    def hold(self, job_ids: Collection[str], follower: str, until: float) -> asyncio.Future[Any]:
        change = (
            jobs.update().where(_c.id == bindparam("job"), _c.follower == follower).values(held_until=until)
        )
        each = [{"job": job_id} for job_id in job_ids]
        return self._database.write(lambda connection: connection.execute(change, each).rowcount)

    def polled(self, job: Job) -> asyncio.Future[bool]:
        return self._change(_open(job.id).values(polls=job.polls, due_at=job.due_at))

    def cancel(self, job_id: str) -> asyncio.Future[bool]:
        return self._change(_open(job_id).values(cancelled=True))

    def end(self, job_id: str, outcome: JsonObject, now: float) -> asyncio.Future[bool]:
        return self._change(_open(job_id).values(outcome=dumps(outcome), ended_at=now, told=_c.cancelled))

    def tell(self, job_id: str) -> asyncio.Future[None]:
        """Its caller has heard how it ended, so an identical call is no longer a request for that."""

        def work(connection: Connection) -> None:
            connection.execute(jobs.update().where(_c.id == job_id).values(told=True))
            connection.execute(writes.update().where(writes.c.id == job_id).values(untold=False))

        return self._database.write(work)

    def sweep(self, ended_before: float) -> asyncio.Future[Any]:
        old = jobs.delete().where(_c.ended_at < ended_before)
        return self._database.write(lambda connection: connection.execute(old).rowcount)

    def _change(self, change: Update) -> asyncio.Future[bool]:
        return self._database.write(lambda connection: connection.execute(change).rowcount == 1)

    async def _all(self, condition: ColumnElement[bool]) -> list[Job]:
        query = select(jobs).where(condition)
        return await self._database.read(lambda c: [Job.of(row) for row in c.execute(query)])


def _open(job_id: str) -> Update:
    return jobs.update().where(_c.id == job_id, _OPEN)
