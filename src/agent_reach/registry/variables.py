"""`${NAME}` and `${NAME:-default}` take their text from the environment. `$${` is a plain `${`."""

import os
import re
from collections.abc import Iterator

from agent_reach.model.errors import Problem
from agent_reach.model.json import Json
from agent_reach.registry.origin import Origin

_VARIABLE = re.compile(r"\$(\$)(?=\{)|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def has_variable(text: str) -> bool:
    return any(found[2] for found in _VARIABLE.finditer(text))


def unset_variables(text: str) -> list[str]:
    return [found[2] for found in _VARIABLE.finditer(text) if _value(found) is None]


def expanded(value: Json, origin: Origin, unset: list[Problem]) -> Json:
    """A copy with its variables filled in. One that is not set stays as written, and is added to `unset`."""
    if isinstance(value, dict):
        return {key: expanded(item, origin.at(key), unset) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [expanded(item, origin.at(index), unset) for index, item in enumerate(value)]
    if not isinstance(value, str) or "${" not in value:
        return value
    unset += _problems(value, origin)
    return _VARIABLE.sub(lambda found: found[0] if (text := _value(found)) is None else text, value)


def _value(found: re.Match[str]) -> str | None:
    escape, name, default = found.groups()
    if escape:
        return "$"
    return os.environ.get(name) if default is None else os.environ.get(name) or default


def _problems(text: str, origin: Origin) -> Iterator[Problem]:
    for name in unset_variables(text):
        remedy = f"Set it, or give a default as in ${{{name}:-value}}."
        yield origin.problem(f"The environment variable {name} is not set.", remedy)
