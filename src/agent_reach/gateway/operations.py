"""The paths for load balancers, monitoring and sign-in."""

from fastapi import APIRouter, Request

from agent_reach.gateway.door import RESOURCE_METADATA, public_url
from agent_reach.gateway.errors import Rejected
from agent_reach.gateway.wire import Exact

router = APIRouter(tags=["Operations"])
_NO_KEY: dict[str, list[object]] = {"security": []}


@router.get("/healthz", openapi_extra=_NO_KEY)
async def alive() -> Exact:
    """200 for as long as the process answers."""
    return Exact({"status": "ok"})


@router.get(RESOURCE_METADATA, include_in_schema=False)
@router.get(f"{RESOURCE_METADATA}/mcp", openapi_extra=_NO_KEY)
async def resource_metadata(request: Request) -> Exact:
    """Where an MCP client gets a token (RFC 9728)."""
    config = request.app.reach.config.gateway
    if not config.jwt:
        raise Rejected(404, "not_found", "This gateway takes API keys only.")
    path = request.url.path.removeprefix(RESOURCE_METADATA)
    return Exact(
        {
            "resource": public_url(request, config.public_url) + path,
            "resource_name": "Agent-Reach",
            "authorization_servers": [each.issuer for each in config.jwt],
            "bearer_methods_supported": ["header"],
        }
    )
