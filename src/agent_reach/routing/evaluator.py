"""The reach score and the decision that follows from it: a pure function, JSON in and out."""

from typing import Annotated

import msgspec

from agent_reach.model.errors import ReachError
from agent_reach.model.json import JsonObject

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

WORTH_ASKING = 0.4
"""Below this, for one reading or two together, a question would only waste the user's turn."""
_RIVAL = 0.15


class _Path(msgspec.Struct, forbid_unknown_fields=True):
    capability: str
    match: _Share
    """The probability that its intent is what the user means."""
    intent: str | None = None
    required: list[str] = []
    known: list[str] = []
    health: _Share = 1.0
    success_rate: _Share = 1.0
    write: bool = False

    @property
    def missing(self) -> list[str]:
        return [name for name in self.required if name not in self.known]

    @property
    def context(self) -> float:
        return 1 - len(self.missing) / len(self.required) if self.required else 1.0

    @property
    def score(self) -> float:
        return round(self.match * self.context * self.health, 9)


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    candidates: Annotated[list[_Path], msgspec.Meta(max_length=10_000)]
    threshold: _Share = 0.7
    tie: _Share = 0.05


def evaluate(request: JsonObject) -> JsonObject:
    """Score each candidate and decide.

    Relevance alone picks the intent, so that a wrong one never wins because the right one lacks a value or
    is down. Readiness then chooses among that intent's paths.
    """
    try:
        given = msgspec.convert(request, _Request)
    except msgspec.ValidationError as error:
        raise ReachError(f"This is not an evaluation request: {error}. See docs/routing.md.") from None
    by_intent: dict[str, list[_Path]] = {}
    for path in given.candidates:
        by_intent.setdefault(path.intent or path.capability, []).append(path)
    intents = sorted(
        (_ordered(paths, given) for paths in by_intent.values()), key=lambda paths: -paths[0].match
    )
    action, reason, asked = _decide(intents, given)
    ranked = [path for paths in intents for path in paths]
    return {
        "action": action,
        "reason": reason,
        "capability": ranked[0].capability if ranked else None,
        "score": ranked[0].score if ranked else 0.0,
        "threshold": given.threshold,
        "ask_about": [path.capability for path in asked],
        "candidates": [_shown(path) for path in ranked],
    }


def _ordered(paths: list[_Path], given: _Request) -> list[_Path]:
    """Those that can run come first. Of those within a tie of the best, the most successful leads."""

    def readiness(path: _Path) -> tuple[bool, bool, float]:
        return _can_run(path, given), path.match * path.health >= given.threshold, path.score

    ordered = sorted(paths, key=readiness, reverse=True)
    tied = [
        each
        for each in ordered
        if _can_run(each, given) and ordered[0].score - each.score <= given.tie + 1e-9
    ]
    best = max(tied, key=lambda path: (path.success_rate, path.score), default=ordered[0])
    return [best, *(path for path in ordered if path is not best)]


def _can_run(path: _Path, given: _Request) -> bool:
    return not path.missing and path.health > 0 and path.score >= given.threshold


def _decide(intents: list[list[_Path]], given: _Request) -> tuple[str, str, list[_Path]]:
    if not intents:
        return "fallback", "no_match", []
    best = intents[0][0]
    rival = intents[1][0] if len(intents) > 1 and intents[1][0].match >= _RIVAL else None
    sure = best.match >= given.threshold
    if (
        rival
        and (best.match - rival.match <= given.tie or not sure)
        and best.match + rival.match >= WORTH_ASKING
    ):
        return "clarify", "ambiguous", [best, rival]
    if not sure:
        return ("clarify", "unsure", [best]) if best.match >= WORTH_ASKING else ("fallback", "no_match", [])
    if _can_run(best, given):
        return "confirm" if best.write else "execute", "ready", []
    if best.missing and best.match * best.health >= given.threshold:
        return "clarify", "missing_context", [best]
    return "fallback", "unhealthy", []


def _shown(path: _Path) -> JsonObject:
    return {
        "capability": path.capability,
        "intent": path.intent or path.capability,
        "match": path.match,
        "context": path.context,
        "health": path.health,
        "score": path.score,
        "missing": path.missing,
    }
