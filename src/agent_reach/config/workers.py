"""The `workers` section."""

from agent_reach.model.frozen import Frozen


class Workers(Frozen):
    pass
