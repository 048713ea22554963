"""The `publishing` section: what a published capability may name, besides what the operator's own do."""

from pydantic import Field

from agent_reach.model.frozen import Frozen, Many


class Publishing(Frozen):
    executors: Many[str] = ()
    """Patterns of `module:function`. By default, none."""
    hosts: Many[str] = ()
    """Origins that may get new capabilities, even where the operator's own have rules or approvals."""
    credentials: dict[str, Many[str]] = Field(default_factory=dict)
    """For each credential, the origins at which a new capability may use it, such as `https://example.com`."""
