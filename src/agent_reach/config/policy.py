"""The `roles`, `tenants`, `quotas` and `local` sections."""

from pydantic import Field

from agent_reach.model.caller import DEFAULT_TENANT
from agent_reach.model.capability import RiskLevel
from agent_reach.model.frozen import Frozen, Many
from agent_reach.model.rates import RateText
from agent_reach.model.shaping import Hiding


class ByAction(Frozen):
    """Patterns that hold only for reads, or only for writes."""

    read: Many[str] = ()
    write: Many[str] = ()


class Role(Hiding):
    allow: Many[str | ByAction] = ()
    deny: Many[str | ByAction] = ()
    """Beats `allow`."""
    credentials: Many[str] | None = None
    """If given, a capability with `auth` is allowed only when it names one of these."""
    max_risk: RiskLevel = "high"
    permissions: Many[str] = ()
    """Patterns for `@requires_permission`."""
    approve: Many[str] = ()
    """Capabilities that it may approve where the rule names no role, and whose outcomes it may settle."""


class Tenant(Frozen):
    roles: dict[str, Role] = Field(default_factory=dict)
    """Each replaces the role of that name for this tenant."""
    features: Many[str] = ()


class Quotas(Frozen):
    """Each is counted for one session, user, tenant, role or model at a time."""

    session: RateText | None = None
    user: RateText | None = None
    tenant: RateText | None = None
    roles: dict[str, RateText] = Field(default_factory=dict)
    models: dict[str, RateText] = Field(default_factory=dict)


class Local(Frozen):
    """Who the command line and stdio act as."""

    user: str = "local"
    tenant: str = DEFAULT_TENANT
    role: str = "local"
