"""The `credentials` section. A capability or a source names one with `auth`."""

from typing import Self, TypeAlias

from pydantic import Field, model_validator

from agent_reach.model.frozen import Frozen, Many


class SecretFile(Frozen):
    file: str
    """Holds the value alone. It is read again whenever it changes."""


Secret: TypeAlias = str | SecretFile


class Basic(Frozen):
    username: Secret = Field(repr=False)
    password: Secret = Field("", repr=False)


class OAuth2(Frozen):
    """The refresh-token grant where `refresh_token` is given, else client credentials."""

    token_url: str
    client_id: Secret | None = None
    client_secret: Secret | None = Field(None, repr=False)
    refresh_token: Secret | None = Field(None, repr=False)
    """The first one. Those that replace it are kept, encrypted, in the state."""
    scope: Many[str] = ()
    extra: dict[str, str] = Field(default_factory=dict)
    """Further fields of the token request, such as `audience`."""

    @model_validator(mode="after")
    def _has_a_grant(self) -> Self:
        if self.refresh_token is None and (self.client_id is None or self.client_secret is None):
            raise ValueError("`oauth2` needs `client_id` and `client_secret`, or a `refresh_token`")
        return self


class Credential(Frozen):
    """`header`, `query`, `cookie` and `signed` combine with each other and with one of the other kinds."""

    bearer: Secret | None = Field(None, repr=False)
    basic: Basic | None = None
    oauth2: OAuth2 | None = None
    per_user: bool = False
    """Each caller's own token, from the function that the host program gives to `reach.user_token`."""

    header: dict[str, Secret] = Field(default_factory=dict, repr=False)
    """Each header's name and value, such as `{X-Api-Key: "${KEY}"}`."""
    query: dict[str, Secret] = Field(default_factory=dict, repr=False)
    cookie: dict[str, Secret] = Field(default_factory=dict, repr=False)
    signed: bool = False
    """Nothing is sent until the host program gives a function to `reach.signer`."""

    token_header: str | None = None
    """Sends an OAuth2 or per-user token in this header, instead of as a bearer token."""
    token_query: str | None = None
    """Sends it in this query parameter instead."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [kind for kind in ("bearer", "basic", "oauth2", "per_user") if getattr(self, kind)]
        if len(kinds) > 1:
            raise ValueError(f"`{kinds[0]}` and `{kinds[1]}` exclude each other; keep one")
        if not self.model_fields_set - {"token_header", "token_query"}:
            raise ValueError("a credential needs bearer, header, query, cookie, basic, oauth2 or per_user")
        return self
