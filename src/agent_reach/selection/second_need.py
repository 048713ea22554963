"""A request may ask for two things, and the likes of the first would fill the list."""

import numpy as np

from agent_reach.selection.arrays import Array, largest
from agent_reach.selection.by_words import share_said
from agent_reach.selection.evidence import Evidence
from agent_reach.selection.index import Index
from agent_reach.selection.scoring import FEWEST_OFFERED

_WEIGHT = 14
"""With more, requests for one thing begin to lose."""


def with_second_need(index: Index, evidence: Evidence, scores: Array) -> list[int]:
    """The shortlist's places by score, but for the last one that is always offered.

    That one favours what the request says and those above it do not.
    """
    order: list[int] = largest(scores, len(scores)).tolist()
    above, others = order[: FEWEST_OFFERED - 1], order[FEWEST_OFFERED - 1 :]
    if not others:
        return order
    gists = [entry.gist_pieces for entry in evidence.entries]
    unmet = np.zeros(len(index.worth), dtype=bool)
    unmet[evidence.request.pieces] = True
    unmet[np.concatenate([gists[place] for place in above])] = False
    claims = scores + _WEIGHT * share_said(gists, index.worth, unmet)
    second = others.pop(claims[others].argmax())
    return [*above, second, *others]
