"""The few statements that every call runs. Running their SQL directly halves what each costs."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ClauseElement, Connection, CursorResult


class Prepared:
    """Values must be of types that the driver takes as they are. One that is left out is NULL."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, list[str] | None, dict[str, Any]]] = {}

    def run(self, connection: Connection, values: Mapping[str, Any]) -> CursorResult[Any]:
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            compiled: Any = self._statement.compile(dialect=dialect)
            self._compiled[dialect.name] = (str(compiled), compiled.positiontup, compiled.params)
        sql, order, constants = self._compiled[dialect.name]
        given = constants | dict(values)
        return connection.exec_driver_sql(
            sql, given if order is None else tuple(map(given.__getitem__, order))
        )
