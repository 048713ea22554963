"""Weighs evidence into scores and probabilities, with coefficients that `benchmarks/calibrate.py` fits.

Two linear models: a softmax says which candidate is meant if any is, and a logistic says whether any is.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from agent_reach.model.json import loads
from agent_reach.selection.arrays import Array, softmax
from agent_reach.selection.by_action import ACTING
from agent_reach.selection.by_words import WORDS
from agent_reach.selection.evidence import SIGNALS, Evidence, length_signal
from agent_reach.selection.values import VALUES

COEFFICIENTS = Path(__file__).with_name("coefficients.json")

_FEWEST_OFFERED = 5
KNOTS = (0, 2, 10, 100)
"""A signal has a weight at each of these numbers of examples, and one in between for the numbers between."""
SIBLINGS = (0.4, 0.1)
"""With no examples anywhere, it has one for tools that take parameters at each of these shares of them that
have a sibling: the operations of one API, and unrelated tools."""
LENGTHS = (130, 30)
"""For other tools it has one at each of these usual numbers of pieces in a definition: a sentence or two, and
little more than a name."""

_CAPS = {"wording": 0.4, "vote": 0.3}
"""These signals count a second time up to a cap, so that they can matter less as they grow."""
_FLOORS = {"nearest_topic": 0.7, "nearest_words": 0.4}
"""These count a second time above a floor: saying nearly what an example says settles the matter."""
TERMS = (*SIGNALS, *(f"capped_{n}" for n in _CAPS), *(f"high_{n}" for n in _FLOORS), "constant")

_OF_CHOICE = (
    *VALUES,
    "part",
    "phrase",
    "shared",
    "all_shared",
    "key_said",
    "kin_vote",
    "typical",
    "words_pull",
    "many",
)
"""These tell close candidates apart, and say nothing of whether any of them fits."""
PRESENCE_SIGNALS = tuple(name for name in SIGNALS if name not in _OF_CHOICE)

_BY_FORM = np.isin(SIGNALS, [*WORDS, "vote"])
_BY_ACTION = np.isin(SIGNALS, ACTING)
_MOST_BY_ACTION = 0.65
"""The action can raise a write only this far: "remove the date from ticket 8" is not to delete the ticket."""
_OF_PRESENCE = np.isin(SIGNALS, PRESENCE_SIGNALS)
_LENGTH = SIGNALS.index("length")
_CAPPED = [SIGNALS.index(name) for name in _CAPS]
_FLOORED = [SIGNALS.index(name) for name in _FLOORS]
_CHINESE_DOUBT = 0.4
"""The share of its odds that a match with ten examples gives up. Without it, a fit that has seen no such
Chinese catalogue is right under nine times in ten at the default threshold."""
_MOST_WHEN_CLEAR = 8
_CLEAR_SHARE = 0.7
_OFFERED_SHARE = 0.97


@dataclass(frozen=True, slots=True)
class Coefficients:
    choice: Array
    """`TERMS` × `situations`."""
    presence: Array
    second: Array
    """For `Second.needs`."""

    def scores(self, evidence: Evidence) -> Array:
        scores: Array = (choice_terms(evidence) @ self.choice * situations(evidence)).sum(axis=1)
        return scores

    def probabilities(self, evidence: Evidence, scores: Array) -> Array:
        probabilities = self._fitted(evidence, scores)
        best = int(scores.argmax())
        if evidence.entries[best].profile.access_level != "read" and probabilities[best] > _MOST_BY_ACTION:
            blind = replace(evidence, signals=np.where(_BY_ACTION, 0, evidence.signals))
            most = max(self._fitted(blind, self.scores(blind))[best], _MOST_BY_ACTION)
            probabilities *= min(most / probabilities[best], 1)
        return probabilities

    def _fitted(self, evidence: Evidence, scores: Array) -> Array:
        if not evidence.request.mass:
            return np.zeros_like(scores)
        # "Where is my cat" has the form of "where is my parcel", which is no sign that it fits.
        signals = np.where(evidence.hollow[:, None] & _BY_FORM, 0, evidence.signals)
        odds = presence_terms(replace(evidence, signals=signals), scores) @ self.presence
        probabilities: Array = softmax(scores) / (1 + np.exp(-odds))
        if evidence.request.chinese:
            doubt = _CHINESE_DOUBT * min(evidence.examples[scores.argmax()] / 10, 1)
            probabilities *= (1 - doubt) / (1 - doubt * probabilities)
        if evidence.hollow[scores.argmax()] and all(vector is None for vector in evidence.request.vectors):
            # Then nothing speaks for it but that the catalogue is small, which is not worth a question.
            probabilities /= 2
        return probabilities


@cache
def shipped() -> Mapping[str, Coefficients]:
    """For ranking by `words` alone, and with `vectors` too."""
    return {
        kind: Coefficients(
            np.array([fitted["choice"][term] for term in TERMS]),
            np.array(fitted["presence"]),
            np.array(fitted["second"]),
        )
        for kind, fitted in loads(COEFFICIENTS.read_bytes()).items()
    }


def choice_terms(evidence: Evidence) -> Array:
    """Shortlist × `TERMS`."""
    capped = np.minimum(evidence.signals[:, _CAPPED], list(_CAPS.values()))
    floors = np.array(list(_FLOORS.values()))
    high = np.maximum(evidence.signals[:, _FLOORED] - floors, 0) / (1 - floors)
    return np.column_stack([evidence.signals, capped, high, np.ones(len(capped))])


def situations(evidence: Evidence) -> Array:
    """How far each candidate is in each of those that have a weight; and all of them again for Chinese."""
    shares = np.zeros((len(evidence.examples), 2, len(SIBLINGS) + len(LENGTHS) + len(KNOTS)))
    own = shares[:, int(evidence.request.chinese)]
    if evidence.examples.any():
        own[:, -len(KNOTS) :] = _between(np.log1p(evidence.examples), np.log1p(KNOTS))
    else:
        lengths = _between(-evidence.signals[:, _LENGTH].mean(keepdims=True), -length_signal(LENGTHS))
        siblings = _between(np.array([-evidence.with_siblings]), -np.array(SIBLINGS))
        own[:, : len(SIBLINGS)] = evidence.with_parameters * siblings
        own[:, len(SIBLINGS) : -len(KNOTS)] = (1 - evidence.with_parameters) * lengths
    return shares.reshape(len(shares), -1)


def _between(positions: Array, knots: Array) -> Array:
    return np.column_stack([np.interp(positions, knots, knot) for knot in np.eye(len(knots))])


def presence_terms(evidence: Evidence, scores: Array) -> Array:
    shares = softmax(scores)
    signals = shares @ evidence.signals[:, _OF_PRESENCE]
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


def offer(scores: Array, needs: Array) -> int:
    """How many of the best it takes to hold the right one nearly always, and any likely second."""
    held = np.cumsum(np.sort(softmax(scores))[::-1])
    likely = int((needs >= 1 - _OFFERED_SHARE).sum())
    needed = max(_FEWEST_OFFERED, int(np.searchsorted(held, _OFFERED_SHARE)) + 1, likely)
    return min(needed, _MOST_WHEN_CLEAR) if held[0] >= _CLEAR_SHARE else needed
