"""What each embedding model is good for, and what it is given to read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from agent_reach.selection.profiles import CARD, EXAMPLES, GIST, Profile
from agent_reach.selection.words import chinese_only, is_chinese, is_english, is_latin

_CHINESE_CHARS = 62
"""The rest of a long text took as long again, and made the ranking no better."""
_PAUSE = re.compile(r"[。;!?\n]|(?<!\d),|,(?!\d)")
_FEWEST_CHARS, _MOST_CLAUSES = 4, 10
_MUTE = re.compile(
    r"""(?<!\w)['"`]|['"`](?!\w)|[()\[\]{}*]|[.?!]$|,(?= )"""
    r"|(?<!\S)(?:an?|the|please)(?![^\s,.?!])(?![.]\w)",
    re.IGNORECASE,
)


class Say(NamedTuple):
    """How far a model's opinion replaces that of the models before it, on each question."""

    topic: float
    """Are the two texts about the same thing?"""
    wording: float
    """Are they worded alike?"""
    answer: float
    """Would a search for the request find the text?"""


@dataclass(frozen=True, slots=True)
class Reader:
    say: Say
    reads: Callable[[str], bool] = bool
    """Which texts of a catalogue."""
    hears: Callable[[str], bool] = bool
    """Which requests."""
    trim: Callable[[str], str] = str
    """The part of any text that it is given."""
    prune: Callable[[str, bool], str] = lambda request, _: request
    """The part of a request, before that, given whether the catalogue has examples."""
    readings: Callable[[Profile, list[str]], list[str]] = lambda _, texts: texts
    """What stands for each of a candidate's texts."""
    parts: Callable[[Profile], list[str]] = lambda _: []
    """Each thing that a candidate does, as a text of its own."""
    clauses: Callable[[str], list[str]] = lambda _: []
    """The stretches of a request that it reads one by one, as well as whole."""

    def silences(self, earlier: "Reader") -> bool:
        """Whether `earlier` has no say left on what this one reads."""
        return all(own == 1 or not other for own, other in zip(self.say, earlier.say, strict=True))


def _gist_for_latin(_: Profile, texts: list[str]) -> list[str]:
    """The English model reads such a card, so this one is spared it."""
    return [texts[GIST]] * EXAMPLES + texts[EXAMPLES:] if is_latin(texts[CARD]) else texts


def _pruned(request: str, taught: bool) -> str:
    """Each token costs the English model a quarter of a millisecond.

    Articles, marks and a long request's middle help it to match an example, but not a description.
    """
    words, first, last = (request.split(), 24, 12) if taught else (_MUTE.sub(" ", request).split(), 16, 8)
    del words[first:-last]
    return " ".join(words)


def _asked_for(profile: Profile) -> list[str]:
    """The model was trained on texts of like form, so a clause is put as a request for it."""
    return [f"Can you help me with {clause}?" for clause in profile.clauses()]


def _clauses(request: str) -> list[str]:
    """Read whole, a long request is about its values more than about what it asks for."""
    clauses = [each.strip() for each in _PAUSE.split(request) if len(chinese_only(each)) >= _FEWEST_CHARS]
    del clauses[_MOST_CLAUSES // 2 : -_MOST_CLAUSES // 2]
    return [each[:_CHINESE_CHARS] for each in clauses] if len(clauses) > 1 else []


ALONE = Reader(Say(1, 1, 1))
"""A model of the user's choosing."""
MULTILINGUAL = Reader(Say(1, 1, 0), readings=_gist_for_latin)
SEARCH = Reader(Say(0, 0.15, 1), clauses=_clauses)
ENGLISH = Reader(
    Say(1, 1, 1),
    is_latin,
    is_english,
    prune=_pruned,
    readings=lambda profile, texts: profile.outlines() + texts[EXAMPLES:],
    parts=_asked_for,
)
CHINESE = Reader(Say(0, 0.5, 0), is_chinese, is_chinese, lambda text: chinese_only(text)[:_CHINESE_CHARS])
