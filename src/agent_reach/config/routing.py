"""The `routing` section."""

from pydantic import Field, NonNegativeInt, PositiveInt

from agent_reach.model.frozen import Frozen


class Routing(Frozen):
    threshold: float = Field(0.7, ge=0, le=1)
    """Nothing with a lower reach score runs."""
    tie: float = Field(0.05, ge=0, le=1)
    """Paths of one intent whose scores are this close are chosen between by their past success."""
    fallback_depth: NonNegativeInt = 1
    """How many of a route's `fallback_paths` are tried. A handoff at their end is always reached."""
    handoff: bool = True
    """Whether a request that nothing can serve is handed to a person."""
    context_timeout_ms: PositiveInt = 1000
    """For all the context providers, which run together."""
    question_ttl_ms: PositiveInt = 900_000
    """How long a question waits for its answer."""
    memory_ttl_ms: PositiveInt = 180 * 86_400_000

    learn: bool = True
    learned_limit: PositiveInt = 50
    """Learned examples kept for each capability and tenant. The oldest unreviewed ones go first."""
    learn_from_users: PositiveInt = 2
    """Unreviewed examples of a capability count for everyone only once this many users have given one."""
