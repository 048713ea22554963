"""Sends one HTTP request to an MCP server, and says what its status means for the call."""

import aiohttp
from yarl import URL

from agent_reach.call import Scope
from agent_reach.credentials.grant import Grant
from agent_reach.credentials.keyring import NO_LONGER_AUTHORISED
from agent_reach.executors.http.messages import Request, Response, same_origin
from agent_reach.executors.http.transport import Transport
from agent_reach.model.errors import Denied, Fault, FaultKind
from agent_reach.sources.base import SourceServices
from agent_reach.sources.mcp.exchange import Exchange

_MOST_REDIRECTS = 5
_NOT_RUN_HERE = (307, 308)
_FOR_ANY_HOST = ("accept", "content-type", "last-event-id", "user-agent", "mcp-")
_NO_GRANT = Grant()


class Sender:
    def __init__(self, services: SourceServices, auth: str | None, scope: Scope | None) -> None:
        self._services = services
        self._auth = auth
        self._caller = scope.caller if scope else None
        self._language = scope.language if scope else "en"
        self._transport = Transport(for_writes=True)

    async def send(self, request: Request, exchange: Exchange) -> aiohttp.ClientResponse:
        """A response with a 2xx status, or a 4xx whose body may say more. Raises `Fault` or `Denied`."""
        # The SDK resumes a broken answer with a GET, whose fate says nothing of the request itself.
        resuming = exchange.accepted
        try:
            response = await self._authorised(request, exchange)
            self._judge(response)
        except (Fault, Denied) as failure:
            if resuming:
                raise Fault(FaultKind.UNREACHABLE, f"the answer broke off: {failure}") from None
            raise
        if not resuming:
            exchange.status = response.status
            exchange.accepted = response.ok
        return response

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _authorised(self, request: Request, exchange: Exchange) -> aiohttp.ClientResponse:
        grant = await self._grant(None)
        response = await self._follow(request, grant)
        if response.status == 401 and (rejected := grant.token) is not None:
            response.release()
            grant = await self._grant(rejected)
            if grant.token != rejected:
                response = await self._follow(request, grant)
        exchange.secrets = grant.passing
        return response

    async def _grant(self, rejected: str | None) -> Grant:
        if self._auth is None:
            return _NO_GRANT
        keyring = self._services.keyring
        return await keyring.grant(self._auth, self._caller, language=self._language, rejected=rejected)

    async def _follow(self, request: Request, grant: Grant) -> aiohttp.ClientResponse:
        for _ in range(_MOST_REDIRECTS + 1):
            sending = request if grant is _NO_GRANT else await grant.authorise(request)
            url = URL(sending.url, encoded=True).with_user(None)
            if not self._services.egress.permits(url):
                detail = (
                    f"{url.host}:{url.port} is not an allowed upstream; list it under `egress` to allow it"
                )
                raise Fault(FaultKind.MISCONFIGURED, detail, sent=False)
            response = await self._transport.open(sending, url, None)
            if response.status not in _NOT_RUN_HERE or (target := _head(response).address()) is None:
                return response
            response.release()
            request = Request(request.method, target, request.headers, request.body)
            if not same_origin(url, target):
                grant = _NO_GRANT
                request.headers = {
                    k: v for k, v in request.headers.items() if k.lower().startswith(_FOR_ANY_HOST)
                }
        raise Fault(FaultKind.SERVER, "too many redirects", sent=False)

    def _judge(self, response: aiohttp.ClientResponse) -> None:
        status = response.status
        if status < 300 or (400 <= status < 500 and status not in (401, 408, 429)):
            return
        response.release()
        detail = f"HTTP {status} from {response.url.host}:{response.url.port}"
        retry_after_s = _head(response).retry_after_s(self._services.clock.now())
        if status == 401 and self._caller:
            raise Denied(NO_LONGER_AUTHORISED(self._language, name=self._auth))
        if status == 401:
            raise Fault(FaultKind.CREDENTIAL, f"{detail}; check the source's `auth` or `headers`", sent=False)
        if status == 429:
            raise Fault(FaultKind.THROTTLED, detail, sent=False, retry_after_s=retry_after_s)
        raise Fault(FaultKind.SERVER, detail, retry_after_s=retry_after_s)


def _head(response: aiohttp.ClientResponse) -> Response:
    return Response(response.status, response.headers, b"", response.url)
