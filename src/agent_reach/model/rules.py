"""The conditions that a capability puts on a call."""

from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt, model_validator

from agent_reach.model.expressions import Expression
from agent_reach.model.frozen import Frozen, Many

REQUESTER = "requester"
SUPERVISOR = "supervisor"


class Lookup(Frozen):
    """A read that Agent-Reach makes for itself."""

    capability: str
    arguments: dict[str, Expression] | None = None
    """Its arguments, as expressions. By default it gets those of the call that it also names."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"capability": value} if isinstance(value, str) else value


class Reconcile(Lookup):
    """The read that finds out whether a write happened."""

    happened_when: Expression | None = None
    """Over `result`, `args` and `write`. By default the read must find something."""
    settle_ms: NonNegativeInt | None = None
    """How long "not found" is not believed, because the request may still be on its way."""


class Ownership(Lookup):
    """The read that proves that the thing named in the arguments belongs to the caller."""

    owner: str = "user_id"
    """The field of its result that names the owner, as a dotted path."""
    matches: str = "user"
    """What the owner must equal: `user`, `tenant` or a claim."""


class Rule(Frozen):
    require: Expression
    """Must be true for the call to run."""
    message: str | None = None
    """What the model is told otherwise."""
    lookup: Lookup | None = None
    """A read whose result the expression sees as `lookup`."""

    @model_validator(mode="before")
    @classmethod
    def _from_expression(cls, value: Any) -> Any:
        return {"require": value} if isinstance(value, str) else value


class Total(Frozen):
    """A running total, so that several small calls meet the same limit as one large call."""

    of: Expression
    over: float
    per: Expression = "user"
    """Calls for which this is equal share a total, within one tenant."""
    window_ms: PositiveInt = 86_400_000
    name: str | None = None
    """Capabilities that give the same name share a total."""


class Confirmation(Frozen):
    """When a person must approve a call, and who may."""

    by: Many[str] = ()
    """Roles, or `requester` for the user themselves. By default `supervisor`, or a role with `approve`."""
    when: Expression | None = None
    total: Total | None = None
    """With `when`, either is enough. With neither, every call needs approval."""
    auto_approve_when: Expression | None = None
    """Approves with no person, and is recorded as an approval. It never overrides `total`."""
    reason: Literal["required"] | None = None
    """The model must state why it makes the call."""
    expires_ms: PositiveInt = 86_400_000
