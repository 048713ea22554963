"""Where a request may go, first and after a redirect. Every sender keeps these rules."""

from yarl import URL

from agent_reach.egress import Egress
from agent_reach.executors.http.messages import Request
from agent_reach.model.errors import Fault, FaultKind

MOST_REDIRECTS = 5
NOT_RUN_HERE = frozenset({307, 308})
SEE_OTHER = 303

_FOR_ANY_HOST = ("accept", "content-type", "user-agent", "last-event-id", "mcp-")


def permitted(egress: Egress, address: str) -> URL:
    """Raises `Fault`."""
    try:
        url = URL(address, encoded=True)
    except ValueError:
        url = URL()
    if not egress.permits(url):
        detail = f"{upstream(address)} is not an allowed upstream; list it under `egress` to allow it"
        raise Fault(FaultKind.MISCONFIGURED, detail, sent=False)
    return url


def redirected(request: Request, status: int, target: str, *, at_home: bool) -> Request:
    """Away from its origin, a request keeps only the headers that cannot hold a credential."""
    headers = {k: v for k, v in request.headers.items() if at_home or k.lower().startswith(_FOR_ANY_HOST)}
    if status != SEE_OTHER or request.method == "HEAD":
        return Request(request.method, target, headers, request.body)
    return Request("GET", target, {k: v for k, v in headers.items() if k.lower() != "content-type"})


def upstream(address: str) -> str:
    """Without the path and query, which can hold a credential."""
    try:
        url = URL(address)
        return f"{url.host}:{url.port}" if url.host else "an address without a host"
    except ValueError:
        return "an address that is not a URL"
