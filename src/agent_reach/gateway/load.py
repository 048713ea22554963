"""Turning work away instead of letting it pile up."""

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from agent_reach.clock import Clock
from agent_reach.config.gateway import GatewayConfig
from agent_reach.gateway.errors import Rejected, unavailable

_BODIES_HELD = 32
"""Memory is bounded at this many bodies of the largest size."""
_SMALL = 65_536
"""Bodies up to this size are bounded by their number, so large ones never crowd them out."""
_CLOSE = {"connection": "close"}


class Slots:
    """So many at once, and so many for one user, who therefore cannot crowd out the rest."""

    def __init__(self, total: int, each: int) -> None:
        self._total = total
        self._each = each
        self._by_user: dict[object, int] = {}
        self.taken = 0

    def take(self, user: object) -> None:
        own = self._by_user.get(user, 0)
        if own >= self._each:
            message = f"This user has {own} requests in flight. Wait for some to finish."
            raise Rejected(429, "too_many_requests", message, {"retry-after": "1"})
        if self.taken >= self._total:
            raise unavailable("The gateway is at its limit of requests in flight, and nothing was done.")
        self._by_user[user] = own + 1
        self.taken += 1

    def free(self, user: object) -> None:
        self.taken -= 1
        if left := self._by_user.pop(user) - 1:
            self._by_user[user] = left


class Bodies:
    def __init__(self, config: GatewayConfig, clock: Clock) -> None:
        self._largest = config.body_bytes
        self._timeout_s = config.body_timeout_ms / 1000
        self._clock = clock
        self._held = 0

    async def read(self, receive: Receive, declared: bytes | None) -> bytes:
        """Hand the body to `free` once its request is answered."""
        if declared and int(declared) > self._largest:
            raise self._too_large()
        chunks: list[bytes] = []
        try:
            with self._clock.timeout(self._timeout_s):
                await self._collect(receive, chunks)
        except BaseException as error:
            self._held -= sum(map(len, chunks))
            if isinstance(error, TimeoutError):
                raise Rejected(408, "timeout", "The request's body did not arrive in time.", _CLOSE) from None
            raise
        return b"".join(chunks)

    def free(self, body: bytes) -> None:
        self._held -= len(body)

    async def _collect(self, receive: Receive, chunks: list[bytes]) -> None:
        size = 0
        while (message := await receive())["type"] == "http.request":
            chunks.append(chunk := message.get("body", b""))
            size += len(chunk)
            self._held += len(chunk)
            if size > self._largest:
                raise self._too_large()
            if size > _SMALL and self._held > self._largest * _BODIES_HELD:
                raise unavailable("The gateway holds too many large requests, and nothing was done.")
            if not message.get("more_body"):
                return
        raise ClientDisconnect

    def _too_large(self) -> Rejected:
        return Rejected(413, "too_large", f"The body is over `gateway.body_bytes`, {self._largest:,} bytes.")
