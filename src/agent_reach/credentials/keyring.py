"""Every credential by name, and the sending of a request with one."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar

from agent_reach.clock import Clock
from agent_reach.config.credentials import Credential, Secret
from agent_reach.config.root import Config
from agent_reach.credentials.grant import Grant, Signer
from agent_reach.credentials.oauth2 import TokenSource
from agent_reach.credentials.reader import SecretReader, basic_token, unusable
from agent_reach.executors.http.messages import Request, Response, fits_header
from agent_reach.executors.http.pool import Authorise, HttpPool
from agent_reach.model.caller import Caller
from agent_reach.model.errors import Denied, Fault, FaultKind, ReachError
from agent_reach.model.phrases import Language, Phrase
from agent_reach.model.secrets import Secrets

if TYPE_CHECKING:
    from agent_reach.stores.values import Values

UserToken: TypeAlias = Callable[[Caller], Awaitable[str | None] | str | None]
"""Gives a caller's own token, or None where they have not authorised."""

NOT_AUTHORISED = Phrase(
    "This needs the user's own account with `{name}`, which is not connected. "
    "Ask the user to authorise it, then try again.",
    "此操作需要用户本人在 `{name}` 的账号，但尚未连接。请用户先完成授权，再重试。",
)
_NO_LONGER_AUTHORISED = Phrase(
    "`{name}` did not accept the user's sign-in, which has probably expired. "
    "Ask the user to authorise it again.",
    "`{name}` 未接受该用户的登录凭证，可能已过期。请用户重新授权。",
)

_NO_SECRETS = Secrets()


class _HasStatus(Protocol):
    @property
    def status(self) -> int: ...


Answer = TypeVar("Answer", bound=_HasStatus)


