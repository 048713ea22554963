"""The `routing` section."""

from agent_reach.model.frozen import Frozen


class Routing(Frozen):
    pass
