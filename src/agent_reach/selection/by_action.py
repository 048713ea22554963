"""Whether each candidate does what a request asks for: reads, creates, updates or deletes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from agent_reach.selection.arrays import Array
from agent_reach.selection.verbs import ACTIONS, GET, LIST, READS, Operation

ACTING = ("effect", "action", "many")

_READING = np.isin(range(len(ACTIONS)), [*READS])
_SAME_EFFECT = _READING[:, None] == _READING
_SAME_ACTION = np.eye(len(ACTIONS), dtype=bool) | (_READING[:, None] & _READING)
"""Requests and names both blur getting one thing and listing many."""
_MISREAD = 0.03
"""The chance that a request or a name was misread, which bounds what a mismatch costs."""


def served(operations: Sequence[Operation]) -> Array:
    """`operations` × `ACTING` × `ACTIONS`: how a request for each action bears on each signal."""
    own = np.array([[action in each.actions for action in range(len(ACTIONS))] for each in operations])
    many = np.eye(len(ACTIONS))[LIST] - np.eye(len(ACTIONS))[GET]
    return np.stack([own @ _SAME_EFFECT, own @ _SAME_ACTION, np.outer(own @ many, many)], 1, dtype=np.float32)


def by_action(chances: Array, serves: Array) -> Array:
    """Candidates × `ACTING`. Effect and action are 0 for the likeliest, and less for the others."""
    signals: Array = np.einsum("csa,a->cs", serves, chances.astype(np.float32))
    named = signals[:, 0] > 0
    likeliest = [(same @ chances).max() for same in (_SAME_EFFECT, _SAME_ACTION)]
    logs = np.minimum(np.log((signals[:, :2] + _MISREAD) / np.add(likeliest, _MISREAD)), 0)
    # One that names no action stands where the others do on average.
    signals[:, :2] = np.where(named[:, None], logs, logs[named].sum(axis=0) / max(named.sum(), 1))
    return signals


def with_siblings(shortlist: Sequence[Operation]) -> float:
    """The share of them whose subject another has too, with another action."""
    ways = Counter(each.subject for each in set(shortlist))
    return sum(ways[each.subject] > 1 for each in shortlist) / len(shortlist)
