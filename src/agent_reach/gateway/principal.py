"""Who a credential stands for."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from agent_reach.gateway.errors import forbidden
from agent_reach.model.caller import Caller

if TYPE_CHECKING:
    from agent_reach.reach import Reach
    from agent_reach.session import Session


@dataclass(frozen=True, slots=True)
class Principal:
    caller: Caller
    admin: bool = False
    """May read its tenant's traces and revoke its tenant's keys."""
    operator: bool = False
    """An administrator of the `local` tenant. May also change the catalogue, which all tenants share."""
    acts_for_users: bool = False
    acting_roles: tuple[str, ...] = ()
    key_id: str | None = None
    expires_at: float | None = None

    def session(self, reach: "Reach", **options: Any) -> "Session":
        """`options` are those of `Reach.session` that cannot widen rights, such as `id` and `scene`."""
        caller = self.caller
        return reach.session(
            caller.user, caller.tenant, caller.role, allow=caller.allow, claims=caller.claims, **options
        )

    def acting_for(self, user: str | None, role: str | None) -> "Principal":
        """The user gets none of the service's own rights or claims, and stays in its tenant."""
        if not self.acts_for_users or not user:
            raise forbidden(
                "Only a key made with `--act-for-users` may send Reach-User, and Reach-Role goes with it."
            )
        role = role or self.caller.role
        if role != self.caller.role and role not in self.acting_roles:
            raise forbidden("This key may not give that role. Make one that lists it with `--acting-role`.")
        caller = replace(self.caller, user=user, role=role, claims={})
        return Principal(caller, key_id=self.key_id, expires_at=self.expires_at)
