"""The `credentials` section."""

from agent_reach.model.frozen import Frozen


class Credential(Frozen):
    pass
