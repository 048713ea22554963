"""A request, read in the terms of one index."""

import re
from dataclasses import dataclass

import numpy as np

from agent_reach.selection.actions import action_chances
from agent_reach.selection.arrays import Array
from agent_reach.selection.glossary import formal_words
from agent_reach.selection.index import Index
from agent_reach.selection.layout import Layout
from agent_reach.selection.spaces import Asked
from agent_reach.selection.values import Says, says, without_long_values
from agent_reach.selection.words import is_chinese, is_telling, pieces, tidy, weight, without_opening_verb

_MAX_REQUEST_CHARS = 2000
_IDENTIFIER = re.compile(r"(?<![A-Za-z0-9])(?:[A-Z]{1,4}-\d{4,}|[A-Z]{0,4}\d{7,})(?![A-Za-z0-9])")
"""An order number or the like. It says nothing of what is wanted, and would drown a short request."""


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    chinese: bool
    vectors: tuple[Asked | None, ...]
    """In each space that is asked."""
    pieces: Array
    """Those of its pieces that the index knows."""
    telling: Array | None
    """Which of them are telling. None for a request of little words alone."""
    mass: float
    """The worth of all its pieces, those that no candidate has included."""
    says: Says
    action_chances: Array


def read_request(index: Index, utterance: str) -> Request:
    said = _bounded(utterance)
    # An English word has many senses, so it is added only where the catalogue uses it.
    formal = [word for word in formal_words(said) if not word.isascii() or index.uses(word)]
    plain = _IDENTIFIER.sub(" ", said).strip() or said
    text = " ".join([plain, *formal])
    numbers = {piece: index.number(piece) for piece in pieces(without_opening_verb(text))}
    held = {piece: number for piece, number in numbers.items() if number is not None}
    known = np.fromiter(held.values(), np.int32)
    unknown = sum(weight(piece) for piece, number in numbers.items() if number is None)
    return Request(
        said,
        is_chinese(text),
        _vectors(index, without_long_values(text)),
        known,
        np.fromiter(map(is_telling, held), bool) if any(map(is_telling, numbers)) else None,
        float(index.worth[known].sum()) + unknown,
        says(plain),
        action_chances(plain),
    )


def _bounded(utterance: str) -> str:
    """A long request keeps its two ends: the question usually comes before or after what was pasted."""
    if len(utterance) > _MAX_REQUEST_CHARS:
        half = _MAX_REQUEST_CHARS // 2
        utterance = f"{utterance[: half - 1]} {utterance[-half:]}"
    return tidy(utterance, _MAX_REQUEST_CHARS)


def _vectors(index: Index, text: str) -> tuple[Asked | None, ...]:
    asked: list[Layout] = []
    for layout in index.layouts:
        if layout and text and (reader := layout.space.reader).hears(text):
            # A model that would have no say is not run.
            asked = [each for each in asked if not (layout.whole and reader.silences(each.space.reader))]
            asked.append(layout)
    vectors = {each: each.space.request(each.space.reader.prune(text, each.taught)) for each in asked}
    return tuple(vectors.get(layout) if layout else None for layout in index.layouts)
