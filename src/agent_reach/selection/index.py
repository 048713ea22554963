"""A catalogue laid out for searching. Building one from finished entries is quick, so it is never edited."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from agent_reach.selection.arrays import Array, offsets, unit
from agent_reach.selection.entries import EXAMPLES, GIST, Entry, Vectors
from agent_reach.selection.glossary import formal_words
from agent_reach.selection.spaces import TOPIC, WORDING, Space
from agent_reach.selection.values import Says, says
from agent_reach.selection.words import (
    Vocabulary,
    is_chinese,
    is_telling,
    pieces,
    tidy,
    weight,
    without_opening_verb,
)

WORDING_WIDTH = 384
"""Wider vectors are cut to this for whitening, whose cost is cubic."""

_ENGLISH_SAY = {TOPIC: 0.8, WORDING: 0.6}
"""The say that the English model has in each view, where it can read both sides."""
_MAX_REQUEST_CHARS = 2000
_IDENTIFIER = re.compile(r"(?<![A-Za-z0-9])(?:[A-Z]{1,4}-\d{4,}|[A-Z]{0,4}\d{7,})(?![A-Za-z0-9])")
"""An order number or the like. It says nothing of what is wanted, and would drown a short request."""
_WHITENING_TEXTS = 4000
_SMALL_CATALOGUE = 20
"""Statistics of the catalogue are drawn toward their neutral value as if by this many more candidates."""


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    chinese: bool
    vectors: tuple[Array | None, ...]
    """In each space that can read it."""
    weights: Array
    """For each piece of the vocabulary, what sharing it with the request is worth."""
    mass: float
    """The worth of all its pieces, those that no candidate has included."""
    telling: Array | None
    """Those of its telling pieces that the vocabulary has. None for a request of little words alone."""
    says: Says


class Layout:
    """The candidates in one space."""

    def __init__(self, vectors: Sequence[Vectors]) -> None:
        self.topics: Array = np.array([each.centre[TOPIC] for each in vectors])
        self.shares: Array = np.array([each.share for each in vectors], dtype=np.float32)
        taught = [each for each in vectors if len(each.rows) > EXAMPLES and each.share]
        width = min(self.topics.shape[1], WORDING_WIDTH)
        self.mean: Array = np.zeros(width, dtype=np.float32)
        self.whitening: Array | None = None
        """Plays down the directions in which examples of one candidate differ from each other."""
        if taught:
            self._whiten(taught, width)

    def _whiten(self, taught: list[Vectors], width: int) -> None:
        step = 1 + sum(len(each.rows) for each in taught) // _WHITENING_TEXTS
        groups = [unit(each.rows[GIST::step, WORDING, :width]) for each in taught]
        groups = [group[group.any(axis=1)] for group in groups]
        groups = [group for group in groups if len(group)]
        if not groups:
            return
        means = [group.mean(axis=0) for group in groups]
        spread = np.concatenate([group - mean for group, mean in zip(groups, means, strict=True)])
        self.mean = np.sum(means, axis=0) / (len(means) + _SMALL_CATALOGUE)
        covariance = spread.T @ spread / (len(spread) + 5 * _SMALL_CATALOGUE)
        variances, directions = np.linalg.eigh(covariance)
        self.whitening = directions / np.sqrt(variances + 0.4 / width)


class Index:
    def __init__(self, entries: list[Entry], spaces: Sequence[Space], vocabulary: Vocabulary) -> None:
        """`entries` holds at least one."""
        self.entries = entries
        self.spaces = spaces
        self.layouts = [Layout([entry.vectors[n] for entry in entries]) for n in range(len(spaces))]
        self._vocabulary = vocabulary
        weights = np.array(vocabulary.weights, dtype=np.float32)
        found = np.concatenate([entry.pieces for entry in entries])
        strengths = np.concatenate([entry.strengths for entry in entries])
        starts = offsets([len(entry.pieces) for entry in entries])
        self.words = sparse.csr_array((strengths, found, starts), shape=(len(entries), len(weights)))
        self._holders = np.bincount(found, minlength=len(weights))
        holders = np.maximum(self._holders, 1)
        size = len(entries) + _SMALL_CATALOGUE
        self.worth: Array = (weights * np.log(size / holders) / np.log(size)).astype(np.float32)
        """Of each piece: at most 1, for a word that one candidate alone has."""
        self.permitted = lru_cache(maxsize=256)(_Permitted(entries))

    def request(self, utterance: str) -> Request:
        said = _bounded(utterance)
        # An English word has many senses, so it is added only where the catalogue uses it.
        formal = [word for word in formal_words(said) if not word.isascii() or self._uses(word)]
        plain = _IDENTIFIER.sub(" ", said).strip() or said
        text = " ".join([plain, *formal])
        weights = np.zeros_like(self.worth)
        worths = []
        asked = pieces(without_opening_verb(text))
        numbers = {piece: self._vocabulary.numbers.get(piece, len(weights)) for piece in asked}
        for piece, number in numbers.items():
            if number < len(weights):
                weights[number] = self.worth[number]
            worths.append(weights[number] if number < len(weights) else weight(piece))
        mass = float(np.sum(worths, dtype=np.float32))
        vectors = tuple(space.request(text) for space in self.spaces)
        telling = np.array([number for piece, number in numbers.items() if is_telling(piece)], dtype=np.int32)
        known = telling[telling < len(weights)] if len(telling) else None
        return Request(said, is_chinese(text), vectors, weights, mass, known, says(plain))

    def _uses(self, word: str) -> bool:
        number = self._vocabulary.numbers.get(pieces(word)[0], len(self._holders))
        return number < len(self._holders) and bool(self._holders[number])

    def topic_scores(self, request: Request) -> Array:
        scores = np.zeros(len(self.entries), dtype=np.float32)
        for space, layout, vector in zip(self.spaces, self.layouts, request.vectors, strict=True):
            if vector is not None:
                scores += say(space, TOPIC, layout.shares) * (layout.topics @ vector[TOPIC] - scores)
        return scores


def _bounded(utterance: str) -> str:
    """A long request keeps its two ends: the question usually comes before or after what was pasted."""
    if len(utterance) > _MAX_REQUEST_CHARS:
        half = _MAX_REQUEST_CHARS // 2
        utterance = f"{utterance[: half - 1]} {utterance[-half:]}"
    return tidy(utterance, _MAX_REQUEST_CHARS)


def say(space: Space, view: int, shares: Array) -> Array:
    """How far a space's opinion replaces that of the spaces before it, given the share that it can read."""
    return _ENGLISH_SAY[view] * np.sqrt(shares) if space.english_only else np.ones_like(shares)


class _Permitted:
    """Apart from `Index`, so that its cache makes no cycle and an old index is freed at once."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries

    def __call__(self, among: frozenset[str]) -> Array:
        return np.flatnonzero([not among.isdisjoint(entry.profile.paths) for entry in self._entries])
