"""What a schema asks of one value, with `$ref` and `allOf` followed. Built only as far as values lead."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TypeAlias

import jsonschema_rs

from agent_reach.arguments.choices import Choices
from agent_reach.arguments.schema import DATE_FORMATS, OWN_FORM, Schema
from agent_reach.model.json import Json, JsonObject

Node: TypeAlias = tuple[str, Json]
"""A subschema with its JSON Pointer."""

_HINTS = ("x-aliases", "x-prefer")
_CONDITIONAL = ("anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "dependencies")
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}


class Shape:
    """The subschemas that all apply to a value."""

    def __init__(
        self,
        schema: Schema,
        nodes: Iterable[Node],
        *,
        decided: frozenset[str] = frozenset(),
        hints: JsonObject | None = None,
    ) -> None:
        self._schema = schema
        self._nodes = tuple(nodes)
        self._decided = decided
        self._parts = dict(self._expanded(self._nodes, set()))
        self._children: dict[str | int | None, Shape] = {}
        self.keywords: JsonObject = dict(hints or {})
        """Those of all the parts; the outermost wins."""
        for part in reversed(self._parts.values()):
            self.keywords |= part

    @classmethod
    def root(cls, schema: Schema) -> "Shape":
        return cls(schema, [("", schema.document)])

    def accepts(self, value: Json) -> bool:
        for validator in self._validators:  # noqa: SIM110 (a generator would triple the cost)
            if not validator.is_valid(value):
                return False
        return True

    def has_type_of(self, value: Json) -> bool:
        name = _JSON_TYPES.get(type(value), "null")
        return not self.types or name in self.types or (name == "integer" and "number" in self.types)

    def first_error(self, value: Json) -> jsonschema_rs.ValidationError | None:
        try:
            for validator in self._validators:
                validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            return error
        return None

    @cached_property
    def types(self) -> list[str]:
        """Empty where the schema states none."""
        stated = self.keywords.get("type", [])
        return stated if isinstance(stated, list) else [stated]

    @cached_property
    def choices(self) -> Choices:
        return Choices.of(self.keywords)

    @cached_property
    def date_format(self) -> str | None:
        stated = self.keywords.get("format", "").removesuffix(OWN_FORM)
        return stated if stated in DATE_FORMATS else None

    @cached_property
    def properties(self) -> dict[str, None]:
        return dict.fromkeys(name for part in self._parts.values() for name in part.get("properties", ()))

    @cached_property
    def required(self) -> dict[str, None]:
        return dict.fromkeys(name for part in self._parts.values() for name in part.get("required", ()))

    @cached_property
    def forbidden(self) -> bool:
        """No value is allowed here, as under `additionalProperties: false`."""
        return any(node is False for _, node in self._nodes)

    @cached_property
    def names(self) -> dict[str, None]:
        """The properties that it names under any condition."""
        return dict.fromkeys(
            name
            for part in self._possible_parts
            for name in (*part.get("properties", ()), *part.get("required", ()))
        )

    @cached_property
    def takes_any_name(self) -> bool:
        """It asks for more properties than it names, or names none."""
        parts = self._possible_parts
        return not any(part.get("properties") for part in parts) or any(
            part.get(keyword, False) is not False
            for part in parts
            for keyword in ("additionalProperties", "unevaluatedProperties", "patternProperties")
        )

    @cached_property
    def branches(self) -> list["Shape"]:
        """One for each alternative of its first undecided `anyOf` or `oneOf`."""
        for pointer, part in self._parts.items():
            for keyword in ("anyOf", "oneOf"):
                union = f"{pointer}/{keyword}"
                if keyword in part and union not in self._decided:
                    decided = self._decided | {union}
                    return [
                        Shape(self._schema, [*self._nodes, node], decided=decided, hints=self._hints)
                        for node in _members(union, part[keyword])
                    ]
        return []

    def field(self, name: str) -> "Shape":
        # Names that the schema does not list share one shape, so a caller cannot grow this cache.
        key = name if name in self.properties else None
        if key not in self._children:
            self._children[key] = Shape(self._schema, self._property_nodes(key))
        return self._children[key]

    def item(self, index: int) -> "Shape":
        index = min(index, self._tuple_length)
        if index not in self._children:
            self._children[index] = Shape(self._schema, self._item_nodes(index), hints=self._hints)
        return self._children[index]

    @cached_property
    def _validators(self) -> list[jsonschema_rs.Validator]:
        return [self._schema.validator(pointer) for pointer, _ in self._nodes]

    @cached_property
    def _hints(self) -> JsonObject:
        """Written beside an array, they are meant for its items."""
        return {hint: self.keywords[hint] for hint in _HINTS if hint in self.keywords}

    @cached_property
    def _tuple_length(self) -> int:
        return max((len(part.get(_tuple_keywords(part)[0], ())) for part in self._parts.values()), default=0)

    @cached_property
    def _possible_parts(self) -> list[JsonObject]:
        return [part for _, part in self._expanded(self._nodes, set(), also=_CONDITIONAL)]

    def _property_nodes(self, name: str | None) -> Iterator[Node]:
        for pointer, part in self._parts.items():
            if name is not None and name in part.get("properties", ()):
                yield f"{pointer}/properties/{_escaped(name)}", part["properties"][name]
            elif "additionalProperties" in part and "patternProperties" not in part:
                yield f"{pointer}/additionalProperties", part["additionalProperties"]

    def _item_nodes(self, index: int) -> Iterator[Node]:
        for pointer, part in self._parts.items():
            first, rest = _tuple_keywords(part)
            if index < len(part.get(first, ())):
                yield f"{pointer}/{first}/{index}", part[first][index]
            elif rest in part:
                yield f"{pointer}/{rest}", part[rest]

    def _expanded(
        self, nodes: Iterable[Node], seen: set[str], *, also: tuple[str, ...] = ()
    ) -> Iterator[Node]:
        for pointer, node in nodes:
            if pointer in seen or not isinstance(node, dict):
                continue
            seen.add(pointer)
            yield pointer, node
            if "$ref" in node and (target := self._schema.follow(node["$ref"])):
                yield from self._expanded([target], seen, also=also)
            for keyword in ("allOf", *also):
                if keyword in node:
                    yield from self._expanded(
                        _members(f"{pointer}/{keyword}", node[keyword]), seen, also=also
                    )


def _members(pointer: str, value: Json) -> list[Node]:
    """The subschemas under the keyword at `pointer`."""
    if isinstance(value, list):
        return [(f"{pointer}/{index}", node) for index, node in enumerate(value)]
    if pointer.endswith(("/dependentSchemas", "/dependencies")) and isinstance(value, dict):
        return [(f"{pointer}/{_escaped(name)}", node) for name, node in value.items()]
    return [(pointer, value)]


def _tuple_keywords(part: JsonObject) -> tuple[str, str]:
    """The keywords for a tuple's first items and for the rest, which changed after draft 7."""
    return ("items", "additionalItems") if isinstance(part.get("items"), list) else ("prefixItems", "items")


def _escaped(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")
