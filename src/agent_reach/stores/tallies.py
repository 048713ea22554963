"""The rows of tallies: sums of traces by the minute, the hour and the day."""

import asyncio
from collections.abc import Mapping, Sequence
from operator import add
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, func, select, union_all

from agent_reach.stores.database import Database
from agent_reach.stores.tables.tallies import tallies

MINUTE, HOUR, DAY = 60, 3600, 86_400
EVER = 0
"""The span of the rows that are never deleted, for counters that must only grow."""
ALL = ""
"""As a tenant or a capability: the sum of them all."""

_KEYS = [column for column in tallies.c if column.primary_key]
_SUMS = [column for column in tallies.c if not column.primary_key]

Sums: TypeAlias = list[float]
"""The total of milliseconds, then the count in each latency bucket."""
Cell: TypeAlias = tuple[str, int, str, str, str, str]
"""Tenant, minute since the epoch, capability, kind, outcome and cause."""


class Period(NamedTuple):
    span_s: int
    since: int
    until: int


class Summed(NamedTuple):
    group: Any
    kind: str
    outcome: str
    cause: str
    total_ms: float
    buckets: Sequence[int]


class TallyStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        marks = ", ".join("?" if database.is_sqlite else "%s" for _ in tallies.c)
        keys = ", ".join(column.name for column in _KEYS)
        added = ", ".join(f"{c.name} = {tallies.name}.{c.name} + excluded.{c.name}" for c in _SUMS)
        self._add = f"INSERT INTO {tallies.name} VALUES ({marks}) ON CONFLICT ({keys}) DO UPDATE SET {added}"

    def add(self, cells: Mapping[Cell, Sums]) -> asyncio.Future[None]:
        def work(connection: Connection) -> None:
            connection.exec_driver_sql(self._add, [(*key, *sums) for key, sums in _spread(cells).items()])

        # One at a time, or two processes could each hold a row that the other needs.
        return self._database.write(work, lock=tallies.name)

    async def sums(
        self, periods: Sequence[Period], group: ColumnElement[Any], *conditions: ColumnElement[bool]
    ) -> list[Summed]:
        """For each value of `group`, by kind, outcome and cause."""
        c = tallies.c
        keys = (group.label("part"), c.kind, c.outcome, c.cause)
        parts = (
            select(*keys, *_SUMS).where(c.span_s == span_s, c.start >= since, c.start < until, *conditions)
            for span_s, since, until in periods
        )
        rows = union_all(*parts).subquery()
        by, (total_ms, *buckets) = list(rows.c)[: len(keys)], list(rows.c)[len(keys) :]
        query = select(*by, func.sum(total_ms), *(cast(func.sum(each), BigInteger) for each in buckets))
        return await self._database.read(lambda c: [_summed(row) for row in c.execute(query.group_by(*by))])

    async def tenants(self, span_s: int, since: int) -> list[str]:
        c = tallies.c
        query = select(c.tenant).where(c.span_s == span_s, c.start >= since, c.tenant != ALL).distinct()
        return await self._database.read(lambda connection: list(connection.scalars(query)))

    async def delete_before(self, span_s: int, start: float) -> None:
        deletion = tallies.delete().where(tallies.c.span_s == span_s, tallies.c.start < start)
        await self._database.write(lambda c: c.execute(deletion).rowcount, lock=tallies.name)


def _summed(row: Sequence[Any]) -> Summed:
    return Summed(row[0], row[1], row[2], row[3], row[4], row[5:])


def _spread(cells: Mapping[Cell, Sums]) -> dict[tuple[object, ...], Sums]:
    """Each cell goes into every row that a reader might want, so that no reader has many to add up."""
    rows: dict[tuple[object, ...], Sums] = {}
    for (tenant, minute, capability, *rest), sums in cells.items():
        keys: list[tuple[object, ...]] = [(EVER, ALL, 0, capability, *rest)]
        keys += [
            (span_s, whose, minute * MINUTE // span_s * span_s, what, *rest)
            for span_s in (MINUTE, HOUR, DAY)
            for whose in (tenant, ALL)
            for what in {capability, ALL}
        ]
        for key in keys:
            rows[key] = list(map(add, rows[key], sums)) if key in rows else sums
    return rows
