"""A route: one intent, and the capabilities that can serve it."""

from pydantic import Field, NonNegativeInt, PositiveInt

from agent_reach.model.frozen import Frozen, Many


class PathRule(Frozen):
    requires_feature: str | None = None
    timeout_ms: PositiveInt | None = None


class Route(Frozen):
    """Paths name capabilities or their executors."""

    intent: str
    description: str = ""
    aliases: Many[str] = ()
    """Other wordings of the intent."""
    primary_paths: Many[str]
    fallback_paths: Many[str] = ()
    fallback_depth: NonNegativeInt | None = None
    condition_rules: dict[str, PathRule] = Field(default_factory=dict)
