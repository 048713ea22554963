"""JMESPath queries that a model writes."""

from math import prod
from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError

from agent_reach.model.json import Json, dumps

AS_TEXT = "to_string(@)"

_CHAINS = ("pipe", "subexpression", "index_expression", "projection", "value_projection")
_COPIES = ("multi_select_list", "multi_select_dict", "function_expression")
_MOST_COPIES = 256
_MOST_CHARS = 256_000_000


class BadQuery(Exception):
    """The message may be shown: it quotes the query and never the data."""


class _Functions(functions.Functions):
    @functions.signature({"types": []})
    def _func_to_string(self, value: Json) -> str:
        """The library's own escapes Chinese, at five times the tokens."""
        return value if isinstance(value, str) else dumps(value)


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def search(query: str, data: Json, *, data_chars: int) -> Json:
    try:
        expression = jmespath.compile(query)
        copies = _copies(expression.parsed)
        if copies > _MOST_COPIES or copies * data_chars > _MOST_CHARS:
            raise BadQuery("it makes too many copies of the data")
        return expression.search(data, _OPTIONS)
    except jmespath.exceptions.JMESPathTypeError as error:
        raise BadQuery(f"{error.function_name}() wants {' or '.join(error.expected_types)}") from None
    except JMESPathError as error:
        raise BadQuery(str(error).partition("\n")[0].rstrip(":")) from None
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise BadQuery("it does not suit the types in the data") from None


def _copies(node: Any) -> int:
    """At most how many times larger than its input the answer is: `[@,@]|[@,@]|…` doubles at each step."""
    if not isinstance(node, dict):
        return 1
    sizes = [_copies(child) for child in node["children"]] or [1]
    if node["type"] == "function_expression" and node["value"] in ("to_string", "map", "join"):
        return 2 * prod(sizes)
    if node["type"] in _COPIES:
        return sum(sizes)
    if node["type"] == "filter_projection":
        return sizes[0] * max(sizes[1:])
    return prod(sizes) if node["type"] in _CHAINS else max(sizes)
