"""Brings a state to the schema that this program expects."""

from pathlib import Path

from sqlalchemy import Column, Connection, Engine, MetaData, String, Table, func, inspect, select
from sqlalchemy.exc import OperationalError

from agent_reach.model.errors import ReachError
from agent_reach.stores.tables import all_tables

MIGRATIONS = Path(__file__).with_name("migrations")

version = Table("reach_version", MetaData(), Column("version_num", String(32), primary_key=True))
"""Alembic's own table. It is read here directly because importing Alembic would slow every start."""


def known_versions() -> list[str]:
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def prepare(engine: Engine) -> str | None:
    """Create or migrate, and return the version that was found. A newer state is refused untouched."""
    known = known_versions()
    with engine.connect() as connection:
        if _stored_version(connection, known) == known[-1]:
            return known[-1]
        _lock(connection)
        stored = _stored_version(connection, known)
        if stored is None:
            all_tables().create_all(connection)
            version.create(connection, checkfirst=True)
            connection.execute(version.insert().values(version_num=known[-1]))
        elif stored != known[-1]:
            migrate(connection)
        connection.commit()
        return stored


def migrate(connection: Connection) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    upgrade(config, "head")


def _stored_version(connection: Connection, known: list[str]) -> str | None:
    stored = connection.scalar(select(version)) if inspect(connection).has_table(version.name) else None
    if stored is not None and stored not in known:
        raise ReachError(
            f"The state has schema {stored}, and this program knows only up to {known[-1]}. "
            "Nothing was changed. Upgrade agent-reach-gateway, or point `state` elsewhere."
        )
    return stored


def _lock(connection: Connection) -> None:
    """Several processes may start on one new state at the same moment."""
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(version.name, 0))))
        return
    try:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    except OperationalError as error:
        # SQLite does not wait for this lock. Its holder is another process making the same change.
        if "locked" not in str(error):
            raise
    connection.exec_driver_sql("BEGIN IMMEDIATE")
