"""The rows of traces."""

import asyncio
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, or_, select

from agent_reach.model.json import Json, JsonObject, dumps, loads
from agent_reach.model.secrets import Secrets
from agent_reach.model.trace import Trace
from agent_reach.stores.database import Database
from agent_reach.stores.sieves import Block, Sieves, drop_stale_sieves
from agent_reach.stores.tables.traces import traces

_COLUMNS = Trace.__slots__
_NAMES = ", ".join(f'"{name}"' for name in _COLUMNS)
# Plain SQL, because SQLAlchemy's work on each row would cost more than the rest of a call.
_INTO = f"INTO {traces.name} ({_NAMES}) {{}} ON CONFLICT DO NOTHING"
_INSERT_ALL = "INSERT " + _INTO.format(
    f"SELECT {_NAMES} FROM json_populate_recordset(NULL::{traces.name}, %s)"
)
"""PostgreSQL would parse a statement for each row."""
_INSERT_SOME = "INSERT OR FAIL " + _INTO.format("VALUES {}")
"""For SQLite. A failure undoes the whole transaction, so the statement needs no journal of its own."""
_ROW = f"({', '.join('?' * len(_COLUMNS))})"
_ROWS_AT_ONCE = 32
"""With a statement for each row, SQLite's writer would trade the interpreter's lock with the loop at each."""
_LONGEST_PART = 32_000
_LONGEST_COLUMN = 2_000
_MOST_BLOCKS = 32
_FEW_TRACES = 100_000
_IS_AUDIT = or_(traces.c.kind.in_(["approval", "settlement"]), traces.c.detail.startswith('{"audit":true'))


class TraceStore:
    def __init__(self, database: Database, secrets: Secrets) -> None:
        self.database = database
        self._secrets = secrets

    def add(self, batch: list[Trace]) -> asyncio.Future[None]:
        return self.database.write_together(self._add, batch)

    async def clear_cause(self, trace_ids: Sequence[str]) -> None:
        change = traces.update().where(traces.c.id.in_(trace_ids)).values(cause=None)
        await self.database.write(lambda connection: connection.execute(change).rowcount)

    async def delete_between(self, since: float, until: float, *, audit: bool, limit: int) -> float | None:
        """Delete the oldest of one class. Returns the time to carry on from, or None when none are left."""
        c = traces.c
        oldest = select(c.seq, c.at).where(c.at >= since, c.at < until, _IS_AUDIT if audit else ~_IS_AUDIT)
        # Found by a reader, so that the writer never waits while the other class is passed over.
        rows = await self.database.read(lambda on: on.execute(oldest.order_by(c.at).limit(limit)).all())
        numbers = [row.seq for row in rows]

        def delete(connection: Connection) -> None:
            connection.execute(traces.delete().where(c.seq.in_(numbers), c.at < until))
            drop_stale_sieves(connection, numbers)

        if rows:
            await self.database.write(delete, lock=traces.name)
        return rows[-1].at if len(rows) == limit else None

    async def get(self, trace_id: str) -> Trace | None:
        return next(iter(await self.where(traces.c.id == trace_id)), None)

    async def where(self, *conditions: ColumnElement[bool], limit: int = 100) -> list[Trace]:
        """Newest first."""
        return [trace_of(row) for row in await self.rows(conditions, limit)]

    async def rows(
        self, conditions: Sequence[ColumnElement[bool]], limit: int, *, holding: str | None = None
    ) -> list[Row[Any]]:
        """Newest first. With `holding`, blocks of traces that lack one of its words are passed over."""
        if holding is None:
            return await self._newest(conditions, limit)
        blocks, found, step = await Sieves(self.database).blocks_with(holding), list[Row[Any]](), 1
        while blocks and (len(found) < limit or found[-1].at <= blocks[0].newest_at):
            found += await self._newest(conditions, limit, blocks[:step])
            found = sorted(found, key=attrgetter("at", "seq"), reverse=True)[:limit]
            blocks, step = blocks[step:], min(step * 2, _MOST_BLOCKS)
        return found

    async def _newest(
        self, conditions: Sequence[ColumnElement[bool]], limit: int, blocks: Sequence[Block] = ()
    ) -> list[Row[Any]]:
        c, query = traces.c, select(traces).where(*conditions)
        at: ColumnElement[float] = c.at
        if blocks:
            query = query.where(or_(*(c.seq.between(each.first_seq, each.last_seq) for each in blocks)))
            # The sum keeps the planner off the index of times, which it would walk from end to end.
            at = at + 0 if sum(each.last_seq - each.first_seq for each in blocks) < _FEW_TRACES else at
        query = query.order_by(at.desc(), c.seq.desc()).limit(limit)
        return await self.database.read(lambda connection: list(connection.execute(query)))

    def _add(self, connection: Connection, lists: list[list[Trace]]) -> list[None]:
        rows = [self._row(trace) for each in lists for trace in each]
        if self.database.is_sqlite:
            for at in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[at : at + _ROWS_AT_ONCE]
                connection.exec_driver_sql(
                    _INSERT_SOME.format(", ".join([_ROW] * len(some))), (*chain(*some),)
                )
        else:
            connection.exec_driver_sql(
                _INSERT_ALL, (dumps([dict(zip(_COLUMNS, row, strict=True)) for row in rows]),)
            )
        return [None] * len(lists)

    def _row(self, trace: Trace) -> tuple[object, ...]:
        scrub = self._secrets.scrub
        try:
            detail = dumps(trace.detail)
        except (TypeError, ValueError, RecursionError):
            detail = ""
        if not 0 < len(detail) <= _LONGEST_PART:
            detail = dumps({key: _bounded(part) for key, part in trace.detail.items()})
        if self._secrets and scrub(detail) != detail:
            detail = dumps(self._secrets.scrub_json(loads(detail)))
        return (
            trace.id,
            trace.request,
            trace.kind,
            trace.at,
            trace.tenant,
            trace.user,
            trace.role,
            trace.session,
            trace.revision,
            trace.utterance and storable(scrub(trace.utterance)),
            trace.capability and storable(scrub(trace.capability)),
            trace.status and str(trace.status),
            trace.error and str(trace.error),
            trace.duration_ms,
            detail,
            trace.cause and str(trace.cause),
        )


def for_audit(detail: JsonObject) -> JsonObject:
    """Marked as the record of a write or an approval. The mark leads, so SQL sees it without parsing."""
    return {"audit": True} | detail


def trace_of(row: Row[Any]) -> Trace:
    return Trace(**{name: getattr(row, name) for name in _COLUMNS} | {"detail": loads(row.detail)})


def storable(text: str) -> str:
    """Bounded, and without what a database refuses: NUL and lone surrogates."""
    if text.isprintable() and len(text) <= _LONGEST_COLUMN:
        return text
    return text[:_LONGEST_COLUMN].replace("\0", "").encode(errors="replace").decode()


def _bounded(part: Json) -> Json:
    try:
        text = dumps(part)
    except (TypeError, ValueError, RecursionError):
        return storable(part) if isinstance(part, str) else "(not JSON)"
    return part if len(text) <= _LONGEST_PART else f"{text[:_LONGEST_PART]}… ({len(text)} characters)"
