"""JSON and YAML files as data that can say on which line each value was written."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from agent_reach.model.errors import ConfigError, Place, Problem
from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.registry.lines import Lines, json_lines, yaml_lines
from agent_reach.registry.syntax import MAX_DEPTH, Malformed, nests_deeper, repeated_key, too_deep
from agent_reach.registry.yaml_data import yaml_data

MAX_BYTES = 64 * 1024 * 1024
MAX_ITEMS = 3_000_000
"""Lines, commas or brackets, which are quick to count. Each may become an object far larger than its text."""
_NO_MARKS = bytes(set(range(256)) - set(b"\n\r,[{-"))
_SAVE_AS_UTF8 = "Save it with the encoding UTF-8."


class Document:
    def __init__(self, name: str, data: Json, find_lines: Callable[[], Lines]) -> None:
        self.name = name
        self.data = data
        """JSON types alone. None for an empty file, and a list for several YAML documents."""
        self._find_lines = find_lines

    @cached_property
    def _lines(self) -> Lines:
        return self._find_lines()

    def place(self, *keys: str | int) -> Place:
        """Where the value at these keys was written, or else the nearest thing that holds it."""
        lines = self._lines
        for key in keys:
            if key not in lines.children:
                break
            lines = lines.children[key]
        return Place(self.name, lines.line)


def read_document(path: Path, *, lenient: bool = False) -> Document:
    """`lenient` lets the last of two equal keys win, for files that the user did not write."""
    return parse_document(read_text(path), str(path), lenient=lenient)


def read_text(path: Path, *, if_not_text: str = _SAVE_AS_UTF8) -> str:
    try:
        return _text(read_bytes(path), if_not_text)
    except Malformed as error:
        raise _located(error, str(path)) from None


def read_bytes(path: Path) -> bytes:
    """Of a file that is too large, enough for `parse_document` to say so."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        problem = Problem(f"This file cannot be read: {reason}.", "Check the path.", Place(str(path)))
        raise ConfigError([problem]) from error


def has_few_items(content: bytes) -> bool:
    """Whether it is plainly within the limits, which one quick pass tells."""
    return len(content) <= MAX_BYTES and len(content.translate(None, _NO_MARKS)) <= MAX_ITEMS


def parse_document(content: bytes | str, name: str, *, lenient: bool = False) -> Document:
    try:
        text = _text(content)
        named_json = name.lower().endswith(".json")
        if text.strip() and (named_json or text.lstrip()[0] in "{["):
            try:
                return Document(name, _json_data(text, lenient), lambda: json_lines(text))
            except json.JSONDecodeError as error:
                if named_json:
                    remedy = "JSON needs double quotes, and allows no comment or trailing comma."
                    raise Malformed(f"This is not JSON: {error.msg}.", remedy, error.lineno) from None
        return Document(name, yaml_data(text, lenient=lenient), lambda: yaml_lines(text))
    except Malformed as error:
        raise _located(error, name) from None


def _located(error: Malformed, name: str) -> ConfigError:
    return ConfigError(Problem(what, fix, Place(name, line)) for what, fix, line in error.faults)


def _text(content: bytes | str, if_not_text: str = _SAVE_AS_UTF8) -> str:
    if len(content) > MAX_BYTES:
        raise Malformed(f"This file is larger than {MAX_BYTES >> 20} MiB.", "Split it.")
    try:
        text = content.removeprefix("\ufeff") if isinstance(content, str) else content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Malformed("This file is not UTF-8 text.", if_not_text, line) from None
    if len(text) > MAX_ITEMS and max(map(text.count, ("\n", "\r", ",", "[", "{", "- "))) > MAX_ITEMS:
        raise Malformed(f"This file has more than {MAX_ITEMS:,} lines or items.", "Split it.")
    return text


def _json_data(text: str, lenient: bool) -> Json:
    repeats = False

    def mapping(pairs: list[tuple[str, Json]]) -> JsonObject:
        nonlocal repeats
        built = dict(pairs)
        repeats = repeats or len(built) < len(pairs)
        return built

    try:
        data = json.loads(text, object_pairs_hook=None if lenient else mapping, parse_constant=_no_constant)
        if nests_deeper(data, MAX_DEPTH):
            raise too_deep()
        dumps(data)
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError:
        raise
    except UnicodeEncodeError:
        raise Malformed("A `\\u` escape gives half of a character.", "Write the character itself.") from None
    except ValueError:
        raise Malformed("A number has thousands of digits.", "Put it in quotes.") from None
    if repeats:
        raise Malformed.of(repeated_key(*repeat) for repeat in json_lines(text).repeats)
    return data


def _no_constant(word: str) -> NoReturn:
    raise Malformed(f"`{word}` is not a JSON value.", "Write a number or null.")
