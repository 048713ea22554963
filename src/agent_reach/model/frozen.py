"""The base of every value that users write in a manifest or in `reach.yaml`."""

from pathlib import PurePath
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

T = TypeVar("T")


class Frozen(BaseModel):
    """Immutable, and strict about unknown keys. Attribute docstrings are the user's reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def _listed(value: object) -> object:
    if value is None:
        return ()
    return (value,) if isinstance(value, str | dict | BaseModel | PurePath) else value


Many = Annotated[tuple[T, ...], BeforeValidator(_listed)]
"""A list that may also be written as its only item, or left blank."""
