"""What a request's words say of each candidate on a shortlist."""

import numpy as np

from agent_reach.selection.arrays import TINY, Array, offsets, run_sums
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
    "all_shared",
    "key_said",
    "words_pull",
)

_MOST_BM25 = 20
_MOST_SHARED = 40


class ByWords:
    def __init__(self, index: Index, request: Request, chosen: Array, sizes: Array, bm25: Array) -> None:
        """`chosen` are places in the index. `sizes` is how many texts each has: a gist and examples."""
        entries = [index.entries[place] for place in chosen]
        shares = np.zeros_like(index.worth)
        shares[request.pieces] = index.worth[request.pieces] / (request.mass + TINY)
        weights = [index.text_weights(entry) for entry in entries]
        self._pieces = np.concatenate([entry.text_pieces for entry in entries])
        self._values = np.concatenate([each.values for each in weights])
        self._starts = offsets([size for entry in entries for size in entry.text_sizes])
        self.likeness = run_sums(self._values * np.sqrt(shares.take(self._pieces)), self._starts)
        """Of the request to each text."""

        worths = index.worth[request.pieces]
        holds = _holds([entry.pieces for entry in entries], request.pieces, len(shares))
        gists = [entry.gist_pieces for entry in entries]
        self.met: Array = holds * worths
        self.gist_met: Array = (
            _holds(gists, request.pieces, len(shares)) * worths / _whole(gists, index.worth)[:, None]
        )
        names = [entry.name_pieces for entry in entries]
        telling = np.zeros(len(worths)) if request.telling is None else request.telling
        shared = holds @ telling
        self.hollow: Array = (holds.sum(axis=1) if request.telling is None else shared) == 0
        starts = offsets(sizes)
        self.signals = np.column_stack(
            [
                np.log1p(bm25),
                np.minimum(bm25, _MOST_BM25) / 4,
                holds @ shares[request.pieces],
                _holds(names, request.pieces, len(shares)) @ worths / _whole(names, index.worth),
                self.gist_met.sum(axis=1),
                self.likeness[starts[:-1]],
                run_sums(self.likeness, starts) / [each.together + TINY for each in weights],
                np.maximum.reduceat(self.likeness, starts[:-1]),
                np.minimum(shared, _MOST_SHARED) / 5,
                shared >= max(telling.sum(), 2),
                -_unsaid([entry.key_pieces for entry in entries], index.worth, shares),
                -2 * np.log1p(index.pull(chinese=request.chinese)[chosen]),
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


def _holds(texts: list[Array], asked: Array, vocabulary: int) -> Array:
    """`texts` × `asked`: 1 where the text has the piece."""
    columns = np.zeros(vocabulary, dtype=np.int16)
    columns[asked] = np.arange(1, len(asked) + 1)
    found = columns.take(np.concatenate(texts))
    hits = np.flatnonzero(found)
    holds = np.zeros((len(texts), len(asked)), dtype=np.float32)
    rows = np.searchsorted(offsets([len(each) for each in texts]), hits, side="right")
    holds[rows - 1, found[hits] - 1] = 1
    return holds


def _unsaid(texts: list[Array], worth: Array, asked: Array) -> Array:
    """The worth of each text that the request lacks: a tool for something narrower than was asked."""
    pieces = np.concatenate(texts)
    return run_sums(worth[pieces] * (asked[pieces] == 0), offsets([len(each) for each in texts]))


def _whole(texts: list[Array], worth: Array) -> Array:
    """The worth of each and a word more, so that a very short text is never said in full."""
    whole: Array = run_sums(worth[np.concatenate(texts)], offsets([len(each) for each in texts])) + 1
    return whole
