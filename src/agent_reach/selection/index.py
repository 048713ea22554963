"""A catalogue laid out for searching. Building one from finished entries is quick, so it is never edited."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from agent_reach.selection import passers_by
from agent_reach.selection.arrays import Array, offsets, run_sums
from agent_reach.selection.entries import Entry
from agent_reach.selection.layout import SMALL_CATALOGUE, Layout
from agent_reach.selection.segments import Segment, segments
from agent_reach.selection.spaces import Space
from agent_reach.selection.words import Vocabulary, pieces

_PASSING = [
    {piece: count / len(texts) for piece, count in Counter(p for t in texts for p in {*pieces(t)}).items()}
    for texts in (passers_by.ENGLISH, passers_by.CHINESE)
]
"""The share of passers-by that say each piece."""


class TextWeights(NamedTuple):
    """A candidate's gist and examples as word vectors of length 1."""

    values: Array
    """For each of its `text_pieces`."""
    together: float
    """The length of their sum."""


class Index:
    def __init__(
        self,
        entries: list[Entry],
        spaces: Sequence[Space],
        vocabulary: Vocabulary,
        earlier: Sequence["Index"] = (),
    ) -> None:
        """`entries` holds at least one."""
        self.entries = entries
        self.segments: list[Segment] = segments(
            entries, spaces, (s for each in earlier for s in each.segments)
        )
        in_spaces = zip(*(segment.blocks for segment in self.segments), strict=True)
        self.layouts = [
            Layout(space, blocks) if any(block.read for block in blocks) else None
            for space, blocks in zip(spaces, in_spaces, strict=True)
        ]
        """None for a space that can read no candidate."""
        self.served = np.concatenate([segment.served for segment in self.segments])
        self._vocabulary = vocabulary
        weights = np.array(vocabulary.weights, dtype=np.float32)
        holders = np.zeros(len(weights), dtype=np.int32)
        for segment in self.segments:
            holders[segment.words.pieces] += segment.words.holders
        self._held = (holders > 0).tobytes()
        size = len(entries) + SMALL_CATALOGUE
        rarity = np.log(size / np.maximum(holders, 1)) / np.log(size)
        self.worth: Array = (weights * rarity).astype(np.float32)
        """Of each piece: at most 1, for a word that one candidate alone has."""
        self.permitted = lru_cache(maxsize=256)(_Permitted(entries))
        self._text_weights: dict[Entry, TextWeights] = {}
        self._pulls: dict[bool, Array] = {}

    def number(self, piece: str) -> int | None:
        """None unless a candidate has it. The vocabulary is shared with other revisions and tenants."""
        number = self._vocabulary.numbers.get(piece)
        return number if number is not None and number < len(self._held) and self._held[number] else None

    def uses(self, word: str) -> bool:
        return self.number(pieces(word)[0]) is not None

    def bm25(self, numbers: Array, weights: Array | float = 1) -> Array:
        """Of every candidate, for a text with these pieces."""
        worths = self.worth[numbers] * weights
        return np.concatenate([segment.words.scores(numbers, worths) for segment in self.segments])

    def pull(self, *, chinese: bool) -> Array:
        """The mean `bm25` of passers-by who speak that language."""
        if chinese not in self._pulls:
            known = {
                number: share
                for piece, share in sorted(_PASSING[chinese].items())
                if (number := self.number(piece)) is not None
            }
            self._pulls[chinese] = self.bm25(np.fromiter(known, np.int32), np.fromiter(known.values(), float))
        return self._pulls[chinese]

    def text_weights(self, entry: Entry) -> TextWeights:
        if (known := self._text_weights.get(entry)) is None:
            texts = np.repeat(np.arange(len(entry.text_sizes)), entry.text_sizes)
            worth = self.worth[entry.text_pieces]
            values = np.sqrt(worth / np.bincount(texts, worth)[texts]).astype(np.float32)
            summed = np.bincount(np.searchsorted(np.sort(entry.text_pieces), entry.text_pieces), values)
            known = self._text_weights[entry] = TextWeights(values, float(np.linalg.norm(summed)))
        return known


class _Permitted:
    """Apart from `Index`, so that its cache makes no cycle and an old index is freed at once."""

    def __init__(self, entries: list[Entry]) -> None:
        self._paths = [path for entry in entries for path in entry.profile.paths]
        self._starts = offsets([len(entry.profile.paths) for entry in entries])

    def __call__(self, among: frozenset[str]) -> Array:
        usable = np.fromiter(map(among.__contains__, self._paths), bool, len(self._paths))
        return np.flatnonzero(run_sums(usable, self._starts))
