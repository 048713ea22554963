"""The two questions that an index answers. Both block, so they run on a worker thread."""

from itertools import pairwise

import numpy as np

from agent_reach.selection.arrays import TINY, Array, largest, offsets, unit
from agent_reach.selection.considerate import considerately
from agent_reach.selection.entries import Entry
from agent_reach.selection.evidence import gather
from agent_reach.selection.index import Index
from agent_reach.selection.postings import Postings
from agent_reach.selection.profiles import GIST
from agent_reach.selection.ranking import Match, Ranking
from agent_reach.selection.reasons import FAR_DOWN, reasons
from agent_reach.selection.request import read_request
from agent_reach.selection.scoring import offer, shipped
from agent_reach.selection.second_need import by_need, second
from agent_reach.selection.spaces import TOPIC

_ROWS_AT_ONCE = 256
_MOST_LOOKALIKES = 3
_ALIKE = 0.7


# OpenBLAS can raise that flag from unused lanes when rows hold five floats, though its result is right.
@np.errstate(invalid="ignore")
def rank(index: Index, utterance: str, among: frozenset[str], *, limit: int, explain: bool) -> Ranking:
    permitted = index.permitted(among)
    if not len(permitted):
        return Ranking((), 0)
    evidence = gather(index, read_request(index, utterance), permitted, limit=limit)
    coefficients = shipped()["vectors" if index.layouts else "words"]
    scores = coefficients.scores(evidence)
    probabilities = coefficients.probabilities(evidence, scores)
    needs = second(evidence, scores).needs(coefficients.second)
    matches = [
        Match(
            evidence.entries[place].profile.name,
            float(probabilities[place]),
            float(scores[place]),
            reasons(evidence, place) if explain else (),
        )
        for place in by_need(evidence, scores, needs)[:limit]
    ]
    lowest = float(scores.min())
    matches += [
        Match(entry.profile.name, 0.0, lowest, FAR_DOWN if explain else ()) for entry in evidence.rest
    ]
    return Ranking(tuple(matches), min(offer(scores, needs), len(permitted)))


@considerately()
def lookalikes(index: Index) -> list[tuple[str, str, float]]:
    """Pairs whose descriptions are alike, from 0 to 1 and most alike first. A candidate adds only a few."""
    entries = index.entries
    pieces = [entry.gist_pieces for entry in entries]
    values = [index.text_weights(entry).values[: entry.text_sizes[0]] for entry in entries]
    runs = (slice(*ends) for ends in pairwise(offsets([len(each.entries) for each in index.segments])))
    words = [Postings(pieces[run], values[run]) for run in runs]
    topics = _topics(entries) if any(index.layouts) else None
    pairs = []
    for start in range(0, len(entries), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        likeness = np.minimum(np.hstack([[*map(run.scores, pieces[rows], values[rows])] for run in words]), 1)
        if topics is not None:
            likeness = np.maximum(likeness, 0.3 * likeness + 0.7 * (topics[rows] @ topics.T))
        for first, row in enumerate(likeness, start):
            later = first + 1 + np.flatnonzero(row[first + 1 :] >= _ALIKE - TINY)
            pairs += [
                (entries[first].profile.name, entries[second].profile.name, round(float(row[second]), 3))
                for second in later[largest(row[later], _MOST_LOOKALIKES)]
            ]
    return sorted(pairs, key=lambda pair: -pair[2])


def _topics(entries: list[Entry]) -> Array:
    """Of each gist, by the model that reads every language. A candidate with no text has a row of zeros."""
    rows = [each.rows[GIST, TOPIC] if (each := entry.vectors[0]) else None for entry in entries]
    blank = np.zeros_like(next(row for row in rows if row is not None))
    return unit(np.array([blank if row is None else row for row in rows]))
