"""The `records` section."""

from agent_reach.model.frozen import Frozen


class Records(Frozen):
    pass
