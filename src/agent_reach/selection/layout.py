"""What a catalogue's candidates have in common in one vector space, and how their examples vary."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from agent_reach.selection.arrays import Array, unit
from agent_reach.selection.entries import Vectors
from agent_reach.selection.profiles import CARD, GIST
from agent_reach.selection.segments import Block
from agent_reach.selection.spaces import TOPIC, WORDING, Space

SMALL_CATALOGUE = 20
"""Statistics of the catalogue are drawn toward their neutral value as if by this many more candidates."""

_VARIED_CATALOGUE = 100
"""In a much smaller one, being typical is mostly being on its one subject."""
_SAMPLED_CANDIDATES, _SAMPLED_TEXTS = 500, 4000
_DIRECTIONS = 192
_USUAL_VARIANCE = 0.4
"""Added to the examples' own, spread over all directions."""


class Layout:
    def __init__(self, space: Space, blocks: Sequence[Block]) -> None:
        """The space can read at least one candidate."""
        self.space = space
        self.passing = space.passing
        self.whole = all(block.whole for block in blocks)
        self.taught = any(block.taught for block in blocks)
        sample, count = _sample(block.read for block in blocks), sum(len(block.read) for block in blocks)
        self._card = _mean(unit(np.array([each.rows[CARD, WORDING] for each in sample])))
        self._gist = _mean(unit(np.array([each.rows[GIST, WORDING] for each in sample])))
        self._mean = _mean(_means(sample))
        variety = count / (count + _VARIED_CATALOGUE)
        self._usual = variety * np.mean([each.centre * each.tightness for each in sample], axis=0)
        self._whitening = _whitening(_sample(block.taught for block in blocks))

    def sought(self, asked: Array, *, chinese: bool) -> Array:
        """The topic to draw a shortlist by: the request's, with a rough allowance for pull and typicality."""
        topic: Array = (asked - 0.7 * self.passing[int(chinese)] + 0.5 * self._usual)[TOPIC]
        return topic

    def card_likeness(self, vectors: Sequence[Vectors], asked: Array) -> Array:
        """Of the request's wording to what sets each card apart from the catalogue's others."""
        cards = unit(np.array([each.rows[CARD, WORDING] for each in vectors]))
        likeness: Array = unit(cards - self._card) @ asked[WORDING]
        return likeness

    def centre_likeness(self, vectors: Sequence[Vectors], asked: Array) -> Array:
        """The same for each centre, playing down the ways in which examples of one candidate differ."""
        centres = _means(vectors) - self._mean
        points = np.vstack([asked[WORDING], centres])
        if self._whitening is not None:
            directions, dropped = self._whitening
            points[0] -= self._mean
            points -= (points @ directions * dropped) @ directions.T
        points = unit(points)
        likeness: Array = points[1:] @ points[0]
        return likeness

    def typicality(self, wordings: Array) -> Array:
        """How much each centre has of what the catalogue's have in common."""
        shares: Array = wordings @ self._usual[WORDING]
        return shares

    def kinship(self, vectors: Sequence[Vectors]) -> Array:
        """How alike each is to each other, in what sets its gist and centre apart from the catalogue's."""
        gists = unit(np.array([each.rows[GIST, WORDING] for each in vectors]))
        points = np.hstack([unit(gists - self._gist), unit(_means(vectors) - self._mean)])
        kinship: Array = points @ points.T / 2
        np.fill_diagonal(kinship, 0)
        return kinship


def _sample(runs: Iterable[list[Vectors]]) -> list[Vectors]:
    vectors = list(chain.from_iterable(runs))
    return vectors[:: 1 + len(vectors) // _SAMPLED_CANDIDATES]


def _means(vectors: Sequence[Vectors]) -> Array:
    """The mean wording of each one's gist and examples."""
    tightness = np.array([each.tightness for each in vectors], dtype=np.float32)
    means: Array = np.array([each.centre[WORDING] for each in vectors]) * tightness[:, None]
    return means


def _mean(points: Array) -> Array:
    mean: Array = points.sum(axis=0) / np.float32(len(points) + SMALL_CATALOGUE)
    return mean


def _whitening(taught: list[Vectors]) -> tuple[Array, Array] | None:
    """The directions in which one candidate's examples differ most, and how much of each to drop."""
    step = 1 + sum(len(each.rows) for each in taught) // _SAMPLED_TEXTS
    groups = [unit(each.rows[GIST::step, WORDING]) for each in taught]
    groups = [read for group in groups if len(read := group[group.any(axis=1)]) > 1]
    if not groups:
        return None
    spread = np.concatenate([group - group.mean(axis=0) for group in groups])
    # The main directions by a random projection: all of them would take ten times as long, and keep more.
    width = spread.shape[1]
    basis = np.random.default_rng(0).standard_normal((width, min(_DIRECTIONS, *spread.shape)), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(spread.T @ (spread @ basis))[0]
    projected = spread @ basis
    variances, turn = np.linalg.eigh(projected.T @ projected / (len(spread) + 5 * SMALL_CATALOGUE))
    return basis @ turn, 1 - 1 / np.sqrt(1 + np.maximum(variances, 0) * width / _USUAL_VARIANCE)
