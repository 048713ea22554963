"""What a request's words say of each candidate on a shortlist."""

from collections.abc import Sequence

import numpy as np

from agent_reach.selection.arrays import TINY, Array, offsets, run_sums
from agent_reach.selection.entries import Entry
from agent_reach.selection.index import Index
from agent_reach.selection.request import Request

WORDS = (
    "bm25",
    "plain_bm25",
    "coverage",
    "name_said",
    "gist_said",
    "gist_words",
    "common_words",
    "nearest_words",
    "shared",
    "key_said",
)

_MOST_BM25 = 20
_MOST_SHARED = 40


class ByWords:
    def __init__(
        self, index: Index, request: Request, entries: Sequence[Entry], sizes: Array, bm25: Array
    ) -> None:
        """`sizes` is how many texts each has: its gist and its examples."""
        shares = np.zeros_like(index.worth)
        shares[request.pieces] = index.worth[request.pieces] / (request.mass + TINY)
        weights = [index.text_weights(entry) for entry in entries]
        self._pieces = np.concatenate([entry.text_pieces for entry in entries])
        self._values = np.concatenate([each.values for each in weights])
        self._starts = offsets([size for entry in entries for size in entry.text_sizes])
        self.likeness = run_sums(self._values * np.sqrt(shares.take(self._pieces)), self._starts)
        """Of the request to each text."""

        held = np.concatenate([entry.pieces for entry in entries])
        holders = offsets([len(entry.pieces) for entry in entries])
        telling = np.zeros(len(shares), dtype=np.uint8)
        if request.telling is not None:
            telling[request.telling] = 1
        shared = run_sums(telling.take(held), holders)
        self.hollow: Array = (shared == 0) & (request.telling is not None)
        starts = offsets(sizes)
        names = [entry.name_pieces for entry in entries]
        gists = [entry.gist_pieces for entry in entries]
        self.signals = np.column_stack(
            [
                np.log1p(bm25),
                np.minimum(bm25, _MOST_BM25) / 4,
                run_sums(shares.take(held), holders),
                share_said(names, index.worth, shares),
                share_said(gists, index.worth, shares),
                self.likeness[starts[:-1]],
                run_sums(self.likeness, starts) / [each.together + TINY for each in weights],
                np.maximum.reduceat(self.likeness, starts[:-1]),
                np.minimum(shared, _MOST_SHARED) / 5,
                -_unsaid([entry.key_pieces for entry in entries], index.worth, shares),
            ]
        )
        """Shortlist × `WORDS`."""

    def among(self, texts: Array) -> Array:
        """The likeness of each of `texts` to each other."""
        runs = [slice(self._starts[text], self._starts[text + 1]) for text in texts]
        rows = np.repeat(np.arange(len(texts)), [run.stop - run.start for run in runs])
        values = np.concatenate([self._values[run] for run in runs])
        pieces = np.concatenate([self._pieces[run] for run in runs])
        # Most pieces are in one text alone, and count only toward its likeness to itself.
        counts = np.bincount(pieces)
        shared = counts[pieces] > 1
        columns = np.cumsum(counts > 1)
        dense = np.zeros((len(texts), columns.max(initial=0)), dtype=np.float32)
        dense[rows[shared], columns[pieces[shared]] - 1] = values[shared]
        among: Array = dense @ dense.T
        np.fill_diagonal(among, 1)
        return among


def _unsaid(texts: list[Array], worth: Array, asked: Array) -> Array:
    """The worth of each text that the request lacks: a tool for something narrower than was asked."""
    pieces = np.concatenate(texts)
    return run_sums(worth[pieces] * (asked[pieces] == 0), offsets([len(each) for each in texts]))


def share_said(texts: list[Array], worth: Array, asked: Array) -> Array:
    """How much of each text's worth the request has. A very short text is never said in full."""
    pieces, starts = np.concatenate(texts), offsets([len(each) for each in texts])
    share: Array = run_sums(worth[pieces] * (asked[pieces] > 0), starts) / (
        run_sums(worth[pieces], starts) + 1
    )
    return share
