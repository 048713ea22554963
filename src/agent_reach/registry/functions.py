"""A decorated function's manifest, from its type hints and docstring."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from agent_reach.model.catalogue import Handler
from agent_reach.model.errors import BadArgument, ConfigError
from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.registry.origin import Origin, users_frame

_Parameter = inspect.Parameter
# `int` is not here, because JSON Schema takes 3.0 for an integer and Python does not.
_AS_JSON_GIVES_THEM = (str, float, bool, dict, list, NoneType, None, Any, _Parameter.empty)
_VALUES = ("default", "const", "enum", "examples")


class _Untitled(GenerateJsonSchema):
    """Titles repeat names, and cost tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def described(function: Handler, origin: Origin) -> tuple[JsonObject, Handler]:
    """The manifest, and a handler that turns JSON arguments into the annotated types."""
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__name__", type(inner).__name__)
    try:
        parameters = _parameters(function)
        model = _model(parameters)
        schema = model.model_json_schema(schema_generator=_Untitled)
    except (NameError, TypeError, PydanticUserError) as error:
        reason = str(error).partition("\n")[0].split(". ")[0].rstrip(".")
        fault = f"The parameters of {name} cannot be described to a model: {reason}."
        remedy = "Use named parameters of JSON types, dates, enums, dataclasses or pydantic models."
        raise ConfigError([origin.problem(fault, remedy)]) from None
    doc = docstring_parser.parse(inspect.getdoc(inner) or "")
    schema = _tidied(schema)
    for documented in doc.params:
        if documented.description and documented.arg_name in schema["properties"]:
            schema["properties"][documented.arg_name].setdefault("description", documented.description)
    if not parameters:
        schema["additionalProperties"] = False
    manifest = {"name": name, "description": (doc.description or "").strip(), "parameters": schema}
    untouched = all(
        _is_json(each.annotation) and not isinstance(each.default, FieldInfo) for each in parameters
    )
    return manifest, function if untouched else _converting(function, model, parameters)


def _parameters(function: Handler) -> list[_Parameter]:
    """Without those that a `partial` fixes: a model must neither see nor replace them."""
    fixed = function.keywords if isinstance(function, partial) else {}
    parameters = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.kind is not each.VAR_POSITIONAL and each.name not in fixed
    ]
    if any(each.kind is each.POSITIONAL_ONLY for each in parameters):
        raise TypeError("arguments are passed by name, and some of these are positional only")
    # The return type is not evaluated, because it may exist for type checkers alone.
    written = SimpleNamespace(__annotations__={each.name: each.annotation for each in parameters})
    hints = get_type_hints(
        written,
        getattr(_code(function), "__globals__", {}),
        dict(users_frame().f_locals),
        include_extras=True,
    )
    return [each.replace(annotation=hints[each.name]) for each in parameters]


def _code(function: Any) -> Any:
    """The plain function that runs when this is called."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _code(function.func)
    return function if inspect.isroutine(function) else type(function).__call__


def _model(parameters: list[_Parameter]) -> type[BaseModel]:
    """Fields are numbered, because a parameter may have a name that pydantic keeps for itself."""
    fields: dict[str, Any] = {}
    for index, each in enumerate(parameters):
        if each.kind is not each.VAR_KEYWORD:
            annotation = Any if each.annotation is each.empty else each.annotation
            default = ... if each.default is each.empty else each.default
            fields[f"p{index}"] = (Annotated[annotation, Field(alias=each.name)], default)
    takes_more = len(fields) < len(parameters)
    return create_model(
        "Arguments", __config__=ConfigDict(extra="allow" if takes_more else "ignore"), **fields
    )


def _converting(function: Handler, model: type[BaseModel], parameters: list[_Parameter]) -> Handler:
    names = {f"p{index}": each.name for index, each in enumerate(parameters)}
    validate = model.__pydantic_validator__.validate_json

    def converted(arguments: JsonObject) -> JsonObject:
        try:
            values = validate(dumps(arguments))
        except ValidationError as failure:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in failure.errors()[:20])
            raise BadArgument("\n".join(faults)) from None
        return arguments | {names[field]: value for field, value in values.__dict__.items()}

    @wraps(function)
    async def asynchronous(**arguments: Json) -> object:
        return await function(**converted(arguments))

    blocking: Callable[..., object] = wraps(function)(lambda **arguments: function(**converted(arguments)))
    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return asynchronous if is_async else blocking


def _is_json(annotation: Any) -> bool:
    origin = get_origin(annotation)
    if origin is Literal:
        return all(type(value) is str for value in get_args(annotation))
    if origin in (list, dict, Union, UnionType):
        return all(map(_is_json, get_args(annotation)))
    return annotation in _AS_JSON_GIVES_THEM


def _tidied(schema: JsonObject) -> JsonObject:
    """With references written out, except those that lead back to themselves."""
    definitions, cyclic = schema.pop("$defs", {}), set()

    def tidy(node: Json, within: tuple[str, ...]) -> Json:
        if isinstance(node, list):
            return [tidy(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("$ref"), str):
            name = node["$ref"].rpartition("/")[2]
            if name in within:
                cyclic.add(name)
                return node
            return tidy(definitions[name] | {k: v for k, v in node.items() if k != "$ref"}, (*within, name))
        tidied = {}
        for key, value in node.items():
            if key == "properties":
                tidied[key] = {name: tidy(each, within) for name, each in value.items()}
            elif key not in ("title", "discriminator") and (key, value) != ("default", None):
                tidied[key] = value if key in _VALUES else tidy(value, within)
        return tidied

    tidied: JsonObject = tidy(schema, ())
    kept: JsonObject = {}
    while missing := sorted(cyclic - kept.keys()):
        kept |= {name: tidy(definitions[name], (name,)) for name in missing}
    return tidied | ({"$defs": kept} if kept else {})
