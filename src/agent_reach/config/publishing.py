"""The `publishing` section."""

from agent_reach.model.frozen import Frozen


class Publishing(Frozen):
    pass
