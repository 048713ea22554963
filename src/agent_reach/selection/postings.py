"""An inverted index: for each piece, the rows that hold it and how strongly."""

from collections.abc import Sequence

import numpy as np

from agent_reach.selection.arrays import Array

_POSTING = np.dtype([("strength", "<f2"), ("row", "<u2"), ("piece", "<u4")])
"""Read as one little-endian integer, a posting sorts by piece. That is much faster than `argsort`."""
_BEFORE, _AFTER = np.int32(-1), np.int32(-2)
"""Unlike any piece and each other, so that the last run has an end even if there is none before it."""


class Postings:
    def __init__(self, pieces: Sequence[Array], strengths: Sequence[Array]) -> None:
        """For up to 65,536 rows. A row's pieces are distinct."""
        sizes = [len(each) for each in pieces]
        postings = np.empty(sum(sizes), dtype=_POSTING)
        postings["piece"] = np.concatenate(pieces)
        postings["strength"] = np.concatenate(strengths)
        postings["row"] = np.repeat(np.arange(len(sizes)), sizes)
        postings.view("<u8").sort()
        in_order = postings["piece"].astype(np.int32)
        self._starts = np.flatnonzero(np.diff(in_order, prepend=_BEFORE, append=_AFTER)).astype(np.int32)
        self.pieces, self.holders = in_order[self._starts[:-1]], np.diff(self._starts)
        """Each piece that it has, and how many rows hold it."""
        self._rows, self._strengths = postings["row"].copy(), postings["strength"].copy()
        self._size = len(sizes)

    def scores(self, pieces: Array, weights: Array) -> Array:
        """For each row, the sum of strength × weight over those of `pieces` that it holds."""
        first = self._starts[np.searchsorted(self.pieces, pieces)]
        counts = self._starts[np.searchsorted(self.pieces, pieces, side="right")] - first
        found = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
        return np.bincount(self._rows[found], self._strengths[found] * np.repeat(weights, counts), self._size)
