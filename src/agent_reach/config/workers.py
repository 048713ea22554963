"""The `workers` section: the processes in which `executor: module:function` runs."""

from pydantic import PositiveInt

from agent_reach.model.frozen import Frozen, Many


class Workers(Frozen):
    memory_mb: PositiveInt = 512
    """A worker that holds more is killed."""
    per_capability: PositiveInt = 8
    """The most workers that one capability may occupy. Each runs one call at a time."""
    env: Many[str] = ()
    """Names of environment variables that workers get, besides `PATH`, `HOME` and the like."""
    start_timeout_ms: PositiveInt = 30_000
    """For starting a worker and importing the handler."""
    idle_ms: PositiveInt = 300_000
    """Workers unused for this long are stopped, except the last."""
