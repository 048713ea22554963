"""What `select` gives back."""

from dataclasses import dataclass, field

from agent_reach.formats.exports import Tool, definitions
from agent_reach.model.json import JsonObject


@dataclass(frozen=True, slots=True)
class ToolList:
    tools: tuple[Tool, ...] = field(default=(), repr=False)
    builtins: tuple[Tool, ...] = field(default=(), repr=False)
    tokens: int = 0
    """Of the whole list as compact JSON, in the format that costs most."""
    over_budget: bool = False
    warning: str | None = None

    @property
    def names(self) -> list[str]:
        """The registered names, best first, without the built-in tools."""
        return [tool.capability.name for tool in self.tools]

    def __len__(self) -> int:
        return len(self.tools)

    def __repr__(self) -> str:
        return f"ToolList(names={self.names}, tokens={self.tokens}, over_budget={self.over_budget})"

    def export(self, format: str) -> list[JsonObject]:
        """Definitions for `openai`, `openai-responses`, `anthropic`, `gemini` or `mcp`; built-ins last."""
        return definitions(self.tools, self.builtins, format)
