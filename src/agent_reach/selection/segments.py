"""Runs of candidates, laid out for searching. Revisions and tenants share those that they have in common."""

from collections.abc import Iterable, Iterator, Sequence
from zlib import crc32

import numpy as np

from agent_reach.selection.arrays import Array
from agent_reach.selection.by_action import served
from agent_reach.selection.entries import Entry, Vectors
from agent_reach.selection.postings import Postings
from agent_reach.selection.profiles import EXAMPLES
from agent_reach.selection.spaces import TOPIC, Space

_USUAL_SIZE, _LARGEST_SIZE = 1024, 2048


class Block:
    """The candidates of a segment that one space can read."""

    def __init__(self, space: Space, vectors: Sequence[Vectors | None]) -> None:
        self.places = np.flatnonzero([each is not None for each in vectors])
        self.read = [each for each in vectors if each is not None]
        self.taught = [each for each in self.read if len(each.rows) > EXAMPLES]
        shares = np.array([each.share for each in self.read], dtype=np.float32)
        self.whole = np.count_nonzero(shares == 1) == len(vectors)
        """Whether the space reads every gist and example."""
        say = space.reader.say
        self._says = np.outer([say.topic, say.answer], np.sqrt(shares))
        self._topics = np.array([each.centre[TOPIC] for each in self.read]) if self._says.any() else None

    def blend(self, scores: Array, topic: Array) -> None:
        """Have its say in `scores`: how near each candidate is to the request, in topic and as an answer."""
        if self._topics is not None:
            scores[:, self.places] += self._says * (self._topics @ topic - scores[:, self.places])


class Segment:
    def __init__(self, entries: tuple[Entry, ...], spaces: Sequence[Space]) -> None:
        self.entries = entries
        self.words = Postings([entry.pieces for entry in entries], [entry.strengths for entry in entries])
        self.served = served([entry.operation for entry in entries])
        self.blocks = [Block(space, [each.vectors[n] for each in entries]) for n, space in enumerate(spaces)]

    def nearness(self, topics: Sequence[Array | None]) -> Array:
        """To a request with this topic in each space that is asked."""
        scores = np.zeros((2, len(self.entries)), dtype=np.float32)
        for block, topic in zip(self.blocks, topics, strict=True):
            if topic is not None:
                block.blend(scores, topic)
        nearness: Array = scores.mean(axis=0)
        return nearness


def segments(entries: Sequence[Entry], spaces: Sequence[Space], earlier: Iterable[Segment]) -> list[Segment]:
    known = {segment.entries: segment for segment in earlier}
    return [known.get(run) or Segment(run, spaces) for run in _runs(entries)]


def _runs(entries: Sequence[Entry]) -> Iterator[tuple[Entry, ...]]:
    """The names decide where runs begin, so a new candidate leaves the later runs as they were."""
    start = 0
    for at, entry in enumerate(entries):
        name = entry.profile.name.encode(errors="replace")
        if at - start == _LARGEST_SIZE or (at and crc32(name) % _USUAL_SIZE == 0):
            yield tuple(entries[start:at])
            start = at
    yield tuple(entries[start:])
