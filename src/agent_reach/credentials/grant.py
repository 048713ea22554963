"""One credential as it goes on the wire for one caller."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from inspect import isawaitable
from typing import TypeAlias
from urllib.parse import unquote_plus, urlencode

from agent_reach.executors.http.messages import Request, overlaid
from agent_reach.model.errors import Fault, FaultKind
from agent_reach.model.secrets import Secrets

Signer: TypeAlias = Callable[[Request], Awaitable[None] | None]
"""Changes the finished request in place, usually by adding headers."""


@dataclass(frozen=True, slots=True, repr=False)
class Grant:
    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)
    cookies: dict[str, str] = field(default_factory=dict)
    signer: Signer | None = None
    token: str | None = None
    """An OAuth2 or per-user token, which may be renewed."""
    passing: Secrets = field(default_factory=Secrets)
    """Values that come and go, which the process-wide `Secrets` lacks. Scrub the answer with it."""

    async def authorise(self, request: Request) -> Request:
        """A copy that carries the credential, in place of anything of the same name."""
        headers = overlaid(request.headers, self.headers)
        if self.cookies:
            others = _without(headers.get("Cookie", ""), "; ", self.cookies)
            headers["Cookie"] = "; ".join(
                others + [f"{name}={value}" for name, value in self.cookies.items()]
            )
        url = request.url
        if self.query:
            start, _, query = url.partition("?")
            url = f"{start}?{'&'.join([*_without(query, '&', self.query), urlencode(self.query)])}"
        request = Request(request.method, url, headers, request.body)
        if self.signer is not None:
            try:
                if isawaitable(signing := self.signer(request)):
                    await signing
            except Exception as error:
                detail = f"the signer raised {type(error).__name__}"
                raise Fault(FaultKind.CREDENTIAL, detail, sent=False) from error
        return request


def _without(pairs: str, separator: str, names: dict[str, str]) -> list[str]:
    return [p for p in pairs.split(separator) if p and unquote_plus(p.partition("=")[0]) not in names]
