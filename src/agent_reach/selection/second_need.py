"""A request may ask for two things, and the likes of the first would fill the list."""

import numpy as np

from agent_reach.selection.arrays import Array, largest
from agent_reach.selection.by_words import share_said
from agent_reach.selection.evidence import Evidence
from agent_reach.selection.index import Index
from agent_reach.selection.scoring import FEWEST_OFFERED

_WEIGHT = 14
"""With more, requests for one thing begin to lose."""


def with_second_need(index: Index, evidence: Evidence, scores: Array) -> Array:
    """The last place that is always offered favours what the request says and the places above it do not."""
    if len(scores) <= FEWEST_OFFERED:
        return scores
    *above, last = largest(scores, FEWEST_OFFERED)
    gists = [entry.gist_pieces for entry in evidence.entries]
    unmet = np.zeros(len(index.worth), dtype=bool)
    unmet[evidence.request.pieces] = True
    unmet[np.concatenate([gists[place] for place in above])] = False
    claims = scores + _WEIGHT * share_said(gists, index.worth, unmet)
    claims[above] = -np.inf
    # It takes that place's score, and wins no tie with those above nor loses one with those below.
    taken = min(scores[last], np.nextafter(scores[above[-1]], -np.inf))
    placed: Array = np.minimum(scores, np.nextafter(taken, -np.inf))
    placed[above], placed[claims.argmax()] = scores[above], taken
    return placed
