"""Seeded values that fit a JSON Schema. hypothesis-jsonschema cannot follow cyclic references."""

import math
import re
from functools import cache

import jsonschema_rs
from hypothesis import Phase, find, settings
from hypothesis import strategies as st

FORMATS = {
    "date": "2026-03-04",
    "date-time": "2026-03-04T05:06:07Z",
    "uuid": "dad4bce8-f5cb-4078-a211-995864315e39",
    "email": "li@example.com",
    "uri": "https://example.com/a?b=c&d",
    "byte": "6YCA5qy+",
}
WORDS = ("退款 ✓", "a&b=c", "50%+x#y", "plain")
DEEPEST_OPTIONAL = 3


def arguments_for(schema, random, *, full):
    """With `full`, every argument is given. Otherwise only the required ones are."""
    validator = jsonschema_rs.Draft202012Validator(schema)
    for _ in range(200):
        value = Sampler(schema.get("$defs", {}), random, full).value(schema, 0)
        if validator.is_valid(value):
            break
    validator.validate(value)
    return value


@cache
def matching(pattern):
    strategy = st.from_regex(re.compile(pattern, re.ASCII), fullmatch=True)
    several = st.lists(strategy.filter(bool), min_size=3, unique=True)
    return find(several, bool, settings=settings(phases=[Phase.generate], derandomize=True, database=None))


class Sampler:
    def __init__(self, definitions, random, full):
        self.definitions, self.random, self.full = definitions, random, full

    def value(self, schema, depth):
        schema = self.flat(schema)
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            return self.random.choice(schema["enum"])
        kinds = schema.get("type", "string")
        kind = kinds if isinstance(kinds, str) else min(kinds, key=lambda name: name == "null")
        return getattr(self, kind)(schema, depth)

    def flat(self, schema):
        schema = dict(schema)
        parts = list(schema.pop("allOf", ()))
        if "$ref" in schema:
            parts.append(self.definitions[schema.pop("$ref").removeprefix("#/$defs/")])
        for key in ("anyOf", "oneOf"):
            if branches := schema.pop(key, None):
                branches = [b for b in branches if b.get("type") != "null"] or branches
                allowed = [b for b in branches if b.get("const") in schema.get("enum", ())]
                parts.append(self.random.choice(allowed or branches))
        for part in map(self.flat, parts):
            both = {"properties": part.get("properties", {}) | schema.get("properties", {})}
            both["required"] = part.get("required", []) + schema.get("required", [])
            schema = part | schema | both
        return schema

    def object(self, schema, depth):
        properties = schema.get("properties", {})
        chance = 0 if not self.full or depth > DEEPEST_OPTIONAL else 1 / (depth + 1)
        names = [name for name in properties if self.random.random() < chance]
        value = {n: self.value(properties.get(n, {}), depth + 1) for n in names + schema.get("required", [])}
        others = schema.get("additionalProperties")
        if depth and chance and isinstance(others, dict):
            value["extra"] = self.value(others, depth + 1)
        return value

    def array(self, schema, depth):
        count = max(schema.get("minItems", 0), 2 if depth == 1 else 1)
        items = [self.value(schema.get("items", {}), depth + 1) for _ in range(count)]
        if schema.get("uniqueItems"):
            items = list({repr(item): item for item in items}.values())
        return items[: schema.get("maxItems")]

    def string(self, schema, depth):
        if "pattern" in schema:
            return self.random.choice(matching(schema["pattern"]))
        if schema.get("contentEncoding") == "base64":
            return FORMATS["byte"]
        if schema.get("format") in FORMATS:
            return FORMATS[schema["format"]]
        word = f"{self.random.choice(WORDS)}{self.random.randrange(1000)}"
        return word.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]

    def integer(self, schema, depth):
        low = math.ceil(schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1))
        return self.random.randint(low, max(low, min(low + 99, math.floor(schema.get("maximum", low + 99)))))

    number = integer

    def boolean(self, schema, depth):
        return self.random.random() < 0.5

    def null(self, schema, depth):
        return None
