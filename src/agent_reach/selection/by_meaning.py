"""What a request's vectors say of each candidate on a shortlist."""

from collections.abc import Sequence

import numpy as np

from agent_reach.selection.arrays import Array, offsets, unit
from agent_reach.selection.entries import Entry, Vectors
from agent_reach.selection.index import Index
from agent_reach.selection.layout import Layout
from agent_reach.selection.profiles import CARD, GIST
from agent_reach.selection.request import Request
from agent_reach.selection.spaces import TOPIC, WORDING, Asked

MEANING = (
    "card",
    "gist",
    "topic",
    "nearest_topic",
    "card_wording",
    "wording",
    "nearest_wording",
    "looseness",
    "card_answer",
    "answer",
    "part",
    "phrase",
    "throughout",
    "typical",
    "wording_pull",
    "answer_pull",
)

_TELLING_TOKENS = 2
_PULL_SCALE = 3
"""Pulls differ little between candidates, and the fit shies from large weights."""


class ByMeaning:
    def __init__(self, index: Index, request: Request, entries: Sequence[Entry], sizes: Array) -> None:
        """`sizes` is how many texts each has: its gist and its examples."""
        self.signals = np.zeros((len(entries), len(MEANING)), dtype=np.float32)
        """Shortlist × `MEANING`."""
        self.likeness = np.zeros(sizes.sum(), dtype=np.float32)
        """Of the request to each text."""
        self.by_stretch: Array = np.zeros((len(entries), 1))
        """How well each candidate answers each stretch of the request."""
        self._sizes = sizes
        self._wordings: list[tuple[Array, Array, Array]] = []
        """In each space: the places of the texts that it has, their rows, and the request."""
        self._chinese = int(request.chinese)
        self._spaces: list[tuple[Layout, Array, list[Vectors]]] = []
        for number, (layout, asked) in enumerate(zip(index.layouts, request.vectors, strict=True)):
            shortlist = [entry.vectors[number] for entry in entries]
            if layout and asked and (vectors := [each for each in shortlist if each]):
                self._blend(layout, np.array([each is not None for each in shortlist]), vectors, asked)

    def points(self, texts: Array) -> tuple[Array, Array] | None:
        """The wording of `texts` and of the request, with all spaces side by side."""
        if not self._wordings:
            return None
        blocks = []
        for places, rows, _ in self._wordings:
            found = np.minimum(np.searchsorted(places, texts), len(places) - 1)
            blocks.append(unit(rows[found]) * (places[found] == texts)[:, None])
        return unit(np.hstack(blocks)), unit(np.hstack([asked for *_, asked in self._wordings]))

    def kin_vote(self, vote: Array) -> Array:
        """What each gains from the votes for others like it. A few examples cover little of a subject."""
        gains = np.zeros(len(vote))
        for layout, read, vectors in self._spaces:
            gains[read] += layout.space.reader.say.wording * (
                layout.kinship(vectors) @ vote[read] - gains[read]
            )
        return gains

    def _blend(self, layout: Layout, read: Array, vectors: list[Vectors], asked: Asked) -> None:
        """`read` is which of the shortlist have `vectors` in this space."""
        say = layout.space.reader.say
        self._spaces.append((layout, read, vectors))
        push = -_PULL_SCALE * layout.passing[self._chinese]
        definitions = unit(np.array([each.rows[CARD, TOPIC] for each in vectors]))
        topics, wordings = np.array([each.centre for each in vectors]).swapaxes(0, 1)[[TOPIC, WORDING]]
        cards, answers = definitions @ asked.views[TOPIC], unit(definitions + topics)
        centres = layout.centre_likeness(vectors, asked.views)
        defined, shares = cards != 0, np.sqrt([each.share for each in vectors])
        self._say(read, say.answer * defined, card_answer=cards)
        self._say(
            read,
            say.answer * shares,
            answer=centres,
            throughout=answers @ unit(asked.stretches.sum(axis=0)),
            answer_pull=answers @ push[TOPIC],
        )
        if say.answer:
            # Models divide a request differently, so one that is unread here keeps only its mean.
            self.by_stretch = np.outer(self.by_stretch.mean(axis=1), np.ones(len(asked.stretches)))
            self.by_stretch[read] = answers @ asked.stretches.T
        # A candidate at a time, so that its rows are still in the processor's cache when they are read.
        cosines = [
            np.einsum("tvw,vw->tv", each.rows[GIST:].astype(np.float32), asked.views) * each.scales[GIST:]
            for each in vectors
        ]
        topic, wording = np.concatenate(cosines).T[[TOPIC, WORDING]]
        starts = offsets(self._sizes[read])[:-1]
        if say.topic:
            gists = topic[starts]
            parts = gists + _lift_by_part(vectors, asked, gists)
            self._say(read, say.topic * defined, card=cards, gist=gists, part=parts)
            self._say(
                read,
                say.topic * shares,
                topic=topics @ asked.views[TOPIC],
                nearest_topic=np.maximum.reduceat(topic, starts),
                phrase=_lead_by_token(topics, asked),
            )
        self._say(read, say.wording * defined, card_wording=layout.card_likeness(vectors, asked.views))
        self._say(
            read,
            say.wording * shares,
            wording=centres,
            nearest_wording=np.maximum.reduceat(wording, starts),
            # A true match lies further from the centre of examples that vary more.
            looseness=np.array([1 - each.tightness for each in vectors]),
            typical=_PULL_SCALE * layout.typicality(wordings),
            wording_pull=wordings @ push[WORDING],
        )
        places = np.flatnonzero(np.repeat(read, self._sizes))
        self.likeness[places] += say.wording * (wording != 0) * (wording - self.likeness[places])
        rows = np.concatenate([each.rows[GIST:, WORDING] for each in vectors])
        self._wordings.append((places, rows, asked.views[WORDING]))

    def _say(self, read: Array, weights: Array, **columns: Array) -> None:
        places = np.flatnonzero(read)[:, None], [MEANING.index(name) for name in columns]
        earlier = self.signals[places]
        self.signals[places] = earlier + weights[:, None] * (np.column_stack([*columns.values()]) - earlier)


def _lift_by_part(vectors: list[Vectors], asked: Asked, gists: Array) -> Array:
    """How much nearer each one's best part is than its gist, less the mean: having parts is no merit."""
    parts = {place: each.parts for place, each in enumerate(vectors) if each.parts is not None}
    lifts = np.zeros_like(gists)
    if places := list(parts):
        cosines = np.concatenate(list(parts.values())) @ asked.views[TOPIC]
        best = np.maximum.reduceat(cosines, offsets([len(each) for each in parts.values()])[:-1])
        lifts[places] = best - gists[places]
        lifts[places] -= lifts[places].mean()
    return lifts


def _lead_by_token(topics: Array, asked: Asked) -> Array:
    """Each one's lead over the others at the tokens that favour it most: the point of a long request."""
    cosines = topics @ asked.stretches.T
    leads: Array = np.sort(cosines - cosines.mean(axis=0), axis=1)[:, -_TELLING_TOKENS:].mean(axis=1)
    return leads
