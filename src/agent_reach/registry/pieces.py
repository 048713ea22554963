"""A long list of manifests, cut into its items so that only those whose text is new have to be parsed.

No fault is reported from here. Whatever is irregular gives None, and the file is then read whole.
"""

import re
from collections.abc import Container, Iterator
from hashlib import sha256
from itertools import pairwise
from secrets import token_hex
from typing import NamedTuple

import msgspec

from agent_reach.model.errors import ConfigError
from agent_reach.model.json import Json, dumps
from agent_reach.registry.documents import parse_document
from agent_reach.registry.manifests import LISTS

_Keys = tuple[str | int, ...]

_JSON_TOP = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw]).decode
_JSON_LIST = msgspec.json.Decoder(list[msgspec.Raw]).decode
_FIRST_ITEM = re.compile(rb"^( *)-(?=\s)", re.MULTILINE)
_ANCHOR_OR_ALIAS = re.compile(rb"[&*](?<![\w*].)[\w-]")


class Piece(NamedTuple):
    keys: _Keys
    fingerprint: bytes | None
    """None if the same text could mean something else another time."""
    data: Json
    """None if the fingerprint was known."""


def json_pieces(content: bytes, known: Container[bytes]) -> list[Piece] | None:
    try:
        top = _JSON_TOP(content)
        if isinstance(top, list):
            return list(_json_items(top, (), known))
        if not top.keys() <= set(LISTS):
            return None
        # The decoder lets a repeated key win. Without the lists, little is left to parse strictly.
        for raw in top.values():
            content = content.replace(raw, b"[]", 1)
        if not _lists_in(parse_document(content, ".json").data):
            return None
        return [piece for key, raw in top.items() for piece in _json_items(_JSON_LIST(raw), (key,), known)]
    except (ValueError, RecursionError, ConfigError):
        return None


def _json_items(items: list[msgspec.Raw], keys: _Keys, known: Container[bytes]) -> Iterator[Piece]:
    prints = [_fingerprint(item, keys) for item in items]
    new = b",".join(item for item, each in zip(items, prints, strict=True) if each not in known)
    # As deep as in the file, for the limit on nesting.
    data = parse_document(b"[[%b]]" % new if keys else b"[%b]" % new, ".json").data
    parsed = iter(data[0] if keys else data)
    for index, each in enumerate(prints):
        yield Piece((*keys, index), each, None if each in known else next(parsed))


def yaml_pieces(content: bytes, known: Container[bytes]) -> list[Piece] | None:
    """The cuts are guesses, which the parser confirms.

    It is given the text with an extra item, a mark, at each cut, and without the known items. A cut is
    true if its mark comes back as an item of the list, and not inside a string or deeper down.
    """
    if (first := _FIRST_ITEM.search(content)) is None:
        return None
    head, indent, mark = content[: first.start()], first[1], f"m{token_hex(8)}"
    starts = [found.start() + 1 for found in re.finditer(rb"\n%b-(?=\s)" % indent, b"\n" + content)]
    texts = [content[start - 1 : end - 1] for start, end in pairwise([*starts, len(content) + 1])]
    # The head is part of each fingerprint, as it can hold directives and decides how deep the list is.
    context = sha256(head).digest()
    prints = [sha256(context + text).digest() for text in texts]
    # The last one has no mark after it. Those that are left out together share one.
    cuts = [n for n, each in enumerate(prints) if not n or each not in known or prints[n - 1] not in known]
    runs = list(pairwise([*sorted({*cuts, len(texts) - 1}), len(texts)]))
    left_out = [prints[start] in known and end < len(texts) for start, end in runs]
    line = b"%b- %b\n" % (indent, mark.encode())
    shown = (line if out else line + texts[start] for (start, _), out in zip(runs, left_out, strict=True))
    try:
        lists = _lists_in(data := parse_document(head + b"".join(shown), ".yaml").data)
    except ConfigError:
        return None
    if not len(runs) == sum(items.count(mark) for items in lists.values()) == dumps(data).count(mark):
        return None
    return _placed(lists, mark, iter(zip(runs, left_out, strict=True)), prints, texts)


def _placed(
    lists: dict[_Keys, list[Json]],
    mark: str,
    runs: Iterator[tuple[tuple[int, int], bool]],
    prints: list[bytes],
    texts: list[bytes],
) -> list[Piece] | None:
    pieces: list[Piece] = []
    for keys, items in lists.items():
        first, marks = len(pieces), [n for n, item in enumerate(items) if item == mark]
        if items and marks[:1] != [0]:
            if marks:
                return None
            pieces += (Piece((*keys, n), None, item) for n, item in enumerate(items))
        for at, following in pairwise([*marks, len(items)]):
            ((start, end), left_out), between = next(runs), items[at + 1 : following]
            closed = following < len(items)
            if len(between) != (not left_out) or (left_out and not closed):
                return None
            if left_out:
                shift = len(pieces) - first - start
                pieces += [Piece((*keys, n + shift), prints[n], None) for n in range(start, end)]
            else:
                alone = closed and not _ANCHOR_OR_ALIAS.search(texts[start])
                pieces.append(Piece((*keys, len(pieces) - first), prints[start] if alone else None, *between))
    return pieces


def _lists_in(data: Json) -> dict[_Keys, list[Json]]:
    if isinstance(data, list):
        return {(): data}
    if isinstance(data, dict) and all(key in LISTS and isinstance(data[key], list) for key in data):
        return {(key,): items for key, items in data.items()}
    return {}


def _fingerprint(item: msgspec.Raw, keys: _Keys) -> bytes:
    return sha256(item).digest() + bytes(len(keys))
