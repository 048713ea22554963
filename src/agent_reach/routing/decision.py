"""What the router decides."""

from dataclasses import dataclass, field
from enum import StrEnum

from agent_reach.model.json import JsonObject
from agent_reach.model.result import Result


class Action(StrEnum):
    EXECUTE = "execute"
    CONFIRM = "confirm"
    """A write. It runs when the user agrees."""
    CLARIFY = "clarify"
    FALLBACK = "fallback"


@dataclass(frozen=True, slots=True)
class Candidate:
    capability: str
    intent: str
    match: float
    context: float
    health: float
    score: float
    """The reach score: match × context × health."""
    missing: tuple[str, ...] = ()
    """Required fields with no value, or with more than one."""


@dataclass(frozen=True, slots=True)
class Decision:
    action: Action
    capability: str | None
    """The best candidate, whatever the action. None only when the caller may use nothing."""
    score: float
    candidates: tuple[Candidate, ...]
    threshold: float
    reason: str
    """Why this action, as one of the words in docs/routing.md."""
    trace_id: str
    utterance: str
    """The request. After a question, the words that led to it."""
    question: str | None = None
    """For the user, with `clarify` and `confirm`."""
    arguments: JsonObject = field(default_factory=dict)
    """Without hidden fields, unless the user has just said them."""
    sources: dict[str, str] = field(default_factory=dict)
    """Where each argument came from."""
    steps: tuple[str, ...] = ()
    """The capability's prerequisites in order, and then itself."""
    result: Result | None = None
    onward: JsonObject = field(default_factory=dict, repr=False)
    """For `session.confirm` alone: whose decision it is, the whole arguments and the route."""
