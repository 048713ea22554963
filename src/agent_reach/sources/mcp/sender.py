"""Sends one HTTP request to an MCP server, and says what its status means for the call."""

from functools import partial

import aiohttp

from agent_reach.call import Scope
from agent_reach.executors.http.destinations import MOST_REDIRECTS, NOT_RUN_HERE, permitted, redirected
from agent_reach.executors.http.messages import Request, Response, same_origin
from agent_reach.executors.http.pool import Authorise
from agent_reach.executors.http.transport import Transport
from agent_reach.model.errors import Denied, Fault, FaultKind
from agent_reach.sources.base import SourceServices
from agent_reach.sources.mcp.exchange import Exchange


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
            response, exchange.secrets = await self._services.keyring.authorised(
                self._auth, self._caller, partial(self._follow, request), language=self._language
            )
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

    async def _follow(self, request: Request, authorise: Authorise | None) -> aiohttp.ClientResponse:
        for _ in range(MOST_REDIRECTS + 1):
            sending = request if authorise is None else await authorise(request)
            url = permitted(self._services.egress, sending.url).with_user(None)
            response = await self._transport.open(sending, url, None)
            target = _head(response).address() if response.status in NOT_RUN_HERE else None
            if target or response.status == 401:
                response.release()
            if target is None:
                return response
            at_home = same_origin(url, target)
            request = redirected(request, response.status, target, at_home=at_home)
            authorise = authorise if at_home else None
        raise Fault(FaultKind.SERVER, "too many redirects", sent=False)

    def _judge(self, response: aiohttp.ClientResponse) -> None:
        status = response.status
        if status < 300 or (400 <= status < 500 and status not in (401, 408, 429)):
            return
        response.release()
        detail = f"HTTP {status} from {response.url.host}:{response.url.port}"
        retry_after_s = _head(response).retry_after_s(self._services.clock.now())
        if status == 401:
            raise Fault(FaultKind.CREDENTIAL, f"{detail}; check the source's `auth` or `headers`", sent=False)
        if status == 429:
            raise Fault(FaultKind.THROTTLED, detail, sent=False, retry_after_s=retry_after_s)
        raise Fault(FaultKind.SERVER, detail, retry_after_s=retry_after_s)


def _head(response: aiohttp.ClientResponse) -> Response:
    return Response(response.status, response.headers, b"", response.url)
