"""What a reviewer should see in a policy: its unguarded spots, and who may use what."""

import re
from collections.abc import Iterator

from agent_reach.config.policy import Role
from agent_reach.config.root import Config
from agent_reach.model.caller import DEFAULT_TENANT, Caller
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import Problem
from agent_reach.model.json import Json
from agent_reach.model.patterns import matcher
from agent_reach.model.rules import REQUESTER, SUPERVISOR
from agent_reach.policy.roles import Roles, patterns_of
from agent_reach.results.paths import folded, segments

_IDENTITY = re.compile(
    r"(user|customer|member|account|tenant|owner|employee)(id|no|name)|uid|openid|unionid|tenant"
)


def unguarded(config: Config, catalogue: Catalogue) -> list[Problem]:
    roles = dict(_roles(config))
    found = [
        problem for each in catalogue.capabilities.values() for problem in _spots(each, catalogue, roles)
    ]
    fields = _field_names(catalogue)
    for label, role in roles.items():
        found += _idle_patterns(label, role, catalogue)
        found += _idle_fields(label, role, fields, catalogue)
    return found


def role_table(config: Config, catalogue: Catalogue) -> dict[str, dict[str, str]]:
    """For each role (`tenant/role` where a tenant has its own), what it may use: `read` or `write`.

    A capability that can need approval has `+approval` after that. Feature gates are taken as open.
    """
    roles, table = Roles(config), {}
    features = frozenset(
        each.requires_feature for each in catalogue.capabilities.values() if each.requires_feature
    )
    owners = [
        (DEFAULT_TENANT if DEFAULT_TENANT not in config.tenants else "", name, name) for name in config.roles
    ]
    owners += [
        (tenant, name, f"{tenant}/{name}") for tenant, each in config.tenants.items() for name in each.roles
    ]
    for tenant, name, label in owners:
        permitted = roles.grant(Caller("", tenant, name, features=features)).permitted(catalogue)
        table[label] = {
            name: _cell(each) for name, each in catalogue.capabilities.items() if name in permitted
        }
    return table


def _cell(capability: Capability) -> str:
    return ("write" if capability.is_write else "read") + ("+approval" if capability.confirmation else "")


def _roles(config: Config) -> Iterator[tuple[str, Role]]:
    yield from config.roles.items()
    for tenant, section in config.tenants.items():
        yield from ((f"{tenant}/{name}", role) for name, role in section.roles.items())


def _spots(capability: Capability, catalogue: Catalogue, roles: dict[str, Role]) -> Iterator[Problem]:
    name, place = capability.name, catalogue.places.get(capability.name)
    checks = " ".join(rule.require for rule in capability.rules)
    for parameter in capability.shown_parameters.get("properties", ()):
        if _IDENTITY.fullmatch(folded(parameter)) and not capability.ownership and parameter not in checks:
            whose = "tenant" if "tenant" in parameter.lower() else "user"
            yield Problem(
                f"{name} lets the model choose `{parameter}`, so it can act for any {whose}.",
                f"Add `bind: {{{parameter}: {whose}}}`, a rule or `ownership`.",
                place,
            )
    confirmation = capability.confirmation
    if capability.is_write and capability.risk_level == "high" and confirmation is None:
        yield Problem(f"{name} is a high-risk write with no approval.", "Set `requires_confirmation`.", place)
    known = {label.rpartition("/")[2] for label in roles} | {REQUESTER}
    if confirmation and roles:
        delegated = not confirmation.by and any(matcher(role.approve)(name) for role in roles.values())
        for approver in () if delegated else set(confirmation.by or [SUPERVISOR]) - known:
            yield Problem(
                f"{name} is approved by `{approver}`, which is not a role.", "Add it to `roles`.", place
            )


def _idle_patterns(label: str, role: Role, catalogue: Catalogue) -> Iterator[Problem]:
    for key, entries in (("allow", role.allow), ("deny", role.deny), ("approve", role.approve)):
        for pattern in dict.fromkeys(patterns_of(entries, False) + patterns_of(entries, True)):
            if pattern != "*" and not any(map(matcher([pattern]), catalogue.capabilities)):
                yield Problem(
                    f"`{pattern}` in the `{key}` of role {label} matches nothing.", "Check its spelling."
                )


def _idle_fields(label: str, role: Role, fields: set[str], catalogue: Catalogue) -> Iterator[Problem]:
    undescribed = any(each.returns is None for each in catalogue.capabilities.values())
    remedy = "Check its spelling" + ("; some capabilities do not declare `returns`." if undescribed else ".")
    for field in (*role.hide, *role.mask, *role.rules_only):
        if not any(map(matcher([folded(segments(field)[-1])]), fields)):
            yield Problem(f"The field `{field}` that role {label} hides is in no schema.", remedy)


def _field_names(catalogue: Catalogue) -> set[str]:
    names: set[str] = set()
    waiting: list[Json] = [
        schema for each in catalogue.capabilities.values() for schema in (each.parameters, each.returns)
    ]
    seen: set[int] = set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict | list) and id(node) not in seen:
            seen.add(id(node))
            if isinstance(node, dict) and isinstance(node.get("properties"), dict):
                names.update(map(folded, node["properties"]))
            waiting += node.values() if isinstance(node, dict) else node
    return names
