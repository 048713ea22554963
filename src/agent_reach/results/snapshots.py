"""The few values of a result that later steps need."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from itertools import islice

from agent_reach.model.capability import Capability
from agent_reach.model.json import Json, dumps
from agent_reach.results.paths import parsed, query_step, segments, values_at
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
_MOST_MISSES = 20


def key_outputs(capability: Capability, data: Json, *, max_tokens: int = 150) -> list[tuple[str, Json]]:
    """Paths and their values, most needed first, which as compact JSON fit `max_tokens`.

    `data` must have been through hiding. The values of one field across a list come as one list, and a
    path that ends in `|[:n]` has only the first n of them.
    """
    data = parsed(data)
    stated = capability.result.snapshot if capability.result else ()
    outputs: list[tuple[str, Json]] = []
    misses = 0
    for path, value in _stated(data, stated) if stated else _likely(data):
        if output := _fitting(outputs, path, value, max_tokens):
            outputs.append(output)
        elif (misses := misses + 1) > _MOST_MISSES:
            break
    return outputs


def _stated(data: Json, fields: tuple[str, ...]) -> Iterator[tuple[str, Json]]:
    for field in fields:
        if values := values_at(data, segments(field)):
            yield field, values[0] if len(values) == 1 else values


def _likely(data: Json) -> Iterator[tuple[str, Json]]:
    if isinstance(data, str) and len(data) > _LONGEST_TEXT:
        words = _WORD.findall(data, 0, _MOST_SEARCHED_CHARS)
        if identifiers := list(dict.fromkeys(filter(_CODE.fullmatch, words))):
            yield "identifiers", identifiers[:_MOST_ITEMS]
    columns = _columns(data)
    ranks = {path: _rank(name, values) for path, (name, values, _) in columns.items()}
    seen: set[str] = set()
    for path in sorted(columns, key=lambda path: (ranks[path], columns[path][2])):
        _, values, many = columns[path]
        if ranks[path] == _IDENTIFIER:
            # A map's keys are often repeated as each record's id.
            identifiers = set(map(str, values))
            if identifiers <= seen and many:
                continue
            seen |= identifiers
        yield path or "@", values if many else values[0]


def _columns(data: Json) -> dict[str, tuple[str, list[Json], bool]]:
    """By path, shallowest first: the field's name, its plain values, and whether it is in a collection."""
    columns: dict[str, tuple[str, list[Json], bool]] = {}
    waiting = deque([("", "", data, False)])
    for _ in range(_MOST_NODES):
        if not waiting:
            break
        path, name, value, many = waiting.popleft()
        if isinstance(value, list):
            waiting.extend((f"{path}[]", name, item, True) for item in value[:_MOST_ITEMS])
        elif isinstance(value, dict):
            keys = list(islice(value, _MOST_ITEMS))
            if keys and all(map(_CODE.fullmatch, keys)):
                columns.setdefault(f"keys({path or '@'})", ("id", [], True))[1].extend(keys)
                waiting.extend((f"{path}.*".lstrip("."), name, value[key], True) for key in keys)
            else:
                waiting.extend((query_step(path, key), key, value[key], many) for key in keys)
        elif many or value not in (None, ""):
            if isinstance(value, str) and len(value) > _LONGEST_TEXT:
                value = f"{value[:_LONGEST_TEXT]}…"
            columns.setdefault(path, (name, [], many))[1].append(value)
    return columns


def _rank(name: str, values: list[Json]) -> int:
    words = _WORD_BREAK.sub(" ", name).lower()
    if not _KINDS[_IDENTIFIER].search(words) and isinstance(values[0], str) and _CODE.fullmatch(values[0]):
        return _IDENTIFIER
    return next((rank for rank, kind in enumerate(_KINDS) if kind.search(words)), _OTHER)


def _fitting(
    outputs: list[tuple[str, Json]], path: str, value: Json, max_tokens: int
) -> tuple[str, Json] | None:
    """The output whole, or as much of a list as fits."""

    def fits(output: tuple[str, Json]) -> bool:
        text = dumps([*outputs, output])
        return len(text) <= max_tokens * 20 and count_tokens(text) <= max_tokens

    def first(count: int) -> tuple[str, Json]:
        return f"{path}|[:{count}]", value[:count]

    if fits((path, value)):
        return path, value
    if not isinstance(value, list):
        return None
    count = bisect_left(range(1, min(len(value), max_tokens)), True, key=lambda count: not fits(first(count)))
    worth_it = count >= _FEWEST_ITEMS or (count and not outputs)
    return first(count) if worth_it and fits(first(count)) else None
