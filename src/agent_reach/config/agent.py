"""The `model` and `task` sections."""

from agent_reach.model.frozen import Frozen


class ModelConfig(Frozen):
    pass


class TaskLimits(Frozen):
    pass
