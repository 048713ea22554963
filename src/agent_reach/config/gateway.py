"""The `gateway` section."""

from agent_reach.model.frozen import Frozen


class GatewayConfig(Frozen):
    pass
