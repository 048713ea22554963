"""Weighs evidence into scores and probabilities, with coefficients that `benchmarks/calibrate.py` fits.

Two linear models: a softmax says which candidate is meant if any is, and a logistic says whether any is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, logsumexp, softmax

from agent_reach.model.json import loads
from agent_reach.selection.arrays import Array
from agent_reach.selection.evidence import SIGNALS, WORDS, Evidence

COEFFICIENTS = Path(__file__).with_name("coefficients.json")

KNOTS = (0, 2, 10, 100)
"""A signal has a weight at each of these numbers of examples, and one in between for the numbers between."""

_WORDS = [SIGNALS.index(name) for name in WORDS]
_FEWEST_OFFERED = 5
_OFFERED_SHARE = 0.98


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
        probabilities: Array = softmax(scores) * expit(presence_terms(evidence, scores) @ self.presence)
        return probabilities


@cache
def shipped() -> Mapping[str, Coefficients]:
    """For ranking by `words` alone, and with `vectors` too."""
    return {
        kind: Coefficients(np.array(fitted["choice"]), np.array(fitted["presence"]))
        for kind, fitted in loads(COEFFICIENTS.read_bytes()).items()
    }


def choice_terms(evidence: Evidence) -> Array:
    """A row for each candidate: its signals and a constant at each knot, then its words again if Chinese."""
    signals = np.column_stack([evidence.signals, np.ones(len(evidence.signals))])
    position = np.log1p(evidence.examples)
    nearness = [np.interp(position, np.log1p(KNOTS), knot)[:, None] for knot in np.eye(len(KNOTS))]
    return np.hstack([*(signals * near for near in nearness), signals[:, _WORDS] * evidence.request.chinese])


def presence_terms(evidence: Evidence, scores: Array) -> Array:
    shares = softmax(scores)
    signals = shares @ evidence.signals
    cold = shares @ (1 / (1 + evidence.examples))
    size = np.log(evidence.candidates)
    overall = [
        1,
        cold,
        size / 3,
        min(size, np.log(8)),
        logsumexp(scores) - scores.max(),
        np.log1p(min(evidence.request.mass, 30)) / 2,
        evidence.request.chinese,
    ]
    return np.concatenate([signals * cold, signals * (1 - cold), overall])


def offer(scores: Array) -> int:
    """How many of the best it takes to hold the right one nearly always."""
    held = np.cumsum(np.sort(softmax(scores))[::-1])
    return max(_FEWEST_OFFERED, int(np.searchsorted(held, _OFFERED_SHARE)) + 1)
