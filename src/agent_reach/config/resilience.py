"""The `resilience` section."""

from pydantic import Field, NonNegativeInt, PositiveInt

from agent_reach.model.frozen import Frozen


class Resilience(Frozen):
    backoff_ms: NonNegativeInt = 100
    """The wait before the first retry is about this long, and it doubles with each further one."""
    queue_limit: NonNegativeInt = 1024
    """Calls that may wait for one capability's slots."""

    health_window_ms: PositiveInt = 300_000
    unhealthy_below: float = Field(0.6, ge=0, le=1)
    minimum_volume: PositiveInt = 10
    """Fewer calls than this say nothing about a ratio."""
    probe_interval_ms: PositiveInt = 10_000

    breaker_window_ms: PositiveInt = 60_000
    breaker_run: PositiveInt = 5
    """This many faults in a row open the breaker at once."""
    breaker_retry_ms: PositiveInt = 15_000

    duplicate_window_ms: NonNegativeInt = 60_000
    """How long an identical write counts as a repeat where user turns are not visible."""
    settle_ms: NonNegativeInt = 30_000
    """How long after a lost write "not found" is not believed."""
    late_answer_ms: PositiveInt = 60_000
    """How long a timed-out HTTP write is still listened to."""
    idempotency_key_ttl_ms: PositiveInt = 86_400_000
    """How long backends remember a key. An older write is not sent again under it."""
    last_good_ttl_ms: PositiveInt = 86_400_000
    cache_bytes: PositiveInt = 64 * 1024 * 1024
