"""One schema for SQLite and PostgreSQL. Each module here adds its tables to `metadata`."""

import pkgutil
from importlib import import_module

from sqlalchemy import BigInteger, Integer, MetaData

metadata = MetaData()

Serial = BigInteger().with_variant(Integer, "sqlite")
"""SQLite counts up only a primary key that is declared INTEGER."""


def all_tables() -> MetaData:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata
