"""Measures how well a request fits the candidates: all of them roughly, and then a shortlist closely."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agent_reach.selection.arrays import Array, largest
from agent_reach.selection.by_action import ACTING, by_action, with_siblings
from agent_reach.selection.by_meaning import MEANING, ByMeaning
from agent_reach.selection.by_words import WORDS, ByWords
from agent_reach.selection.entries import Entry
from agent_reach.selection.index import Index
from agent_reach.selection.profiles import EXAMPLES, GIST
from agent_reach.selection.request import Request
from agent_reach.selection.values import VALUES, fitness

SHORTLIST = 40

SIGNALS = (*MEANING, *WORDS, "vote", "kin_vote", "length", *VALUES, *ACTING)
"""The columns of `Evidence.signals`. More of any but `length` speaks for the candidate."""

_VOTERS = 160
_SHARPNESS = 2
_ROUGH_WORDS, _ROUGH_ACTING = 0.25, (0.015, 0.015, 0)


@dataclass(frozen=True, slots=True)
class Evidence:
    request: Request
    entries: list[Entry]
    """The shortlist."""
    signals: Array
    """Shortlist × `SIGNALS`."""
    examples: Array
    """How many each has."""
    with_parameters: float
    """The share of them that take any."""
    with_siblings: float
    closeness: Array
    """How near the request is to each one's gist and examples, one candidate after another."""
    rest: list[Entry]
    """The best of the others, roughly in order."""
    candidates: int
    """How many the caller may use."""
    hollow: Array
    """For each, whether it shares no telling word with the request, or no word with one that has none."""
    met: Array
    """Shortlist × the request's pieces: the worth of each piece that it has."""
    gist_met: Array
    """The same for its gist, as shares of the gist's worth."""
    by_stretch: Array
    """Shortlist × the request's stretches: how well it answers each."""


def gather(index: Index, request: Request, permitted: Array, *, limit: int) -> Evidence:
    bm25 = index.bm25(request.pieces)
    topics = [
        layout.sought(asked.views, chinese=request.chinese) if layout and asked else None
        for layout, asked in zip(index.layouts, request.vectors, strict=True)
    ]
    rough = np.concatenate([segment.nearness(topics) for segment in index.segments])
    rough += _ROUGH_WORDS * np.log1p(bm25) + by_action(request.action_chances, index.served) @ _ROUGH_ACTING
    order = permitted[largest(rough[permitted], max(limit, SHORTLIST))]
    chosen = order[:SHORTLIST]
    entries = [index.entries[place] for place in chosen]
    sizes = np.array([len(entry.text_sizes) for entry in entries])

    words = ByWords(index, request, chosen, sizes, bm25[chosen])
    meaning = ByMeaning(index, request, entries, sizes)
    closeness = meaning.likeness + 0.5 * words.likeness
    vote: Array = np.zeros(len(entries))
    kin_vote = vote
    if len(closeness) > len(entries):
        voters = largest(closeness, _VOTERS)
        owners = np.repeat(np.arange(len(entries)), sizes)[voters]
        vote = np.bincount(owners, _influence(words, meaning, voters), minlength=len(entries))
        kin_vote = meaning.kin_vote(vote)
    length = length_signal([len(entry.pieces) for entry in entries])
    values = [fitness(request.says, entry.takes) for entry in entries]
    acting = by_action(request.action_chances, index.served[chosen])
    return Evidence(
        request,
        entries,
        np.column_stack([meaning.signals, words.signals, vote, kin_vote, length, values, acting]),
        sizes + GIST - EXAMPLES,
        sum(bool(entry.profile.parameters.get("properties")) for entry in entries) / len(entries),
        with_siblings([entry.operation for entry in entries]),
        closeness,
        [index.entries[place] for place in order[SHORTLIST:]],
        len(permitted),
        words.hollow,
        words.met,
        words.gist_met,
        meaning.by_stretch,
    )


def length_signal(pieces: Sequence[int]) -> Array:
    signal: Array = np.log1p(pieces) / 5
    return signal


def _influence(words: ByWords, meaning: ByMeaning, voters: Array) -> Array:
    """How much each of the nearest texts counts toward the request, by kernel ridge regression.

    Unlike plain likeness, it discounts what texts of different candidates have in common.
    """
    among, toward = 0.3 * words.among(voters), 0.3 * words.likeness[voters]
    if (points := meaning.points(voters)) is not None:
        texts, asked = points
        among += np.exp(_SHARPNESS * (texts @ texts.T - 1))
        toward += np.exp(_SHARPNESS * (texts @ asked - 1))
    among[np.diag_indices_from(among)] += 0.2
    influence: Array = np.linalg.solve(among, toward)
    return influence
