"""A capability: one thing that an agent can ask a system to do. Its fields are the manifest's."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from agent_reach.model.expressions import Expression
from agent_reach.model.frozen import Frozen, Many
from agent_reach.model.http import RequestMap
from agent_reach.model.jobs import JobSpec
from agent_reach.model.json import JsonObject, digest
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

    @property
    def is_write(self) -> bool:
        return self.access_level != "read"

    @property
    def safe_to_resend(self) -> bool:
        return not self.is_write or self.idempotent or self.idempotency_header is not None

    @property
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
    def shown_parameters(self) -> JsonObject:
        """The schema that a model sees: no bound parameters, and a reason where one is demanded."""
        demands_reason = self.confirmation is not None and self.confirmation.reason is not None
        if not self.bind and not demands_reason:
            return self.parameters
        properties = {k: v for k, v in self.parameters.get("properties", {}).items() if k not in self.bind}
        if demands_reason:
            properties[REASON] = {"type": "string", "description": "Why this is needed, for the approver."}
        shown = {key: value for key, value in self.parameters.items() if key != "required"}
        required = [name for name in self.parameters.get("required", ()) if name not in self.bind]
        return shown | {"properties": properties} | ({"required": required} if required else {})

    def manifest(self) -> JsonObject:
        """The definition as JSON, which `Capability.model_validate` reads back."""
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)
