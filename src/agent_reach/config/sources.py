"""The `sources` section. Each operation of a source becomes `<source>.<operationId or tool name>`."""

from typing import Self

from pydantic import PositiveInt, model_validator

from agent_reach.config.mcp import McpServer
from agent_reach.model.expressions import Expression
from agent_reach.model.frozen import Frozen, Many
from agent_reach.model.json import JsonObject


class SourceConfig(Frozen):
    openapi: str | None = None
    """A file or an address."""
    base_url: str | None = None
    """Replaces the server that the description names."""
    mcp: McpServer | None = None

    auth: str | None = None
    owner: str | None = None
    scenes: Many[str] = ()
    timeout_ms: PositiveInt | None = None
    health_endpoint: str | None = None
    success_when: Expression | None = None
    empty_when: Expression | None = None
    partial_when: Expression | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.openapi is None) == (self.mcp is None):
            raise ValueError("a source needs exactly one of `openapi` and `mcp`")
        return self

    def shared_fields(self) -> JsonObject:
        """The manifest fields that every capability of this source gets."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"openapi", "base_url", "mcp"})
