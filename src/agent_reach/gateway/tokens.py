"""JWTs, checked against the keys that their issuer publishes."""

import asyncio
import logging
from typing import TYPE_CHECKING

import jwt

from agent_reach.clock import Clock
from agent_reach.config.gateway import Issuer, is_private_channel
from agent_reach.egress import Egress
from agent_reach.executors.http.pool import HttpPool
from agent_reach.gateway.errors import unauthenticated
from agent_reach.gateway.principal import Principal
from agent_reach.model.caller import DEFAULT_TENANT, Caller
from agent_reach.model.errors import Fault, StateUnavailable
from agent_reach.model.json import Json, JsonObject, loads

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime

logger = logging.getLogger(__name__)

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
"""None with a shared secret, for which a published key could be passed off."""
_SKEW_S = 30
_KEEP_S = 300
_RETRY_S = 5
"""However many tokens name an unknown key, the issuer is asked no oftener than this."""
_OF_THE_TOKEN = frozenset({"exp", "iat", "nbf", "jti", "nonce", "at_hash"})


class Tokens:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        # A pool of its own, so that an issuer does not become a host that capabilities may reach.
        self._pool = HttpPool(runtime.config, Egress(runtime.config), runtime.clock)
        self._issuers = {
            each.issuer: _SigningKeys(each, self._pool, runtime.clock) for each in runtime.config.gateway.jwt
        }

    async def verify(self, token: str) -> Principal | None:
        """None unless an accepted issuer signed it for this audience."""
        try:
            header = jwt.get_unverified_header(token)
            stated = jwt.decode(token, options={"verify_signature": False}).get("iss")
            keys = self._issuers.get(stated) if isinstance(stated, str) else None
            if keys is None or header.get("alg") not in _ALGORITHMS:
                return None
            if (published := await keys.find(header.get("kid"))) is None:
                return None
            if published.get("alg", header["alg"]) != header["alg"]:
                return None
            claims = jwt.decode(
                token,
                jwt.PyJWK(published, header["alg"]),
                _ALGORITHMS,
                {"require": ["exp", "aud"]},
                audience=keys.issuer.audience,
                leeway=_SKEW_S,
            )
        except (jwt.PyJWTError, ValueError, RecursionError):
            return None
        return self._principal(keys.issuer, claims)

    async def aclose(self) -> None:
        await self._pool.aclose()

    def _principal(self, issuer: Issuer, claims: JsonObject) -> Principal:
        user = _name(claims, issuer.user_claim)
        names_tenant = "tenant_claim" in issuer.model_fields_set or issuer.tenant_claim in claims
        tenant = issuer.tenant or (_name(claims, issuer.tenant_claim) if names_tenant else DEFAULT_TENANT)
        scopes = claims.get("scope") or claims.get("scp")
        admin = issuer.admin_scope is not None and issuer.admin_scope in _listed(scopes, split=True)
        facts = {name: value for name, value in claims.items() if name not in _OF_THE_TOKEN}
        return Principal(
            Caller(user, tenant, self._role(issuer, tenant, claims), claims=facts),
            admin=admin,
            operator=admin and tenant == self._runtime.config.local.tenant,
            expires_at=float(claims["exp"]) + _SKEW_S,
        )

    def _role(self, issuer: Issuer, tenant: str, claims: JsonObject) -> str | None:
        stated, config = _claim(claims, issuer.role_claim), self._runtime.config
        if isinstance(stated, str) and stated:
            return stated
        defined = [*config.roles, *(config.tenants[tenant].roles if tenant in config.tenants else ())]
        return next((role for role in defined if role in _listed(stated)), issuer.default_role)


class _SigningKeys:
    def __init__(self, issuer: Issuer, pool: HttpPool, clock: Clock) -> None:
        self.issuer = issuer
        self._pool = pool
        self._clock = clock
        self._keys: list[JsonObject] | None = None
        self._asked_at = self._fetched_at = float("-inf")
        self._fetching = asyncio.Lock()

    async def find(self, key_id: object) -> JsonObject | None:
        if self._match(key_id) is None or self._clock.monotonic() - self._fetched_at > _KEEP_S:
            async with self._fetching:
                if self._clock.monotonic() - self._asked_at >= _RETRY_S:
                    await self._refresh()
        if self._keys is None:
            raise StateUnavailable("The issuer's keys could not be fetched.")
        return self._match(key_id)

    def _match(self, key_id: object) -> JsonObject | None:
        found = [key for key in self._keys or () if key_id is None or key.get("kid") == key_id]
        return found[0] if len(found) == 1 else None

    async def _refresh(self) -> None:
        """While the issuer is down, the keys that it last gave stay in use."""
        issuer = self.issuer
        try:
            discovery = f"{issuer.issuer.rstrip('/')}/.well-known/openid-configuration"
            published = await self._get(issuer.jwks_url or (await self._get(discovery))["jwks_uri"])
            self._keys = [key for key in published["keys"] if key.get("use", "sig") == "sig"]
            self._fetched_at = self._clock.monotonic()
        except (Fault, ValueError, LookupError, TypeError, AttributeError) as error:
            logger.warning("Cannot fetch the keys of %s (%r). Check `gateway.jwt`.", issuer.issuer, error)
        self._asked_at = self._clock.monotonic()

    async def _get(self, url: str) -> Json:
        if not is_private_channel(url):
            raise ValueError(f"{url} is not https")
        self._pool.egress.allow(url)
        response = await self._pool.request("GET", url, timeout_s=5, max_bytes=1 << 20)
        if not response.ok:
            raise ValueError(f"HTTP {response.status} from {url}")
        return loads(response.body)


def _claim(claims: JsonObject, path: str) -> Json:
    """Some issuers name their claims with URLs, so the whole name is tried before its parts."""
    if path in claims:
        return claims[path]
    head, _, rest = path.partition(".")
    return _claim(claims[head], rest) if isinstance(claims.get(head), dict) else None


def _name(claims: JsonObject, path: str) -> str:
    value = _claim(claims, path)
    if type(value) not in (str, int) or value == "":
        raise unauthenticated(f"The token has no usable `{path}` claim.")
    return str(value)


def _listed(value: Json, *, split: bool = False) -> list[Json]:
    if split and isinstance(value, str):
        return value.split()
    return value if isinstance(value, list) else []
