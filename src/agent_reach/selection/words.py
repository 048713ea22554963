"""Text as the pieces that it is matched by.

An English word gives its stem and its runs of three and four letters, which find it inside a compound or
behind a typing slip. Chinese gives each character and each pair, which did better than a word segmenter.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

import numpy as np
import Stemmer

from agent_reach.selection import background
from agent_reach.selection.arrays import Array

_HAN = "\u3400-\u9fff"
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_FOREIGN_LETTER = re.compile(r"[^\W\x00-\x7f]")
_NOT_LATIN_LETTER = re.compile(r"[^\W\x00-\u024f\u1e00-\u1eff]")
_NOT_HAN = re.compile(f"[^{_HAN}]+")
_PAUSE = re.compile("[,.;:?!。、]")
_WORD = re.compile(rf"[{_HAN}]+|[^\W_{_HAN}]+")
_CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SEPARATORS = re.compile(r"[_./\-\s]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_WORD = 40
_FRAGMENT, _LITTLE = "#", "~"
_LITTLE_WORDS = frozenset(
    _WORD.findall(
        "an the me my we our you your it its is are was were be been am do does did can could would will "
        "should to of in on at for from by with and or that this these those as please some any there about "
        "ll ve have has want need like know tell give what where when how which who why"
    )
)
_FOREIGN_WORDS = frozenset(
    _WORD.findall(
        "de la el en le di em da um los con del al se es au ke apa ada bisa zu den im auf "
        "una uno unos que qué por para pero cuál cuánto quiero necesito está uma não meu minha quero preciso "
        "dos une est je pour avec dans les des du mon sur vous il che sono ich der das und ist ein eine "
        "einen für von bitte mir wie het een voor yang dan untuk saya dengan dari tolong ini berapa"
    )
)
"""Little words of other languages in Latin letters, of which an English sentence seldom has two."""
_LITTLE_CHARACTERS = frozenset("我你他她它们的了吗呢吧啊呀嘛这那个一下是在请帮给要想能把么什怎哪有和与及或")
_OPENING_VERB = re.compile(
    r"^((?:(?:hi|hey|please|(?:can|could|would|will) you|help me"
    r"|i(?: want| need| would like|'d like) to)[, ]+)*)"
    r"(?:show|get|find|see) (?=(?:me|us|out|the|my|our|an?|all|some|what|which)\b)",
    re.IGNORECASE,
)
_per_thread = threading.local()


def tidy(text: str, limit: int) -> str:
    """At most `limit` characters, with full-width forms folded and nothing that UTF-8 cannot hold."""
    return unicodedata.normalize("NFKC", _SURROGATE.sub(" ", text[:limit]))[:limit].strip()


def spaced(identifier: str) -> str:
    """`order.getStatus` as `order get Status`."""
    return _SEPARATORS.sub(" ", _CAMEL.sub(" ", identifier)).strip()


def is_chinese(text: str) -> bool:
    # One Chinese character says as much as several letters.
    return not text.isascii() and 6 * len(_HAN_CHARACTER.findall(text)) > len(text)


def is_english(text: str) -> bool:
    """Little words tell a foreign name in an English sentence from another language in the same letters."""
    said = set(_WORD.findall(text.casefold()))
    own, foreign = len(said & _LITTLE_WORDS), len(said & _FOREIGN_WORDS)
    few_accents = (8 if own > 1 else 30) * len(_FOREIGN_LETTER.findall(text)) < len(text)
    return foreign < max(own, 2) and few_accents and is_latin(text)


def is_latin(text: str) -> bool:
    return text.isascii() or 30 * len(_NOT_LATIN_LETTER.findall(text)) < len(text)


def chinese_only(text: str) -> str:
    """Its Chinese characters, with a comma at each pause."""
    return _NOT_HAN.sub(lambda other: "，" if _PAUSE.search(other[0]) else "", text).strip("，")


def words(text: str) -> list[str]:
    """Words, and unbroken runs of Chinese."""
    return _WORD.findall(_CAMEL.sub(" ", text).casefold())


def pieces(text: str) -> list[str]:
    return list(chain.from_iterable(map(_pieces, words(text))))


def stem(word: str) -> str:
    if not hasattr(_per_thread, "stemmer"):
        _per_thread.stemmer = Stemmer.Stemmer("english")
    stemmed: str = _per_thread.stemmer.stemWord(word)
    return stemmed


def without_opening_verb(request: str) -> str:
    """The verb of "show me the…" or "can you find a…" only asks, yet would favour a tool named by it."""
    return _OPENING_VERB.sub(r"\1", request)


def shared_words(request: str, text: str) -> list[str]:
    """The telling words of `request` that `text` has too, as the request wrote them."""
    known = {piece for piece in pieces(text) if not _is_little(piece)}
    shared = []
    for word in words(without_opening_verb(request)):
        if _HAN_CHARACTER.match(word):
            kept = (each if each in known else " " for each in word)
            shared += "".join(kept).split()
        elif _pieces(word)[0] in known:
            shared.append(word)
    return list(dict.fromkeys(shared))


def weight(piece: str) -> float:
    """What a piece is worth before the catalogue has shown how rare it is."""
    kind = 0.2 if piece[0] == _FRAGMENT else 0.4 if _is_little(piece) else 1.0
    return kind / (1 + 0.5 * _COMMON.get(piece, 0))


def is_telling(piece: str) -> bool:
    return piece[0] != _FRAGMENT and not _is_little(piece)


def _is_little(piece: str) -> bool:
    return piece[0] == _LITTLE or _LITTLE_CHARACTERS.issuperset(piece)


def _pieces(word: str) -> tuple[str, ...]:
    if _HAN_CHARACTER.match(word):
        return (*word, *(word[at : at + 2] for at in range(len(word) - 1)))
    return _spelled(word[:_LONGEST_WORD])


@lru_cache(maxsize=8192)
def _spelled(word: str) -> tuple[str, ...]:
    # Any lone letter is as little as "a", or `plan_b` would lose every tie to `plan_a`.
    if word in _LITTLE_WORDS or word.isdigit() or (len(word) == 1 and word.isascii()):
        return (_LITTLE + word,)
    padded = f" {word} "
    runs = (padded[at : at + size] for size in (3, 4) for at in range(len(padded) - size + 1))
    return (stem(word), *(_FRAGMENT + run for run in runs))


_COMMON = Counter(piece for text in background.ENGLISH + background.CHINESE for piece in set(pieces(text)))


class Vocabulary:
    """A number for each piece of the catalogue. One thread adds while others look up."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.weights: list[float] = []

    def add(self, found: Iterable[str]) -> Array:
        numbers = self.numbers
        return np.array([numbers.get(piece) or self._number(piece) for piece in found], dtype=np.int32)

    def _number(self, piece: str) -> int:
        if piece not in self.numbers:
            self.numbers[piece] = len(self.weights)
            self.weights.append(weight(piece))
        return self.numbers[piece]
