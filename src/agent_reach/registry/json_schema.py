"""The JSON Schema of `reach.yaml`, which gives editors completion."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from agent_reach.config.root import Config
from agent_reach.model.capability import Capability
from agent_reach.model.json import JsonObject


class _AsWritten(GenerateJsonSchema):
    """Adds the short forms that users write, and each field's docstring."""

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        listed = super().tuple_schema(schema)
        return {"anyOf": [listed, listed.get("items", {}), {"type": "null"}]}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        generated, model = super().model_schema(schema), schema["cls"]
        docs = {name: text for base in reversed(model.__mro__) for name, text in _docstrings(base).items()}
        for name, field in model.model_fields.items():
            if name in docs:
                generated["properties"][field.alias or name]["description"] = docs[name]
        if any(
            each.info.mode == "before" for each in model.__pydantic_decorators__.model_validators.values()
        ):
            return {"anyOf": [generated, {}]}  # It has a short form, which only its validator knows.
        return generated


def config_schema() -> JsonObject:
    schema = Config.model_json_schema(schema_generator=_AsWritten)
    entry = Capability.model_json_schema(schema_generator=_AsWritten)
    schema["$defs"] |= entry.pop("$defs")
    # Here the key is the name, and the other spellings are allowed too.
    del entry["required"]
    entry["properties"] |= {"params": {"type": "object"}, "required": {}}
    schema["properties"]["capabilities"]["additionalProperties"] = entry
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema | {"title": "reach.yaml"}


@cache
def _docstrings(model: type) -> dict[str, str]:
    """pydantic can read these itself, but would then parse the source on every start."""
    if not model.__module__.startswith("agent_reach."):
        return {}
    module = ast.parse(inspect.getsource(sys.modules[model.__module__]))
    body = next(
        node.body for node in module.body if isinstance(node, ast.ClassDef) and node.name == model.__name__
    )
    return {
        ast.unparse(field.target): inspect.cleandoc(str(doc.value.value))
        for field, doc in pairwise(body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(doc, ast.Expr)
        and isinstance(doc.value, ast.Constant)
    }