class Keyring:
    def __init__(
        self, config: Config, secrets: Secrets, values: "Values", clock: Clock, pool: HttpPool
    ) -> None:
        self._credentials = config.credentials
        self._pool = pool
        self._read = SecretReader(config)
        self._user_tokens: dict[str, UserToken] = {}
        self._signers: dict[str, Signer] = {}
        self._unchanging: dict[str, Grant] = {}
        self._oauth2 = {
            name: TokenSource(name, credential.oauth2, partial(self._read, name), pool, values)
            for name, credential in config.credentials.items()
            if credential.oauth2
        }
        for name, credential in config.credentials.items():
            secrets.add(*self._secret_forms(name, credential))

    def __contains__(self, name: str) -> bool:
        return name in self._credentials or name in self._user_tokens or name in self._signers

    def supply(self, name: str, function: UserToken) -> None:
        """Take each caller's token for `name` from the host program. It is asked on every call."""
        credential = self._credentials.get(name)
        if credential and (credential.bearer or credential.basic or credential.oauth2):
            raise ReachError(f"Credential `{name}` is shared by all users. Make it `{{per_user: true}}`.")
        self._user_tokens[name] = function
        self._unchanging.pop(name, None)

    def sign(self, name: str, function: Signer) -> None:
        self._signers[name] = function
        self._unchanging.pop(name, None)

    def per_user(self, name: str) -> bool:
        return name in self._user_tokens or (name in self._credentials and self._credentials[name].per_user)

    async def grant(
        self,
        name: str,
        caller: Caller | None = None,
        *,
        language: Language = "en",
        rejected: str | None = None,
    ) -> Grant:
        """Raises `Denied` or `Fault`. Give `rejected` the token of a grant that met a 401, to renew it."""
        if (grant := self._unchanging.get(name)) is not None:
            return grant
        if name not in self:
            raise unusable(f"no credential is named `{name}`; add it under `credentials`")
        credential = self._credentials.get(name) or Credential.model_construct()
        if credential.signed and name not in self._signers:
            raise unusable(f"credential `{name}` is `signed`; give its function to `reach.signer`")
        token = None
        if name in self._oauth2:
            token = await self._oauth2[name].token(rejected)
        elif self.per_user(name):
            token = await self._user_token(name, caller, language)
        from_files = not all(isinstance(secret, str) for secret in _secrets_of(credential))
        passing = [*(self._secret_forms(name, credential) if from_files else ()), *([token] if token else ())]
        grant = self._assemble(name, credential, token, Secrets(*passing))
        if token is None and not from_files:
            self._unchanging[name] = grant
        return grant

    async def send(
        self,
        name: str | None,
        caller: Caller | None,
        request: Request,
        *,
        is_write: bool,
        language: Language = "en",
        connect_s: float | None = None,
    ) -> tuple[Response, Secrets]:
        """The response, and the secrets to scrub from it."""

        def attempt(authorise: Authorise | None) -> Awaitable[Response]:
            return self._pool.send(request, is_write=is_write, authorise=authorise, connect_s=connect_s)

        return await self.authorised(name, caller, attempt, language=language)

    async def authorised(
        self,
        name: str | None,
        caller: Caller | None,
        attempt: Callable[[Authorise | None], Awaitable[Answer]],
        *,
        language: Language,
    ) -> tuple[Answer, Secrets]:
        """Make `attempt` with the credential. After a 401, a renewed token gets one more try."""
        if name is None:
            return await attempt(None), _NO_SECRETS
        grant = await self.grant(name, caller, language=language)
        answer = await attempt(grant.authorise)
        if answer.status == 401 and (rejected := grant.token) is not None:
            grant = await self.grant(name, caller, language=language, rejected=rejected)
            if grant.token != rejected:
                answer = await attempt(grant.authorise)
            if answer.status == 401 and self.per_user(name):
                raise Denied(_NO_LONGER_AUTHORISED(language, name=name))
        return answer, grant.passing

    async def aclose(self) -> None:
        """Let a refresh that is under way store its token. Call it before the pool and the state close."""
        for source in self._oauth2.values():
            await source.aclose()

    async def _user_token(self, name: str, caller: Caller | None, language: Language) -> str:
        function = self._user_tokens.get(name)
        if function is None:
            raise unusable(f"credential `{name}` is `per_user`; give its function to `reach.user_token`")
        if caller is None:
            raise unusable(f"credential `{name}` is `per_user`, and this request is not a user's")
        try:
            found = (
                function(caller)
                if iscoroutinefunction(function)
                else await asyncio.to_thread(function, caller)
            )
            token = await found if isawaitable(found) else found
        except Denied:
            raise
        except Exception as error:
            detail = f"the token function of `{name}` raised {type(error).__name__}"
            raise Fault(FaultKind.CREDENTIAL, detail, sent=False) from error
        if not (isinstance(token, str) and token.strip() and fits_header(token.strip())):
            raise Denied(NOT_AUTHORISED(language, name=name))
        return token.strip()

    def _assemble(self, name: str, credential: Credential, token: str | None, passing: Secrets) -> Grant:
        headers, query, cookies = (
            {key: self._read(name, secret) for key, secret in part.items()}
            for part in (credential.header, credential.query, credential.cookie)
        )
        if credential.bearer is not None:
            headers["Authorization"] = f"Bearer {self._read(name, credential.bearer).removeprefix('Bearer ')}"
        elif credential.basic:
            headers["Authorization"] = f"Basic {self._basic(name, credential)}"
        elif token and credential.token_query:
            query[credential.token_query] = token
        elif token and credential.token_header:
            headers[credential.token_header] = token
        elif token:
            headers["Authorization"] = f"Bearer {token}"
        return Grant(headers, query, cookies, self._signers.get(name), token, passing)

    def _basic(self, name: str, credential: Credential) -> str:
        assert credential.basic
        password = self._read(name, credential.basic.password, may_be_empty=True)
        return basic_token(self._read(name, credential.basic.username), password)

    def _secret_forms(self, name: str, credential: Credential) -> Iterator[str]:
        """Those that can be read now. One that cannot is reported by the call that needs it."""
        for secret in _secrets_of(credential):
            with suppress(Fault):
                value = self._read(name, secret)
                yield from (value, value.rpartition(" ")[2])  # The second is `abc` of `Token abc`.
        if credential.basic:
            with suppress(Fault):
                yield self._basic(name, credential)


def _secrets_of(credential: Credential) -> list[Secret]:
    found = [credential.bearer, *credential.header.values(), *credential.query.values()]
    found += credential.cookie.values()
    if basic := credential.basic:
        # With no password, the user name is the key.
        found.append(basic.password or basic.username)
    if oauth2 := credential.oauth2:
        found += (oauth2.client_secret, oauth2.refresh_token)
    return [secret for secret in found if secret is not None]
