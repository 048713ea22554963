"""What a caller may use. Everything is denied unless a role or the session's `allow` grants it."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import get_args

from agent_reach.config.policy import ByAction, Role
from agent_reach.config.root import Config
from agent_reach.model import grounds
from agent_reach.model.caller import Caller
from agent_reach.model.capability import RESERVED_NAMES, Capability, RiskLevel
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.patterns import matcher
from agent_reach.model.shaping import Hiding
from agent_reach.policy.census import Census, Traits
from agent_reach.results.hiding import Hider

_RISKS = get_args(RiskLevel)


class Grant:
    """The rights of all callers who share a tenant, role, `allow`, scene and features."""

    def __init__(
        self, role: Role, allow: tuple[str, ...] | None, scene: str | None, features: frozenset[str]
    ) -> None:
        self.role = role
        self.features = features
        self.hider = Hider(role)
        self.approves = matcher(role.approve)
        self._scene = scene
        self._allow = allow
        self._allows = {write: _matcher(role.allow, write) for write in (False, True)}
        self._denies = {write: _matcher(role.deny, write) for write in (False, True)}
        self._within = None if allow is None else matcher(allow)
        self._risks = _RISKS[: _RISKS.index(role.max_risk) + 1]
        self._permissions = matcher(role.permissions)
        self._permitted: tuple[Catalogue, frozenset[str]] | None = None

    def objection(self, capability: Capability) -> str | None:
        """The rule that forbids it, for the trace; None when it is permitted."""
        name, write = capability.name, capability.is_write
        if name in RESERVED_NAMES:
            return None
        if self._denies[write](name):
            return grounds.ROLE_DENIES()
        if not self._allows[write](name):
            return grounds.NOT_ALLOWED()
        if self._within and not self._within(name):
            return grounds.OUTSIDE_SESSION()
        return self._objection_to_traits(capability)

    def _objection_to_traits(self, capability: Capability | Traits) -> str | None:
        if capability.risk_level not in self._risks:
            return grounds.TOO_RISKY()
        credentials = self.role.credentials
        if credentials is not None and capability.auth and capability.auth not in credentials:
            return grounds.OTHER_CREDENTIAL()
        if self._scene and capability.scenes and self._scene not in capability.scenes:
            return grounds.OTHER_SCENE()
        if capability.requires_feature and capability.requires_feature not in self.features:
            return grounds.FEATURE_OFF(feature=capability.requires_feature)
        return None if capability.enabled else grounds.DISABLED()

    def knows(self, catalogue: Catalogue) -> bool:
        """Whether `permitted` has its answer ready."""
        return self._permitted is not None and self._permitted[0] is catalogue

    def permitted(self, catalogue: Catalogue) -> frozenset[str]:
        """The same object for as long as the catalogue is, so others can cache by it."""
        known = self._permitted
        if known is None or known[0] is not catalogue:
            known = self._permitted = (catalogue, self._without_objection(catalogue))
        return known[1]

    def _without_objection(self, catalogue: Catalogue) -> frozenset[str]:
        """Asking `objection` about each of 10,000 capabilities would hold up the event loop for 12 ms."""
        census, role = catalogue.derived(Census), self.role
        named = cache(census.named)
        allowed = {write: named(tuple(patterns_of(role.allow, write))) for write in (False, True)}
        denied = {write: named(tuple(patterns_of(role.deny, write))) for write in (False, True)}
        parts = [
            (names & allowed[traits.is_write]) - denied[traits.is_write]
            for traits, names in census.by_traits.items()
            if self._objection_to_traits(traits) is None
        ]
        if self._allow is not None:
            parts = [names & named(self._allow) for names in parts]
        return frozenset().union(*parts, catalogue.capabilities.keys() & RESERVED_NAMES)

    def has_permission(self, permission: str, catalogue: Catalogue) -> bool:
        """A permission is listed in `permissions`, or is matched like the name of a capability."""
        capability = catalogue.capabilities.get(permission)
        if self._denies[capability is None or capability.is_write](permission):
            return False
        if self._permissions(permission):
            return True
        if capability:
            return self.objection(capability) is None
        return self._allows[True](permission) and (self._within is None or self._within(permission))


class Roles:
    def __init__(self, config: Config) -> None:
        self._grant = lru_cache(maxsize=4096)(self._build)
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._config = config
        self._grant.cache_clear()
        tenants_roles = (role for tenant in config.tenants.values() for role in tenant.roles.values())
        self.strictest = strictest_hider([*config.roles.values(), *tenants_roles])
        """Hides what any role hides, for text whose readers are not known."""

    def grant(self, caller: Caller) -> Grant:
        # Tenants with no section of their own share their grants.
        tenant = caller.tenant if caller.tenant in self._config.tenants else None
        return self._grant(tenant, caller.role, caller.allow, caller.scene, caller.features)

    def hider(self, caller: Caller) -> Hider:
        return self.grant(caller).hider

    def defined(self, tenant: str | None, name: str) -> Role | None:
        section = self._config.tenants.get(tenant or "")
        return (section.roles.get(name) if section else None) or self._config.roles.get(name)

    def _build(
        self,
        tenant: str | None,
        name: str | None,
        allow: tuple[str, ...] | None,
        scene: str | None,
        features: frozenset[str],
    ) -> Grant:
        role = Role(allow=allow or ()) if name is None else self.defined(tenant, name) or Role()
        features = features.union(
            self._config.features, self._config.tenants[tenant].features if tenant else ()
        )
        return Grant(role, allow, scene, features)


def strictest_hider(hidings: Iterable[Hiding]) -> Hider:
    listed = list(hidings)
    removed = {field for each in listed for field in (*each.hide, *each.rules_only)}
    masked = {field for each in listed for field in each.mask} - removed
    return Hider(Hiding(hide=tuple(sorted(removed)), mask=tuple(sorted(masked))))


def patterns_of(entries: Iterable[str | ByAction], write: bool) -> list[str]:
    return [
        pattern
        for entry in entries
        for pattern in ((entry,) if isinstance(entry, str) else entry.write if write else entry.read)
    ]


def _matcher(entries: Iterable[str | ByAction], write: bool) -> Callable[[str], bool]:
    return matcher(patterns_of(entries, write))
