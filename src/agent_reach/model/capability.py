"""A capability: one thing that an agent can ask a system to do. Its fields are the manifest's."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from agent_reach.model.expressions import Expression
from agent_reach.model.frozen import Frozen, Many
from agent_reach.model.http import RequestMap
from agent_reach.model.jobs import JobSpec
from agent_reach.model.json import Json, JsonObject, digest
from agent_reach.model.rates import RateText
from agent_reach.model.rules import Confirmation, Ownership, Reconcile, Rule
from agent_reach.model.shaping import ResultSpec

READ_RESULT = "read_result"
FIND_TOOLS = "find_tools"
HUMAN_HANDOFF = "human_handoff"
LAST_GOOD = "last_good"
RESERVED_NAMES = frozenset({READ_RESULT, FIND_TOOLS, HUMAN_HANDOFF, LAST_GOOD})

REASON = "approval_reason"
"""The argument in which a model states its reason, where an approval demands one."""

_IDENTITY_CONTEXT = {"tenant_id": "tenant", "user_id": "user"}

RiskLevel = Literal["low", "medium", "high"]


class Capability(Frozen):
    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    examples: Many[str] = ()
    scenes: Many[str] = ()
    """Where it is offered. With none, everywhere."""
    owner: str | None = None
    enabled: bool = True
    requires_feature: str | None = None

    parameters: JsonObject = Field(default_factory=lambda: {"type": "object", "properties": {}})
    returns: JsonObject | None = None
    """JSON Schema of the answer. A mismatch is a warning, never a failure."""
    required_context: Many[str] = ()
    optional_context: Many[str] = ()
    remember: Many[str] = ()
    """Fields whose value a user need give only once."""
    bind: dict[str, str] = Field(default_factory=dict)

    endpoint: str | None = None
    method: str | None = None
    request: RequestMap | None = None
    auth: str | None = None
    executor: str | None = None
    isolation: Literal["process", "none"] = "process"
    """Where an `executor` runs."""
    source: str | None = None
    """The source that it was imported from."""
    operation: str | None = None
    """Its name at that source."""

    access_level: Literal["read", "write"] | None = None
    """Unstated means a write."""
    idempotent: bool = False
    repeatable: bool = False
    idempotency_header: str | None = None
    reconcile: Reconcile | None = None

    risk_level: RiskLevel = "low"
    requires_confirmation: bool | Confirmation | None = None
    rules: Many[Rule] = ()
    ownership: Many[Ownership] = ()

    timeout_ms: PositiveInt | None = None
    retries: NonNegativeInt | None = None
    concurrency_limit: PositiveInt | None = None
    rate_limit: RateText | None = None
    cache_ttl_ms: NonNegativeInt | None = None
    invalidates: Many[str] | None = None
    """The cached reads that this write may change. By default, all of the tenant's."""
    mode: Literal["sync", "async"] = "sync"
    job: JobSpec | None = None
    fallback: Many[str] = ()
    health_endpoint: str | None = None
    requires: Many[str] = ()

    success_when: Expression | None = None
    empty_when: Expression | None = None
    partial_when: Expression | None = None
    result: ResultSpec | None = None

    @cached_property
    def is_write(self) -> bool:
        return self.access_level != "read"

    @property
    def safe_to_resend(self) -> bool:
        return not self.is_write or self.idempotent or self.idempotency_header is not None

    @cached_property
    def confirmation(self) -> Confirmation | None:
        stated = self.requires_confirmation
        if isinstance(stated, Confirmation):
            return stated
        return Confirmation() if stated or (stated is None and self.risk_level == "high") else None

    @cached_property
    def revision(self) -> str:
        """Changes whenever the definition does. Build a changed one anew: `model_copy` would keep this."""
        return digest(self.manifest())[:16]

    @cached_property
    def bindings(self) -> dict[str, str]:
        """`bind`, and the user and tenant where they are named as context."""
        context = (*self.required_context, *self.optional_context)
        return {name: _IDENTITY_CONTEXT[name] for name in context if name in _IDENTITY_CONTEXT} | self.bind

    @cached_property
    def shown_parameters(self) -> JsonObject:
        """The schema that a model sees: no bound parameters, and a reason where one is demanded."""
        shown = self.parameters
        for name in self.bindings:
            shown = _without(shown, [name] if name in shown.get("properties", ()) else name.split("."))
        if self.confirmation is not None and self.confirmation.reason is not None:
            reason = {"type": "string", "description": "Why this is needed, for the approver."}
            shown = shown | {"properties": shown.get("properties", {}) | {REASON: reason}}
        return shown

    def manifest(self) -> JsonObject:
        """The definition as JSON, which `Capability.model_validate` reads back."""
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)


def _without(schema: Json, path: list[str]) -> Json:
    """A copy that does not name the field at `path`, through lists and unions."""
    if not isinstance(schema, dict):
        return schema
    name, rest, shown = path[0], path[1:], dict(schema)
    for union in {"allOf", "anyOf", "oneOf"} & schema.keys():
        shown[union] = [_without(each, path) for each in schema[union]]
    if "items" in schema:
        shown["items"] = _without(schema["items"], path)
    if name in schema.get("properties", ()):
        properties = shown["properties"] = dict(schema["properties"])
        if rest:
            properties[name] = _without(properties[name], rest)
        else:
            del properties[name]
    if not rest and (required := [each for each in shown.pop("required", ()) if each != name]):
        shown["required"] = required
    return shown
