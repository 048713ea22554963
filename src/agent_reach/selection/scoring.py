"""Weighs evidence into scores and probabilities, with coefficients that `benchmarks/calibrate.py` fits.

Two linear models: a softmax says which candidate is meant if any is, and a logistic says whether any is.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from agent_reach.model.json import loads
from agent_reach.selection.arrays import Array
from agent_reach.selection.evidence import SIGNALS, WORDS, Evidence
from agent_reach.selection.values import VALUES

COEFFICIENTS = Path(__file__).with_name("coefficients.json")

KNOTS = (0, 2, 10, 100)
"""A signal has a weight at each of these numbers of examples, and one in between for the numbers between."""

_CAPS = {"wording": 0.4, "vote": 0.3}
"""These signals count a second time up to a cap, so that they can matter less as they grow."""
_FLOORS = {"nearest_topic": 0.7, "nearest_words": 0.4}
"""These count a second time above a floor: saying nearly what an example says settles the matter."""
TERMS = (*SIGNALS, *(f"capped_{n}" for n in _CAPS), *(f"high_{n}" for n in _FLOORS), "constant")

PRESENCE_SIGNALS = SIGNALS[: -len(VALUES)]
"""Values tell close candidates apart, and say nothing of whether any of them fits."""

_BY_WORDS = np.isin(SIGNALS, WORDS)
_CAPPED = [SIGNALS.index(name) for name in _CAPS]
_FLOORED = [SIGNALS.index(name) for name in _FLOORS]
_FEWEST_OFFERED = 5
_MOST_WHEN_CLEAR = 8
_CLEAR_SHARE = 0.7
_OFFERED_SHARE = 0.97


@dataclass(frozen=True, slots=True)
class Coefficients:
    choice: Array
    presence: Array

    def scores(self, evidence: Evidence) -> Array:
        scores: Array = choice_terms(evidence) @ self.choice
        return scores

    def probabilities(self, evidence: Evidence, scores: Array) -> Array:
        if not evidence.request.mass:
            return np.zeros_like(scores)
        # "Where is my cat" has the form of "where is my parcel", which is no sign that it fits.
        signals = np.where(evidence.hollow[:, None] & _BY_WORDS, 0, evidence.signals)
        odds = presence_terms(replace(evidence, signals=signals), scores) @ self.presence
        probabilities: Array = _softmax(scores) / (1 + np.exp(-odds))
        return probabilities


@cache
def shipped() -> Mapping[str, Coefficients]:
    """For ranking by `words` alone, and with `vectors` too."""
    return {
        kind: Coefficients(np.array(fitted["choice"]), np.array(fitted["presence"]))
        for kind, fitted in loads(COEFFICIENTS.read_bytes()).items()
    }


def choice_terms(evidence: Evidence) -> Array:
    """A row for each candidate, with a block of its `TERMS` for each situation that it is partly in."""
    capped = np.minimum(evidence.signals[:, _CAPPED], list(_CAPS.values()))
    floors = np.array(list(_FLOORS.values()))
    high = np.maximum(evidence.signals[:, _FLOORED] - floors, 0) / (1 - floors)
    terms = np.column_stack([evidence.signals, capped, high, np.ones(len(capped))])
    if evidence.request.chinese:
        # There is no Chinese data to fit the value signals on, and English weights did not carry over.
        terms[:, len(PRESENCE_SIGNALS) : len(SIGNALS)] = 0
    blocks: Array = _situations(evidence)[:, :, None] * terms[:, None, :]
    return blocks.reshape(len(terms), -1)


def _situations(evidence: Evidence) -> Array:
    """No examples anywhere, then each knot; and all that again for a request in Chinese."""
    position = np.log1p(evidence.examples)
    bare = not position.any()
    nearness = [np.interp(position, np.log1p(KNOTS), knot) * (not bare) for knot in np.eye(len(KNOTS))]
    situations = np.column_stack([np.full(len(position), bare), *nearness])
    chinese = evidence.request.chinese
    return np.hstack([situations * (not chinese), situations * chinese])


def presence_terms(evidence: Evidence, scores: Array) -> Array:
    shares = _softmax(scores)
    signals = shares @ evidence.signals[:, : len(PRESENCE_SIGNALS)]
    cold = shares @ (1 / (1 + evidence.examples))
    size = np.log(evidence.candidates)
    overall = [
        1,
        cold,
        size / 3,
        min(size, np.log(8)),
        -np.log(shares.max()),
        np.log1p(min(evidence.request.mass, 30)) / 2,
    ]
    return np.concatenate([signals * cold, signals * (1 - cold), overall])


def _softmax(scores: Array) -> Array:
    powers: Array = np.exp(scores - scores.max())
    return powers / float(powers.sum())


def offer(scores: Array) -> int:
    """How many of the best it takes to hold the right one nearly always."""
    held = np.cumsum(np.sort(_softmax(scores))[::-1])
    needed = max(_FEWEST_OFFERED, int(np.searchsorted(held, _OFFERED_SHARE)) + 1)
    return min(needed, _MOST_WHEN_CLEAR) if held[0] >= _CLEAR_SHARE else needed
