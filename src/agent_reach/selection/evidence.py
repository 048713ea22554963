"""Measures how well a request fits the candidates: all of them roughly, and then a shortlist closely."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from agent_reach.selection.arrays import TINY, Array, largest, offsets, unit
from agent_reach.selection.entries import CARD, EXAMPLES, GIST, Entry, Vectors
from agent_reach.selection.index import WORDING_WIDTH, Index, Layout, Request, say
from agent_reach.selection.spaces import TOPIC, WORDING
from agent_reach.selection.values import VALUES, fitness

SHORTLIST = 40

MEANING = ("card", "gist", "topic", "nearest_topic", "wording", "nearest_wording", "looseness")
WORDS = ("bm25", "plain_bm25", "coverage", "gist_words", "common_words", "nearest_words")
SIGNALS = (*MEANING, *WORDS, "vote", "length", *VALUES)
"""The columns of `Evidence.signals`. More of any but `length` speaks for the candidate."""

_VOTERS = 160
_ROUGH_WORDS = 0.25
_MOST_BM25 = 20


@dataclass(frozen=True, slots=True)
class Evidence:
    request: Request
    entries: list[Entry]
    """The shortlist."""
    signals: Array
    """Shortlist × `SIGNALS`."""
    examples: Array
    """How many each has."""
    closeness: list[Array]
    """For each, how near the request is to its gist and to each of its examples."""
    rest: list[Entry]
    """The best of the others, roughly in order."""
    candidates: int
    """How many the caller may use."""
    hollow: Array
    """For each, whether the request has telling words and shares none of them with it."""


def gather(index: Index, request: Request, permitted: Array, *, limit: int) -> Evidence:
    bm25 = np.log1p(index.words @ request.weights)
    rough = index.topic_scores(request) + _ROUGH_WORDS * bm25
    order = permitted[largest(rough[permitted], max(limit, SHORTLIST))]
    chosen = order[:SHORTLIST]
    entries = [index.entries[place] for place in chosen]
    sizes = np.array([len(entry.text_sizes) for entry in entries])
    starts = offsets(sizes)

    texts = text_matrix(index, entries)
    asked = np.sqrt(request.weights / (request.mass + TINY))
    by_words = texts @ asked
    together = _summing(starts) @ texts
    held = index.words[chosen] > 0
    coverage = held @ request.weights / (request.mass + TINY)
    common = together @ asked / (np.sqrt(together.power(2).sum(axis=1)) + TINY)
    words = [
        bm25[chosen],
        np.minimum(np.expm1(bm25[chosen]), _MOST_BM25) / 4,
        coverage,
        by_words[starts[:-1]],
        common,
        np.maximum.reduceat(by_words, starts[:-1]),
    ]

    meaning, by_meaning, wordings = _meaning(index, request, entries, starts)
    closeness = by_meaning + 0.5 * by_words
    vote: Array = np.zeros(len(entries))
    if len(closeness) > len(entries):
        voters = largest(closeness, _VOTERS)
        owners = np.repeat(np.arange(len(entries)), sizes)[voters]
        weights = _influence(texts[voters], by_words[voters], [(w[voters], q) for w, q in wordings])
        vote = np.bincount(owners, weights, minlength=len(entries))
    length = np.log1p([len(entry.pieces) for entry in entries]) / 5
    values = [fitness(request.says, entry.takes) for entry in entries]
    return Evidence(
        request,
        entries,
        np.column_stack([meaning, *words, vote, length, values]),
        sizes + GIST - EXAMPLES,
        np.split(closeness, starts[1:-1]),
        [index.entries[place] for place in order[SHORTLIST:]],
        len(permitted),
        _hollow(held, request),
    )


def _hollow(held: sparse.csr_array, request: Request) -> Array:
    if request.telling is None:
        return np.zeros(held.shape[0], dtype=bool)
    hollow: Array = held[:, request.telling].sum(axis=1) == 0
    return hollow


def _summing(starts: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(starts[-1], dtype=np.float32), np.arange(starts[-1]), starts))


def text_matrix(index: Index, entries: Sequence[Entry], *, each: int | None = None) -> sparse.csr_array:
    """A row of length 1 for each gist and example, or for the first `each` of them in every entry."""
    found = np.concatenate([entry.text_pieces[: sum(entry.text_sizes[:each])] for entry in entries])
    sizes = [size for entry in entries for size in entry.text_sizes[:each]]
    rows = np.repeat(np.arange(len(sizes)), sizes)
    worth = index.worth[found]
    values = np.sqrt(worth / np.bincount(rows, worth, minlength=len(sizes))[rows]).astype(np.float32)
    return sparse.csr_array((values, found, offsets(sizes)), shape=(len(sizes), len(index.worth)))


def _meaning(
    index: Index, request: Request, entries: Sequence[Entry], starts: Array
) -> tuple[Array, Array, list[tuple[Array, Array]]]:
    """The `MEANING` signals, each text's likeness, and in each space the texts' and the request's wording."""
    signals = np.zeros((len(entries), len(MEANING)), dtype=np.float32)
    likeness = np.zeros(starts[-1], dtype=np.float32)
    wordings = []
    for number, (space, asked) in enumerate(zip(index.spaces, request.vectors, strict=True)):
        if asked is None:
            continue
        vectors = [entry.vectors[number] for entry in entries]
        rows = unit(np.concatenate([each.rows[GIST:] for each in vectors]))
        topic, wording = rows[:, TOPIC] @ asked[TOPIC], rows[:, WORDING] @ asked[WORDING]
        cards = unit(np.array([each.rows[CARD, TOPIC] for each in vectors]))
        columns = [
            cards @ asked[TOPIC],
            topic[starts[:-1]],
            np.array([each.centre[TOPIC] for each in vectors]) @ asked[TOPIC],
            np.maximum.reduceat(topic, starts[:-1]),
            _whitened_likeness(index.layouts[number], vectors, asked[WORDING]),
            np.maximum.reduceat(wording, starts[:-1]),
            # A true match lies further from the centre of examples that vary more.
            [1 - each.tightness for each in vectors],
        ]
        shares = np.array([each.share for each in vectors], dtype=np.float32)
        defined = np.array(cards.any(axis=1), dtype=np.float32)
        views = [say(space, TOPIC, defined), say(space, TOPIC, shares), say(space, WORDING, shares)]
        signals += np.repeat(views, [2, 2, 3], axis=0).T * (np.column_stack(columns) - signals)
        likeness += say(space, WORDING, (wording != 0).astype(np.float32)) * (wording - likeness)
        wordings.append((rows[:, WORDING], asked[WORDING]))
    return signals, likeness, wordings


def _whitened_likeness(layout: Layout, vectors: Sequence[Vectors], asked: Array) -> Array:
    points = unit(np.array([asked, *(each.centre[WORDING] for each in vectors)])[:, :WORDING_WIDTH])
    if layout.whitening is not None:
        points[1:] *= np.array([[each.tightness] for each in vectors], dtype=np.float32)
        points = unit((points - layout.mean) @ layout.whitening)
    likeness: Array = points[1:] @ points[0]
    return likeness


def _influence(texts: sparse.csr_array, by_words: Array, wordings: list[tuple[Array, Array]]) -> Array:
    """How much each of the nearest texts counts toward the request, by kernel ridge regression.

    Unlike plain likeness, it discounts what texts of different candidates have in common.
    """
    among, toward = 0.3 * (texts @ texts.T).toarray(), 0.3 * by_words
    if wordings:
        points = unit(np.hstack([rows for rows, _ in wordings]))
        among += np.exp(points @ points.T - 1)
        toward += np.exp(points @ unit(np.hstack([asked for _, asked in wordings])) - 1)
    among[np.diag_indices_from(among)] += 0.2
    influence: Array = np.linalg.solve(among, toward)
    return influence
