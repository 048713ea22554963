"""Comparing an answer with the schema that its capability promises."""

from itertools import pairwise
from typing import Any

from agent_reach.model.capability import Capability
from agent_reach.model.json import Json
from agent_reach.model.phrases import Language, Phrase

_MISMATCH = Phrase(
    "The call worked, but its answer differs from the declared schema at {place}.",
    "调用已成功，但返回值在 {place} 处与声明的结构不一致。",
)
_MOST_VALIDATORS = 4096
_validators: dict[str, Any] = {}


def mismatch(capability: Capability, data: Json, language: Language) -> list[str]:
    """A warning, or none. It is worded from the schema alone, because the answer may hold hidden values."""
    if capability.revision not in _validators:
        if len(_validators) >= _MOST_VALIDATORS:
            _validators.clear()
        _validators[capability.revision] = _compiled(capability.returns)
    validator = _validators[capability.revision]
    try:
        if validator is None or validator.is_valid(data):
            return []
        validator.validate(data)
    except ValueError as error:
        steps = getattr(error, "evaluation_path", ())
        names = [str(name) for keyword, name in pairwise(steps) if keyword == "properties"]
        return [_MISMATCH(language, place=".".join(["$", *names]))]
    return []


def _compiled(schema: Json) -> Any:
    """None for a schema that cannot be used: the answer is not to blame for that."""
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(schema, offline=True, validate_formats=False)
    except (ValueError, jsonschema_rs.ReferencingError):
        return None
