"""The credential that an API description calls for, written with variables in place of values."""

from collections import Counter

from yarl import URL

from agent_reach.model.json import JsonObject
from agent_reach.onboarding.names import variable_name
from agent_reach.sources.openapi.importer import Imported
from agent_reach.sources.openapi.security import Scheme
from agent_reach.sources.openapi.servers import is_address


def commonest_way(imported: Imported) -> tuple[Scheme, ...]:
    """The schemes that open the most operations, but never one whose text would read the environment."""
    counts = Counter(way for access in imported.access for way in dict.fromkeys(access.ways))
    ways = (way for way, _ in counts.most_common())
    return next((way for way in ways if not any("${" in s.name + s.token_url for s in way)), ())


def credential_for(source: str, way: tuple[Scheme, ...], address: str | None) -> JsonObject:
    def variable(*words: str) -> str:
        return f"${{{variable_name(source, *words)}}}"

    credential: JsonObject = {}
    for scheme in way:
        if scheme.kind in ("header", "query", "cookie"):
            value = variable(scheme.name.lower().removeprefix("x-"))
            credential.setdefault(scheme.kind, {})[scheme.name] = value
    # These all fill the Authorization header.
    scheme_in_header = next((scheme for scheme in way if not scheme.name), None)
    if scheme_in_header is None or "authorization" in map(str.lower, credential.get("header", ())):
        return credential
    if scheme_in_header.kind == "basic":
        return credential | {"basic": {"username": variable("username"), "password": variable("password")}}
    if token_url := _absolute(scheme_in_header.token_url, address):
        client = {"client_id": variable("client_id"), "client_secret": variable("client_secret")}
        return credential | {"oauth2": {"token_url": token_url} | client}
    return credential | {"bearer": variable("token")}


def _absolute(token_url: str, address: str | None) -> str | None:
    try:
        url = str(URL(f"{address or ''}/").join(URL(token_url)))
    except ValueError:
        return None
    return url if token_url and is_address(url) else None
