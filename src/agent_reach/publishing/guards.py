"""The operator's guards on a capability, and whether a published definition keeps them."""

from typing import get_args

from agent_reach.model.capability import Capability, RiskLevel
from agent_reach.model.json import Json
from agent_reach.model.rates import parse_rate

_RISKS = get_args(RiskLevel)
_PROSE = ("description", "title")
_MEANING = ("endpoint", "method", "request", "executor")
"""With the parameters, these say what a checked argument does at the backend."""
_ANSWER = ("success_when", "empty_when", "partial_when", "cache_ttl_ms")


def checks_calls(capability: Capability) -> bool:
    return bool(capability.bindings or capability.rules or capability.ownership or capability.confirmation)


def lost_guards(new: Capability, own: Capability, *, consulted: bool) -> list[str]:
    """The fields to put back. `consulted` says that another capability's guard rests on this one's answer."""
    kept = {
        "bind": own.bindings.items() <= new.bindings.items(),
        "rules": all(rule in new.rules for rule in own.rules),
        "ownership": all(proof in new.ownership for proof in own.ownership),
        "requires_confirmation": own.confirmation in (None, new.confirmation),
        "risk_level": _RISKS.index(new.risk_level) >= _RISKS.index(own.risk_level),
        "access_level": new.is_write or not own.is_write,
        "enabled": own.enabled or not new.enabled,
        "requires_feature": own.requires_feature in (None, new.requires_feature),
        "scenes": not own.scenes or set() < set(new.scenes) <= set(own.scenes),
        "rate_limit": _no_faster(new.rate_limit, own.rate_limit),
        "concurrency_limit": not own.concurrency_limit
        or 0 < (new.concurrency_limit or 0) <= own.concurrency_limit,
    }
    fixed: list[str] = []
    if own.is_write:
        # Each of these can have a write sent a second time.
        kept["idempotent"] = own.idempotent or not new.idempotent
        kept["repeatable"] = own.repeatable or not new.repeatable
        fixed += ("idempotency_header", "reconcile")
    if consulted or checks_calls(own):
        kept["parameters"] = _without_prose(new.parameters) == _without_prose(own.parameters)
        fixed += _MEANING
    if consulted:
        fixed += _ANSWER
    kept |= {field: getattr(new, field) == getattr(own, field) for field in fixed}
    return [field for field, holds in kept.items() if not holds]


def _no_faster(new: str | None, own: str | None) -> bool:
    if not (own and new):
        return not own
    rate, limit = parse_rate(new), parse_rate(own)
    return rate.calls <= limit.calls and rate.calls * limit.window_s <= limit.calls * rate.window_s


def _without_prose(schema: Json) -> Json:
    if isinstance(schema, list):
        return [_without_prose(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_prose(part)
        for key, part in schema.items()
        if not (key in _PROSE and isinstance(part, str))
    }
