"""The `notices` section."""

from agent_reach.model.frozen import Frozen


class Notices(Frozen):
    pass
