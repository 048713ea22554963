"""Which action a request asks for, by weights on its words that `benchmarks/actions.py` fits."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from agent_reach.model.json import loads
from agent_reach.selection.arrays import Array, softmax
from agent_reach.selection.verbs import ACTIONS, CHINESE_VERB, VERBS
from agent_reach.selection.words import chinese_only, is_english, stem, words

WEIGHTS = Path(__file__).with_name("actions.json")

_CLAUSE_END = re.compile(r"[.:](?:\s|$)|[?!;,。\n]")
_COURTESY = re.compile(
    r"(?:(?:(?:hi|hey|ok|so|and|then|now|just|also|please|pls|kindly|(?:can|could|would|will) (?:you|u|i|we)"
    r"|help me|let'?s|go ahead and|(?:i|we)(?: want| need| would like|'d like)(?: you)? to)\b"
    r"|请|麻烦你?|能不能|能|可以|[帮给替]我|帮忙|我想要?|我要)\W*)*"
)
_WORD_CUE = re.compile("[a-z]{3}")
_DIGIT = re.compile(r"\d")
_ENDS = 200
"""Characters read at each end of a long request."""


def action_chances(request: str) -> Array:
    """Of each of `ACTIONS`. They are equal in other languages, where marks and digits alone would decide."""
    found, weights = cues(request), _weights()
    known = [cue for cue in found if cue in weights]
    english = is_english(request) and any(map(_WORD_CUE.search, known))
    if not (english or (known and chinese_only(request))):
        return softmax(np.zeros(len(ACTIONS)))
    return softmax(np.sum([weights[cue] for cue in known], axis=0) * strength(found))


def cues(request: str) -> list[str]:
    """Words or Chinese characters, alone and in pairs. Where a verb stands tells an order from a question."""
    if len(request) > 2 * _ENDS:
        request = f"{request[:_ENDS]}\n{request[-_ENDS:]}"
    found = ["?"] * ("?" in request)
    for clause in _CLAUSE_END.split(request.casefold().replace("\u2019", "'")):
        clause = _COURTESY.sub("", clause.strip(), count=1)
        said = [each for word in words(clause) for each in ([word] if word.isascii() else word)]
        stems = ["0" if _DIGIT.search(word) else stem(word) for word in said]
        if said:
            found += [*stems, *map(" ".join, pairwise(["^", *stems, "$"]))]
            # A verb that the fit never saw counts like the others of its kind.
            found += [
                f"<{ACTIONS[VERBS[verb]]}>" for verb in said + CHINESE_VERB.findall(clause) if verb in VERBS
            ]
            found += [f"^ <{ACTIONS[VERBS[verb]]}>" for verb in said[:1] if verb in VERBS]
    return list(dict.fromkeys(found))


def strength(found: list[str]) -> float:
    """Of each cue, so that a long request is no surer than a short one."""
    return float(0.1 / np.sqrt(len(found) + 1))


@cache
def _weights() -> Mapping[str, list[int]]:
    weights: dict[str, list[int]] = loads(WEIGHTS.read_bytes())
    return weights
