"""What ranking a request against the catalogue gives."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Match:
    name: str
    """A capability, or an intent when ranking by intent."""
    probability: float
    """The calibrated chance that this is what the user means. What is left of 1 is "none of these"."""
    score: float
    """The raw evidence. It orders the matches of one ranking and means nothing outside it."""
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Ranking:
    matches: tuple[Match, ...]
    """Best first, but from the third on a match may be there for a second thing that the request asks."""
    offer: int
    """How many to show a model: a few when the match is clear, more when it is not."""
