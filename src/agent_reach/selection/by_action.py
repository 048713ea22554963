"""Whether each candidate does what a request asks for: reads, creates, updates or deletes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from agent_reach.selection.arrays import Array
from agent_reach.selection.verbs import ACTIONS, CREATE, GET, LIST, Does

ACTING = ("effect", "action", "many")

_KINDS = np.arange(len(ACTIONS))
_READS = _KINDS < CREATE
_SAME_EFFECT = _READS[:, None] == _READS
_SAME_ACTION = (_KINDS[:, None] == _KINDS) | (_READS[:, None] & _READS)
"""Requests and names both blur getting one thing and listing many."""
_SETS = (np.arange(2 ** len(ACTIONS))[:, None] >> _KINDS & 1).astype(bool)
"""Every set of actions, at the place that `code` gives."""
_MISREAD = 0.03
"""The chance that a request or a name was misread, which bounds what a mismatch costs."""


def code(does: Does) -> int:
    return sum(1 << action for action in does.actions)


def fits(asked: Array, codes: Array) -> Array:
    """For each of `codes`, its effect and its action: 0 for the likeliest, and less for the others."""
    chances = np.stack([(_SETS @ same) @ asked for same in (_SAME_EFFECT, _SAME_ACTION)], axis=1) + _MISREAD
    logs: Array = np.minimum(np.log(chances / chances[1 << _KINDS].max(axis=0)), 0)[codes]
    # A candidate that names no action neither gains nor loses.
    logs[codes == 0] = logs[codes > 0].mean(axis=0) if codes.any() else 0
    return logs


def by_action(asked: Array, codes: Array) -> Array:
    """`codes` × `ACTING`."""
    many = (1.0 * _SETS[codes, LIST] - _SETS[codes, GET]) * (asked[LIST] - asked[GET])
    return np.column_stack([fits(asked, codes), many])


def with_siblings(shortlist: Sequence[Does]) -> float:
    """The share of them whose subject another has too, with another action."""
    ways = Counter(each.subject for each in set(shortlist))
    return sum(ways[each.subject] > 1 for each in shortlist) / len(shortlist)
