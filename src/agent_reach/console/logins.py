"""Logins, kept in the state so that every gateway honours them and logging out ends them."""

from cryptography.fernet import Fernet

from agent_reach.stores.keys import digest_of
from agent_reach.stores.values import Values

LOGIN_S = 12 * 3600

_LOGIN, _LINK = "console.login", "console.link"


class Logins:
    """A token is the key that seals its credential, so neither cookie nor state alone gives that away."""

    def __init__(self, values: Values) -> None:
        self._values = values

    async def start(self, credential: str) -> str:
        return await self._seal(_LOGIN, credential)

    async def credential(self, token: str) -> str | None:
        return await self._unseal(_LOGIN, token)

    async def end(self, token: str) -> None:
        await self._values.delete(_LOGIN, digest_of(token))

    async def link(self, credential: str) -> str:
        """A path that logs its visitor in. Only the host program can make one."""
        return f"/console/enter/{await self._seal(_LINK, credential)}"

    async def linked(self, token: str) -> str | None:
        return await self._unseal(_LINK, token)

    async def _seal(self, kind: str, credential: str) -> str:
        key = Fernet.generate_key()
        token = key.decode().rstrip("=")
        sealed = Fernet(key).encrypt(credential.encode()).decode()
        await self._values.put(kind, digest_of(token), sealed, ttl_s=LOGIN_S)
        return token

    async def _unseal(self, kind: str, token: str) -> str | None:
        sealed = await self._values.get(kind, digest_of(token))
        return None if sealed is None else Fernet(f"{token}=").decrypt(sealed).decode()
