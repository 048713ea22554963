"""What is worked out once for a candidate, and kept for as long as its text stays the same."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from agent_reach.selection import values
from agent_reach.selection.arrays import TINY, Array, lengths, unit
from agent_reach.selection.profiles import EXAMPLES, GIST, Profile, example_text
from agent_reach.selection.spaces import TOPIC, WORDING, Space
from agent_reach.selection.verbs import Operation
from agent_reach.selection.words import Vocabulary, pieces

_SATURATION, _LENGTH_SHARE, _USUAL_LENGTH = 1.2, 0.75, 300
"""BM25's k1 and b. The usual length is fixed, so that one candidate's weights never depend on another."""


@dataclass(frozen=True, slots=True)
class Vectors:
    """A candidate's texts in one space."""

    rows: Array
    """Texts × views × width, as int8. The row of a text that the model cannot read is zero."""
    scales: Array
    """Texts × views: what brings each row to length 1."""
    centre: Array
    """The direction of the gist and the examples together, in each view."""
    tightness: float
    """1 where they are all alike, and less the more they vary."""
    share: float
    """How many of them the model can read, from 0 to 1."""
    parts: Array | None
    """The topic of each of the reader's `parts`, at length 1."""


@dataclass(frozen=True, eq=False)
class Entry:
    profile: Profile
    texts: list[str]
    vectors: tuple[Vectors | None, ...]
    """In each space that can read any of them."""
    pieces: Array
    """Every piece of every text, once."""
    strengths: Array
    """BM25's weight for each of them."""
    name_pieces: Array
    key_pieces: Array
    text_pieces: Array
    """The distinct pieces of the gist, then those of each example."""
    text_sizes: list[int]
    takes: values.Takes
    operation: Operation

    @property
    def gist_pieces(self) -> Array:
        return self.text_pieces[: self.text_sizes[0]]


def make_entries(
    changed: Sequence[Profile], replaced: Iterable[Entry], spaces: Sequence[Space], vocabulary: Vocabulary
) -> list[Entry]:
    """`replaced` are earlier entries of the same candidates, whose vectors need not be made again."""
    texts = [profile.texts() for profile in changed]
    # What users said is kept in memory only, so that erasing it leaves nothing behind.
    private = {example_text(text) for profile in changed for text in profile.private}
    earlier = list(replaced)
    vectors = []
    for number, space in enumerate(spaces):
        known = {
            text: row
            for entry in earlier
            if (had := entry.vectors[number])
            for text, row in zip(entry.texts[EXAMPLES:], had.rows[EXAMPLES:], strict=True)
            if row.any()
        }
        readings = [*map(space.reader.readings, changed, texts)]
        parts = [
            space.reader.parts(profile) if space.reader.reads(each[GIST]) else []
            for profile, each in zip(changed, readings, strict=True)
        ]
        missing = {text for each in readings + parts for text in each} - known.keys()
        known |= space.vectors(missing - private, keep=True)
        # What users said never starts a download, which could fail and stop that tenant's ranking.
        if space.loaded:
            known |= space.vectors(missing & private, keep=False)
        vectors.append([_vectors(*each, known) for each in zip(readings, parts, strict=True)])
    return [
        _entry(profile, each, tuple(in_spaces), vocabulary)
        for profile, each, *in_spaces in zip(changed, texts, *vectors, strict=True)
    ]


def _vectors(texts: list[str], parts: list[str], known: Mapping[str, Array]) -> Vectors | None:
    read = [known[text] for text in texts[GIST:] if text in known]
    if not read:
        return None
    blank = np.zeros_like(read[0])
    rows = np.array([known.get(text, blank) for text in texts])
    total = unit(rows[GIST:]).sum(axis=0)
    tightness = float(np.linalg.norm(total[WORDING])) / len(read)
    scales = 1 / np.maximum(lengths(rows), TINY)
    topics = [known[part][TOPIC] for part in parts if part in known]
    share = len(read) / (len(texts) - GIST)
    return Vectors(rows, scales, unit(total), tightness, share, unit(np.array(topics)) if topics else None)


def _entry(
    profile: Profile, texts: list[str], vectors: tuple[Vectors | None, ...], vocabulary: Vocabulary
) -> Entry:
    card, *others = (vocabulary.add(pieces(text)) for text in texts)
    every = np.concatenate([card, *others[1:]])
    distinct, counts = np.unique(every, return_counts=True)
    damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * len(every) / _USUAL_LENGTH)
    strengths = (counts / (counts + damping)).astype(np.float16)
    each = [np.unique(numbers) for numbers in others]
    name = np.intersect1d(vocabulary.add(pieces(profile.name)), card)
    key = vocabulary.add(profile.key_pieces())
    sizes = [len(numbers) for numbers in each]
    takes, operation = values.takes(profile.parameters, profile.supplied), profile.operation()
    return Entry(
        profile, texts, vectors, distinct, strengths, name, key, np.concatenate(each), sizes, takes, operation
    )
