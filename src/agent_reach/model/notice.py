"""Something that a person should hear of."""

from dataclasses import dataclass, field
from typing import Literal

from agent_reach.model.json import JsonObject

NoticeKind = Literal["approval", "handoff", "outcome_unknown", "alert"]


@dataclass(frozen=True, slots=True)
class Notice:
    kind: NoticeKind
    id: str
    """Of the approval, case or write."""
    tenant: str
    user: str = ""
    capability: str = ""
    summary: str = ""
    arguments: JsonObject = field(default_factory=dict)
    """As they were sent. Whoever passes them on hides fields first."""
