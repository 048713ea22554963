"""Whether an answer holds no data."""

from agent_reach.model.json import Json
from agent_reach.results.parsing import parsed
from agent_reach.results.paths import folded

_BESIDE_THE_DATA = frozenset(
    {"msg", "message", "errmsg", "requestid", "traceid", "timestamp", "took", "object", "kind"}
    | {"page", "pageno", "pagenum", "pagenumber", "pageindex", "pagesize", "perpage", "pages", "totalpages"}
    | {"limit", "offset", "size", "current", "currentpage"}
)
_FALSE_WHEN_EMPTY = frozenset(
    {"total", "count", "totalcount", "totalresults", "totalelements", "totalitems", "incompleteresults"}
    | {"hasmore", "hasnext", "next", "previous", "cursor", "nextcursor", "nextpagetoken"}
    | {"error", "errors", "warnings"}
)
_VERDICTS = frozenset({"code", "errcode", "errno", "ret", "status", "statuscode", "ok", "success"})
_FINE = frozenset({"0", "200", "ok", "success", "true"})
_PAYLOADS = frozenset({"data", "result", "results", "items", "list", "records", "rows"})
_PAGING = frozenset({"meta", "pagination", "paging", "pageinfo"})
_DEEPEST = 3
_LONGEST_TEXT = 500


def is_empty(data: Json) -> bool:
    """Zero and false are answers. So is a record that merely has an empty list among its fields."""
    if isinstance(data, str):
        if len(data) > _LONGEST_TEXT:
            return False
        data = parsed(data.strip())
    if isinstance(data, dict):
        return not data or bool(_empty_payloads(data, _DEEPEST))
    return data is None or (not data and isinstance(data, str | list))


def _empty_payloads(envelope: dict[str, Json], depth: int) -> int | None:
    """How many empty places for data it has; None as soon as it says anything else."""
    found = 0
    for key, value in envelope.items():
        name = folded(key)
        if name in _BESIDE_THE_DATA and not isinstance(value, dict | list):
            continue
        if name in _FALSE_WHEN_EMPTY and not value:
            continue
        if name in _VERDICTS and isinstance(value, str | int) and str(value).lower() in _FINE:
            continue
        if value == [] or (name in _PAYLOADS and value in (None, "", {})):
            found += 1
        elif depth and isinstance(value, dict) and (name in _PAYLOADS or name in _PAGING):
            inner = _empty_payloads(value, depth - 1)
            if inner is None or (not inner and name in _PAYLOADS):
                return None
            found += inner
        else:
            return None
    return found
