"""The few values of a result that later steps need."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from agent_reach.model.capability import Capability
from agent_reach.model.json import Json, dumps
from agent_reach.results.parsing import parsed
from agent_reach.results.paths import segments, values_at
from agent_reach.selection.tokens import count_tokens

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[-_ ]")
_KINDS = tuple(
    re.compile(rf"(?:^| )(?:{english})(?:e?s)?$|(?:{chinese})$")
    for english, chinese in (
        ("id|no|number|sku|key|uuid|ref|reference|handle|sha|hash|slug|cursor", "号|编码|id"),
        ("status|state|stage|code|available|result|error", "状态|结果"),
        ("amount|total|price|balance|cost|fee|count|quantity|qty|currency", "额|价|价格|数量|费|库存"),
        ("name|title|subject|email|path|url", "名|名称|标题"),
    )
)
_IDENTIFIER, _OTHER = 0, len(_KINDS)
_CODE = re.compile(r"(?a)(?!\d{4}-\d\d-\d\d)(?=\D*\d.*\d.*\d)#?[\w-]{6,64}")
_WORD = re.compile(r"(?a)#?[\w-]+")
_MOST_SEARCHED_CHARS = 20_000
_MOST_NODES = 3000
_MOST_ITEMS = 100
_LONGEST_TEXT = 120
_FEWEST_ITEMS = 3
_MOST_CHARS_IN_A_TOKEN = 20
_MOST_MISSES = 20


@dataclass(slots=True)
class _Column:
    """The plain values at one path."""

    path: str
    name: str
    many: bool
    """It is inside a collection, so even one value is given as a list."""
    whole: bool = True
    """False where the walk stopped before the collection's end."""
    values: list[Json] = field(default_factory=list)

    def output(self, count: int) -> tuple[str, Json]:
        path = self.path or "@"
        if not self.many:
            return path, self.values[0]
        return path if self.whole and count == len(self.values) else f"{path}[:{count}]", self.values[:count]


def key_outputs(capability: Capability, data: Json, *, max_tokens: int = 150) -> list[tuple[str, Json]]:
    """Paths and their values, most needed first, which as compact JSON fit `max_tokens`.

    `data` must have been through hiding. The values of one field across a list come as one list, and a
    path that ends in `[:n]` has only the first n of them.
    """
    data = parsed(data)
    stated = capability.result.snapshot if capability.result else ()
    outputs: list[tuple[str, Json]] = []
    misses = 0
    for column in _stated(data, stated) if stated else _likely(data):
        if count := _fitting(outputs, column, max_tokens):
            outputs.append(column.output(count))
        elif (misses := misses + 1) > _MOST_MISSES:
            break
    return outputs


def _stated(data: Json, paths: tuple[str, ...]) -> Iterator[_Column]:
    for path in paths:
        values = values_at(data, segments(path))
        if len(values) == 1 and isinstance(values[0], list) and values[0]:
            yield _Column(path, path, many=True, values=values[0])
        elif values:
            yield _Column(path, path, many=len(values) > 1, values=values)


def _likely(data: Json) -> Iterator[_Column]:
    if isinstance(data, str) and len(data) > _LONGEST_TEXT:
        words = _WORD.findall(data, 0, _MOST_SEARCHED_CHARS)
        if identifiers := list(dict.fromkeys(filter(_CODE.fullmatch, words))):
            yield _Column("identifiers", "id", True, len(data) <= _MOST_SEARCHED_CHARS, identifiers)
    seen: set[str] = set()
    for column in sorted(_columns(data), key=lambda column: (_rank(column), column.many)):
        if _rank(column) == _IDENTIFIER:
            # A map's keys are often repeated as each record's id.
            if column.many and seen.issuperset(map(str, column.values)):
                continue
            seen.update(map(str, column.values))
        yield column


def _columns(data: Json) -> list[_Column]:
    """Shallowest first."""
    columns: dict[str, _Column] = {}
    unfinished: set[str] = set()
    waiting = deque([("", "", data, False)])
    for _ in range(_MOST_NODES):
        if not waiting:
            break
        path, name, value, many = waiting.popleft()
        if isinstance(value, list | dict) and len(value) > _MOST_ITEMS:
            unfinished.add(path)
        if isinstance(value, list):
            waiting.extend((f"{path}[]", name, item, True) for item in value[:_MOST_ITEMS])
        elif isinstance(value, dict):
            keys = list(islice(value, _MOST_ITEMS))
            keyed = bool(keys) and all(map(_CODE.fullmatch, keys))
            if keyed:
                place = f"keys({path or '@'})"
                columns.setdefault(place, _Column(place, "id", True, len(keys) == len(value))).values += keys
            for key in keys:
                place = f"{path}.{'*' if keyed else key}".removeprefix(".")
                waiting.append((place, name if keyed else key, value[key], many or keyed))
        elif many or value not in (None, ""):
            long = isinstance(value, str) and len(value) > _LONGEST_TEXT
            column = columns.setdefault(path, _Column(path, name, many))
            column.values.append(f"{value[:_LONGEST_TEXT]}…" if long else value)
    prefixes = tuple(unfinished.union(path for path, *_ in waiting))
    for column in columns.values():
        column.whole = column.whole and not column.path.startswith(prefixes)
    return list(columns.values())


def _rank(column: _Column) -> int:
    if isinstance(column.values[0], str) and _CODE.fullmatch(column.values[0]):
        return _IDENTIFIER
    words = _WORD_BREAK.sub(" ", column.name).lower()
    return next((rank for rank, kind in enumerate(_KINDS) if kind.search(words)), _OTHER)


def _fitting(outputs: list[tuple[str, Json]], column: _Column, max_tokens: int) -> int:
    """How many of the column's values to add."""

    def overruns(count: int) -> bool:
        text = dumps([*outputs, column.output(count)])
        return len(text) > max_tokens * _MOST_CHARS_IN_A_TOKEN or count_tokens(text) > max_tokens

    total = len(column.values)
    if total <= max_tokens and not overruns(total):
        return total
    count = bisect_left(range(1, min(total, max_tokens)), True, key=overruns)
    worth_it = count >= _FEWEST_ITEMS or (count and not outputs)
    return count if worth_it and not overruns(count) else 0
