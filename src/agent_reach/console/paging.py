"""A long list, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Generic, TypeVar

T = TypeVar("T")

_SIZE = 50


@dataclass(frozen=True, slots=True)
class Paged(Generic[T]):
    rows: Sequence[T]
    number: int
    last: int
    total: int


def paged(rows: Sequence[T], number: int) -> Paged[T]:
    last = max(ceil(len(rows) / _SIZE), 1)
    number = min(max(number, 1), last)
    return Paged(rows[(number - 1) * _SIZE : number * _SIZE], number, last, len(rows))
