"""The `records` section."""

from pydantic import Field, PositiveFloat, PositiveInt

from agent_reach.model.frozen import Frozen


class Alerts(Frozen):
    enabled: bool = True
    window_ms: int = Field(900_000, ge=60_000, le=86_400_000)
    """The figures are judged over this much of the latest traffic."""
    minimum_requests: PositiveInt = 20
    """With fewer in the window, a figure means too little to alert on."""
    repeat_ms: PositiveInt = 6 * 3_600_000
    """How long an alert stays quiet after it was sent."""


class Records(Frozen):
    retention_days: PositiveFloat | None = 90
    """Older traces are deleted, except those of writes and approvals. `null` keeps them all."""
    audit_retention_days: PositiveFloat | None = None
    """For the traces of writes and approvals. By default they are never deleted."""
    success_rate: float = Field(0.95, ge=0, le=1)
    """The least that is acceptable."""
    slow_ms: PositiveInt = 800
    """A capability whose 95th percentile is above this is a candidate for `mode: async`."""
    intervention_rate: float = Field(0.10, ge=0, le=1)
    """The share of requests that need a person should stay under this."""
    alerts: Alerts = Field(default_factory=Alerts)
    span_content: bool = False
    """Put arguments and results into OpenTelemetry spans. Hidden fields and secrets stay out even so."""
