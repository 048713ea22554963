"""The `publishing` section: what a published capability may name, besides what the operator's own do."""

from pydantic import Field

from agent_reach.model.frozen import Frozen, Many


class Publishing(Frozen):
    executors: Many[str] = ()
    """Patterns of `module:function`. By default, none."""
    credentials: dict[str, Many[str]] = Field(default_factory=dict)
    """For each credential, the origins that it may be sent to, such as `https://api.example.com`."""
