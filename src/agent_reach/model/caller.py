"""Who is calling. The host program or a credential says so; a model never does."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from agent_reach.model.json import Json

DEFAULT_TENANT = "default"


@dataclass(frozen=True, slots=True)
class Caller:
    user: str
    tenant: str = DEFAULT_TENANT
    role: str | None = None
    allow: tuple[str, ...] | None = None
    """Capability patterns. With a role they narrow it; with neither, nothing is allowed."""
    scene: str | None = None
    claims: Mapping[str, Json] = field(default_factory=dict)
    """Further facts about the caller that `bind` and rules may name."""
    features: frozenset[str] = frozenset()

    def identity(self, name: str) -> Json:
        """The value that `bind` means by `user`, `tenant`, `role` or a claim's name; None when unknown."""
        if name in ("user", "tenant", "role"):
            return getattr(self, name)
        return self.claims.get(name.removeprefix("claims."))

    def variables(self) -> dict[str, Json]:
        """What an expression may know of the caller."""
        return {"user": self.user, "tenant": self.tenant, "role": self.role, "claims": dict(self.claims)}
