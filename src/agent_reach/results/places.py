"""Matching a role's hidden fields against the keys on the way down a value."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from agent_reach.results.paths import folded, segments

_MOST_KEYS = 10_000
"""Remembered for each place. Results that use ids as keys would otherwise fill memory."""


@dataclass(frozen=True, slots=True)
class FieldRule:
    rest: tuple[str, ...]
    """The folded path that is still to be matched."""
    removes: bool
    """Otherwise it masks."""
    anchored: bool = False

    @classmethod
    def of(cls, path: str, *, removes: bool) -> "FieldRule":
        # Backends wrap their records in envelopes, so a path starts at any depth unless `$.` anchors it.
        return cls(tuple(map(folded, segments(path))), removes, path.startswith("$."))

    @property
    def name(self) -> str:
        """The last name in the path. Free text has no paths, so there the rule holds for any such field."""
        return next((name for name in reversed(self.rest) if name != "*" and not name.isdecimal()), "*")


class Place:
    """The rules in play at some place in a value. Each key is matched against them only once."""

    __slots__ = ("_anywhere", "_known", "_rules", "counts_items", "masks", "removes", "steps")

    def __init__(
        self, rules: frozenset[FieldRule], anywhere: frozenset[FieldRule], known: dict[object, "Place"]
    ) -> None:
        self._rules = frozenset(rule for rule in rules if rule.rest)
        self._anywhere = anywhere
        self._known = known
        self.removes = any(rule.removes for rule in rules - self._rules)
        self.masks = rules != self._rules and not self.removes
        self.counts_items = any(r.rest[0] == "*" or r.rest[0].isdecimal() for r in self._rules - anywhere)
        self.steps: dict[str, Place] = {}

    @classmethod
    def root(cls, rules: Iterable[FieldRule]) -> "Place":
        every = frozenset(rules)
        return cls(every, frozenset(rule for rule in every if not rule.anchored), {})

    def step(self, key: str) -> "Place":
        if len(self.steps) >= _MOST_KEYS:
            self.steps.clear()
        rules = self._rules
        # A flattened key such as "customer.phone" is a path.
        for name in folded(str(key)).split("."):
            rules = _advanced(rules, name) | self._anywhere
        place = self.steps[key] = self._place(rules)
        return place

    def item(self, index: int) -> "Place":
        """Paths go through a list, and may also name its items by `*` or by number."""
        counting = (rule for rule in self._rules - self._anywhere if rule.rest[0] in ("*", str(index)))
        return self._place(_advanced(counting, str(index)) | self._rules)

    def through(self) -> "Place":
        """For what lies inside a masked list: the same rules, without masking each item again."""
        return self._place(self._rules) if self.masks else self

    def _place(self, rules: frozenset[FieldRule]) -> "Place":
        if rules not in self._known:
            self._known[rules] = Place(rules, self._anywhere, self._known)
        return self._known[rules]


def _advanced(rules: Iterable[FieldRule], name: str) -> frozenset[FieldRule]:
    """A rule that has ended stays, so that "phone.home" is hidden with `phone`."""
    return frozenset(
        FieldRule(rule.rest[1:], rule.removes)
        for rule in rules
        if not rule.rest or rule.rest[0] == name or ("*" in rule.rest[0] and fnmatchcase(name, rule.rest[0]))
    )
