"""The one way out over HTTP, where the allowlist, redirect and size rules are kept."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.egress import Egress
from agent_reach.executors.http.destinations import (
    MOST_REDIRECTS,
    NOT_RUN_HERE,
    SEE_OTHER,
    permitted,
    redirected,
    upstream,
)
from agent_reach.executors.http.messages import Request, Response, parse_url, same_origin
from agent_reach.model.errors import Fault, FaultKind

if TYPE_CHECKING:
    from agent_reach.executors.http.transport import Transport

Authorise: TypeAlias = Callable[[Request], Awaitable[Request]]
"""Gives a copy of a request that carries its credentials."""

_REDIRECTS = frozenset({301, 302, 303, 307, 308})


class HttpPool:
    def __init__(self, config: Config, egress: Egress, clock: Clock) -> None:
        self.egress = egress
        self.clock = clock
        self._max_bytes = config.limits.response_bytes
        self._transports: dict[bool, Transport] = {}

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        authorise: Authorise | None = None,
        timeout_s: float = 30.0,
        max_bytes: int | None = None,
    ) -> Response:
        """Any status is an answer. Anything else, a body past the limit too, is a `Fault`."""
        try:
            request = Request(method, str(parse_url(url)), dict(headers or {}), body)
        except ValueError:
            raise Fault(FaultKind.MISCONFIGURED, "the address is not a URL", sent=False) from None
        is_write = method not in ("GET", "HEAD")
        try:
            with self.clock.timeout(timeout_s):
                response = await self.send(
                    request, is_write=is_write, authorise=authorise, max_bytes=max_bytes
                )
        except TimeoutError:
            raise Fault(FaultKind.TIMEOUT, f"no answer from {upstream(url)} in {timeout_s:g} s") from None
        if response.too_large:
            raise Fault(FaultKind.TOO_LARGE, f"the answer from {upstream(url)} passed the size limit")
        return response

    async def send(
        self,
        request: Request,
        *,
        is_write: bool,
        authorise: Authorise | None = None,
        connect_s: float | None = None,
        max_bytes: int | None = None,
    ) -> Response:
        """Send a request and follow its redirects, with no time limit once connected."""
        transport = self._transports.get(is_write) or self._open(is_write)
        for _ in range(MOST_REDIRECTS + 1):
            sending = request if authorise is None else await authorise(request)
            url = permitted(self.egress, sending.url)
            response = await transport.exchange(sending, url, max_bytes or self._max_bytes, connect_s)
            if response.status not in _REDIRECTS or (target := response.address()) is None:
                return response
            at_home = same_origin(url, target)
            request = redirected(request, response.status, target, at_home=at_home)
            authorise = authorise if at_home else None
            if is_write and response.status not in NOT_RUN_HERE:
                return await self._result_of_write(response.status, request, authorise)
            if request.body and not at_home:
                # A body can hold a credential, as a token request's does.
                detail = f"a redirect would take the body to {upstream(target)}; configure that address"
                raise Fault(FaultKind.MISCONFIGURED, detail, sent=False)
        raise Fault(FaultKind.SERVER, f"too many redirects from {upstream(request.url)}", sent=not is_write)

    async def aclose(self) -> None:
        while self._transports:
            await self._transports.popitem()[1].aclose()

    def _open(self, is_write: bool) -> "Transport":
        from agent_reach.executors.http.transport import Transport

        transport = self._transports[is_write] = Transport(for_writes=is_write)
        return transport

    async def _result_of_write(self, status: int, request: Request, authorise: Authorise | None) -> Response:
        """Only a 303 that leads to data shows that a write ran. Others may lead to a login page."""
        detail = f"HTTP {status} sent a write on to {upstream(request.url)}"
        if status == SEE_OTHER:
            try:
                response = await self.send(request, is_write=False, authorise=authorise)
            except Fault as fault:
                raise Fault(fault.kind, f"{detail}: {fault.detail}") from None
            if response.ok and response.media_type != "text/html":
                return response
        raise Fault(FaultKind.SERVER, f"{detail}, which does not show whether it ran")
