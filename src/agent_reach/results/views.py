"""A capability's `result.fields` and `result.template`."""

import re
from decimal import Decimal
from functools import partial

from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.model.phrases import Language, Phrase
from agent_reach.model.shaping import ResultSpec
from agent_reach.results.parsing import parsed
from agent_reach.results.paths import segments, values_at

_UNAVAILABLE = Phrase("(not available)", "（暂无）")
_SEPARATOR = Phrase(", ", "、")
_PLACE = re.compile(r"\{\{|\}\}|\{([^{}:]+)(?::(,?(?:\.\d[f%])?))?\}")
_NOTHING = object()


def viewed(spec: ResultSpec, data: Json, arguments: JsonObject, language: Language) -> Json:
    """What the model is shown of `data`. Both it and `arguments` must have been through hiding."""
    if spec.template and (said := _sentence(spec.template, parsed(data), arguments, language)):
        return said
    return _projected(parsed(data), spec.fields) if spec.fields else data


def _projected(data: Json, fields: tuple[str, ...]) -> Json:
    """Only those fields. An answer that has none of them is of another kind, and stays whole."""
    kept = _kept(data, [segments(field) for field in fields])
    return data if kept is _NOTHING else kept


def _kept(data: Json, paths: list[tuple[str, ...]]) -> Json:
    if () in paths:
        return data
    if isinstance(data, list):
        inner = paths + [path[1:] for path in paths if path[0] == "*"]
        items = [_kept(item, inner) for item in data]
        if items and all(item is _NOTHING for item in items):
            return _NOTHING
        return [{} if item is _NOTHING else item for item in items]
    if not isinstance(data, dict):
        return _NOTHING
    kept = {}
    for key, value in data.items():
        inner = [path[1:] for path in paths if path[0] in (key, "*")]
        if inner and (item := _kept(value, inner)) is not _NOTHING:
            kept[key] = item
    return kept or _NOTHING


def _sentence(template: str, data: Json, arguments: JsonObject, language: Language) -> str | None:
    """The template filled in, once for each item of a list; None if the answer has nothing that it names.

    A place is a path into the data and nothing else, so a template can reach no attribute and run no code.
    """
    wanted = filled = 0

    def fill(place: re.Match[str], record: Json) -> str:
        nonlocal wanted, filled
        if place[1] is None:
            return place[0][0]
        path = segments(place[1])
        values = values_at(record, path)
        if not values and path[:1] == ("args",):
            values = values_at(arguments, path[1:])
        else:
            values = values or (values_at(record, path[1:]) if path[:1] == ("result",) else [])
            wanted, filled = wanted + 1, filled + bool(values)
        words = [_worded(value, place[2], language) for value in values if value is not None]
        return _SEPARATOR(language).join(words) if words else _UNAVAILABLE(language)

    records = data if isinstance(data, list) and data and isinstance(data[0], dict) else [data]
    lines = [_PLACE.sub(partial(fill, record=record), template) for record in records]
    return "\n".join(lines) if filled or not wanted else None


def _worded(value: Json, number_format: str | None, language: Language) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return _SEPARATOR(language).join(value)
    if number_format and type(value) in (int, float):
        return format(Decimal(str(value)), number_format)
    return dumps(value)
