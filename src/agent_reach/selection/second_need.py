"""A request may ask for two things, and the likes of the first would fill the list.

A softmax says which candidate is the second if there is one, and a logistic says whether there is.
"""

import re
from typing import NamedTuple

import numpy as np

from agent_reach.selection.arrays import TINY, Array, largest, softmax
from agent_reach.selection.evidence import Evidence
from agent_reach.selection.values import lacking

_KEPT = 2
"""The best match and its nearest rival, which routing asks about, keep their places."""
_FURTHER = re.compile(
    r"(?:\b(?:also|then|additionally|as well as)|[,.?] and)\b|另外|此外|同时|然后|并且|顺便|以及|[还再也]",
    re.IGNORECASE,
)


class Second(NamedTuple):
    """The terms for one request, or for many along a last axis."""

    shares: Array
    """The chance that each candidate is the one meant."""
    rivals: Array
    """1 for each but the best."""
    which: Array
    """Terms × shortlist."""
    whether: Array

    def needs(self, weights: Array) -> Array:
        """The chance that each is meant, or is needed as well."""
        which, whether = np.split(weights, [len(self.which)])
        claims = np.exp(np.tensordot(which, self.which, 1)) * self.rivals
        total = claims.sum(axis=0) + TINY
        odds = np.exp(whether[:-1] @ self.whether) * total ** whether[-1]
        needs: Array = self.shares + (1 - self.shares) * odds / (1 + odds) * claims / total
        return needs


def second(evidence: Evidence, scores: Array) -> Second:
    shares = softmax(scores)
    unmet = 1 - shares @ (evidence.met > 0)
    # The scores settle close contests, or some candidate would win each stretch that is mere filler.
    stretches = softmax(20 * evidence.by_stretch + 0.3 * scores[:, None]).max(axis=1)
    which = [
        np.log(shares + TINY) / 5,
        np.log1p(evidence.met @ unmet),
        10 * evidence.gist_met @ unmet,
        np.log(stretches + 0.01) / 2,
    ]
    whether = [1, np.log1p(evidence.met.max(axis=0) @ unmet), bool(_FURTHER.search(evidence.request.text))]
    return Second(shares, np.arange(len(scores)) != scores.argmax(), np.array(which), np.array(whether))


def by_need(evidence: Evidence, scores: Array, needs: Array) -> list[int]:
    """The shortlist's places, in the order to offer them.

    Of the also-rans, one that could be called with the request's numbers is likelier than its look-alikes.
    """
    needs = needs / np.exp([lacking(evidence.request.says, entry.takes) for entry in evidence.entries])
    kept, others = np.split(largest(scores, len(scores)), [_KEPT])
    return [*kept.tolist(), *others[largest(needs[others], len(others))].tolist()]
