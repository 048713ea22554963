"""A catalogue's names by pattern and by traits, so that what a role may use takes a few set operations."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple

from agent_reach.model.capability import RiskLevel
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.patterns import matcher


class Traits(NamedTuple):
    """All of a capability, but for its name, that decides who may use it."""

    is_write: bool
    risk_level: RiskLevel
    auth: str | None
    scenes: tuple[str, ...]
    requires_feature: str | None
    enabled: bool


class Census:
    def __init__(self, catalogue: Catalogue) -> None:
        alike, traits_of = defaultdict(list), attrgetter(*Traits._fields)
        for name, capability in catalogue.capabilities.items():
            alike[traits_of(capability)].append(name)
        self.by_traits = {Traits(*traits): frozenset(names) for traits, names in alike.items()}
        self._matching = lru_cache(maxsize=256)(partial(_matching, sorted(catalogue.capabilities)))

    def named(self, patterns: Iterable[str]) -> frozenset[str]:
        """A pattern with no `*` is given back, whether or not the catalogue has it."""
        return frozenset().union(*(self._matching(each) if "*" in each else (each,) for each in patterns))


def _matching(ordered: list[str], pattern: str) -> frozenset[str]:
    start, _, rest = pattern.partition("*")
    last = bisect_right(ordered, start, key=lambda name: name[: len(start)])
    begin_alike = ordered[bisect_left(ordered, start) : last]
    return frozenset(filter(matcher([pattern]), begin_alike) if rest else begin_alike)
