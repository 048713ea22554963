"""Rotated OAuth2 tokens in the state, readable only by one who has the configured refresh token."""

from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from agent_reach.clock import Clock
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.json import JsonObject, dumps, loads
from agent_reach.stores.values import Values

_TOKENS = "oauth2"
_LEASE = "oauth2_lease"
_ASK_AGAIN_S = 0.1


class Vault:
    """A new configured token opens a new, empty vault, which is how an operator logs in again."""

    def __init__(self, values: Values, clock: Clock, configured_token: str) -> None:
        self._values = values
        self._clock = clock
        derived = HKDF(SHA256(), 48, salt=None, info=b"agent-reach oauth2").derive(configured_token.encode())
        self._cipher = Fernet(urlsafe_b64encode(derived[:32]))
        self.key = derived[32:].hex()

    async def load(self) -> JsonObject | None:
        sealed = await self._values.get(_TOKENS, self.key)
        return None if sealed is None else loads(self._cipher.decrypt(sealed))

    async def save(self, tokens: JsonObject) -> None:
        await self._values.put(_TOKENS, self.key, self._cipher.encrypt(dumps(tokens).encode()).decode())

    @asynccontextmanager
    async def alone(self, most_s: float) -> AsyncIterator[None]:
        """One process at a time. One that dies in here keeps the others out for `most_s`."""
        while not await self._values.put_new(_LEASE, self.key, True, ttl_s=most_s):
            await self._clock.sleep(_ASK_AGAIN_S)
        try:
            yield
        finally:
            with suppress(StateUnavailable):
                await self._values.delete(_LEASE, self.key)
