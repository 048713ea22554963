"""What makes a capability hard for a model to choose, or hard for people to look after."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import Place

_TOKENS = range(30, 91)
"""About 50 to 120 Chinese characters, or 25 to 70 English words."""
_WHEN_NOT = re.compile(
    r"\b(not|never|don't|doesn't|cannot|can't|instead|rather than|only (for|when|if|use)"
    r"|unless|except|avoid)\b"
    r"|不要|不用于|不用来|不适用|不能|不可|不支持|不包[括含]|不负责|不处理|不提供|勿|别用|禁止|仅[用限适供]|只[用能适]|而非|改用",
    re.IGNORECASE,
)

ADVICE = {
    "short": "The description is short. 50 to 120 Chinese characters, or 25 to 70 English words, work best.",
    "long": "The description costs many tokens on every turn. Keep to 120 Chinese characters or 70 words.",
    "when_not": 'The description does not say when not to use it. Add a sentence such as "Not for refunds."',
    "confusable": "Easily confused with another. Say in both descriptions how they differ, or add examples.",
    "owner": "It has no `owner`. Name the team that answers for it.",
}


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    """A key of `ADVICE`."""
    capability: str
    place: Place
    other: str | None = None


def lint(
    catalogue: Catalogue, similar: Iterable[tuple[str, str, float]], count_tokens: Callable[[str], int]
) -> Iterator[Finding]:
    for name, capability in catalogue.capabilities.items():
        tokens = count_tokens(capability.description)
        faults = {
            "short": tokens < _TOKENS.start,
            "long": tokens >= _TOKENS.stop,
            "when_not": not _WHEN_NOT.search(capability.description),
            "owner": not capability.owner,
        }
        yield from (Finding(kind, name, catalogue.places[name]) for kind, found in faults.items() if found)
    for one, other, _ in similar:
        yield Finding("confusable", one, catalogue.places[one], other)
