"""Field paths as users write them: `customer.phone`, `items[].sku`, `items[0].sku`, `orders.*.total`."""

import re
from functools import lru_cache

from agent_reach.model.json import Json, dumps

_INDEX = re.compile(r"\[(\d+)\]")
_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@lru_cache(maxsize=4096)
def segments(path: str) -> tuple[str, ...]:
    """Paths go through lists by themselves, so `[]` and `[*]` add nothing."""
    dotted = _INDEX.sub(r".\1", path.removeprefix("$.").replace("[]", "").replace("[*]", ""))
    return tuple(part for part in dotted.strip().split(".") if part)


def values_at(data: Json, path: tuple[str, ...]) -> list[Json]:
    if not path:
        return [data]
    head, rest = path[0], path[1:]
    if isinstance(data, dict):
        children = list(data.values()) if head == "*" else [data[head]] if head in data else []
    elif not isinstance(data, list):
        children = []
    elif head.isdecimal():
        children = data[int(head) : int(head) + 1]
    else:
        children, rest = data, rest if head == "*" else path
    return [value for child in children for value in values_at(child, rest)]


def query_step(query: str, key: str | int) -> str:
    """The JMESPath query for one child of what `query` finds."""
    if isinstance(key, int):
        return f"{query}[{key}]"
    name = key if _PLAIN.fullmatch(key) else dumps(key)
    return f"{query}.{name}" if query and not query.endswith("|") else query + name


def folded(name: str) -> str:
    """The same for `phone_no`, `phoneNo` and `Phone-No`."""
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")
