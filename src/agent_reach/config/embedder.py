"""The `embedder` section."""

from typing import Any

from pydantic import model_validator

from agent_reach.model.frozen import Frozen


class EmbedderConfig(Frozen):
    name: str | None = None
    """`lexical` for none. Left out, the default model."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if value is None or isinstance(value, str) else value
