"""Long results, kept so that a model can read the rest with `read_result`."""

import asyncio
from collections.abc import Callable
from secrets import token_hex

from agent_reach.call import Call, current_call
from agent_reach.config.root import Config
from agent_reach.model.caller import Caller
from agent_reach.model.capability import READ_RESULT, Capability
from agent_reach.model.errors import Refusal
from agent_reach.model.json import Json, JsonObject, digest, dumps
from agent_reach.model.phrases import Phrase
from agent_reach.results.abridging import abridge
from agent_reach.results.hiding import Hider
from agent_reach.results.parsing import loads_in_steps
from agent_reach.results.queries import AS_TEXT, BadQuery, search
from agent_reach.stores.values import Values

READ_RESULT_TOOL = Capability(
    name=READ_RESULT,
    description="Read more of a shortened result.",
    access_level="read",
    parameters={
        "type": "object",
        "properties": {
            "handle": {"type": "string"},
            "query": {"type": "string", "description": "JMESPath"},
            "offset": {"type": "integer", "minimum": 0},
        },
        "required": ["handle"],
    },
)

_UNKNOWN = Phrase(
    "No result has this handle. It may be mistyped or have expired. Check it, or look the data up again.",
    "找不到这个 handle 对应的结果，可能是写错或已过期。请核对 handle，或重新查询数据。",
)
_BAD_QUERY = Phrase(
    "The query cannot be run: {reason}. Write JMESPath, such as items[?status=='open'].id; "
    "names that are not plain ASCII go in double quotes.",
    "无法执行该 query：{reason}。请使用 JMESPath，例如 items[?status=='open'].id；中文字段名需加双引号。",
)
_NO_MATCH = Phrase(
    "The query matched nothing. Queries start at the value under `result`; keys(@) lists its fields.",
    "该 query 没有匹配到内容。query 从 result 的值开始写起；keys(@) 可列出其字段。",
)
_KIND = "result"
_LONGEST_QUERY = 2000
_LEAST_ROOM = 60
"""Under a budget too small for anything, a page still moves on."""
_OFF_LOOP_CHARS = 20_000


class Handles:
    def __init__(self, config: Config, values: Values, hider_of: Callable[[Caller], Hider]) -> None:
        self._hider_of = hider_of
        self._config = config
        self._values = values

    async def keep(self, call: Call, json: str, max_chars: int) -> str:
        """Store JSON text whose hidden fields are already gone. Raises `StateUnavailable`."""
        # The letter keeps a handle from reading as a number.
        handle = f"r{token_hex(6)}"
        # As text, its size is known and the database's thread shares nothing with the caller.
        stored = {"json": json, "max_chars": max_chars, "role": call.caller.role}
        ttl_s = self._config.defaults.handle_ttl_ms / 1000
        await self._values.put(_KIND, _key(call.caller, handle), stored, ttl_s=ttl_s)
        return handle

    async def read(self, handle: str, query: str = "", offset: int = 0) -> JsonObject:
        """The handler of `read_result`: one page of what `query` finds, from `offset` on."""
        call = current_call.get()
        assert call is not None
        stored = await self._values.get(_KIND, _key(call.caller, handle.strip()))
        if stored is None:
            raise Refusal(_UNKNOWN(call.language))
        if not query and len(stored["json"]) < _OFF_LOOP_CHARS:
            return self._page(call, stored, "", int(offset))
        return await asyncio.to_thread(self._page, call, stored, query.strip(), int(offset))

    def _page(self, call: Call, stored: JsonObject, query: str, offset: int) -> JsonObject:
        data = loads_in_steps(stored["json"])
        if stored["role"] != call.caller.role:
            # Before the query, which could rename a field that this role may not see.
            data = self._hider_of(call.caller).value(data)
        found = _search(call, query, data, len(stored["json"])) if query else data
        if found is None:
            return {"result": None, "notes": [_NO_MATCH(call.language)]}
        said = [*call.repairs, *call.warnings]
        notes = {"notes": said} if said and len(dumps(said)) <= stored["max_chars"] // 4 else {}
        room = stored["max_chars"] - len(dumps({"result": 0, "left_out": []} | notes))
        page = abridge(found, room, query=query, offset=offset)
        if page is None:
            # Keys or nesting too long to name within the budget can still be read as text.
            start = offset if query == AS_TEXT else 0
            text = data if isinstance(data, str) else dumps(data)
            page = abridge(text, max(room, _LEAST_ROOM + len(AS_TEXT)), query=AS_TEXT, offset=start)
            assert page is not None
        return {"result": page.value} | ({"left_out": page.left_out} if page.left_out else {}) | notes


def _key(caller: Caller, handle: str) -> str:
    """The owner is part of the key, so another's handle cannot be told from an unknown one."""
    return digest([caller.tenant, caller.user, handle])


def _search(call: Call, query: str, data: Json, data_chars: int) -> Json:
    try:
        if len(query) > _LONGEST_QUERY:
            raise BadQuery(f"it is longer than {_LONGEST_QUERY} characters")
        found = search(query, data, data_chars=data_chars)
        if found is None and query.startswith("result"):
            # Models often start from the wrapper that they were shown.
            found = search(query, {"result": data}, data_chars=data_chars)
    except BadQuery as error:
        raise Refusal(_BAD_QUERY(call.language, reason=error)) from None
    return found
