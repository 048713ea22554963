"""The hosts and ports that may be reached."""

from collections.abc import Iterator

from yarl import URL

from agent_reach.config.root import Config
from agent_reach.model.errors import ConfigError, Problem

_SCHEMES = ("http", "https")


class Egress:
    """Starts with the configured upstreams and `egress`. Only what an operator wrote may be added."""

    def __init__(self, config: Config) -> None:
        self._pairs = {pair for entry in config.egress for pair in _listed(entry)}
        for address in _upstreams(config):
            if address is not None:
                self.allow(address)

    def allow(self, url: str) -> None:
        """Add the host and port of an address. Anything else, such as a file's path, adds nothing."""
        if pair := _pair(url):
            self._pairs.add(pair)

    def permits(self, url: str | URL) -> bool:
        return _pair(url) in self._pairs

    def pairs(self) -> frozenset[tuple[str, int]]:
        """Hosts are in lower case and ASCII, and an IPv6 address has no brackets."""
        return frozenset(self._pairs)


def _pair(address: str | URL) -> tuple[str, int] | None:
    try:
        url = URL(address) if isinstance(address, str) else address
        if url.scheme in _SCHEMES and (host := url.raw_host) and (port := url.port):
            return host.lower(), port
    except ValueError:
        pass
    return None


def _listed(entry: str) -> list[tuple[str, int]]:
    """A host without a port stands for ports 80 and 443."""
    addresses = [entry] if "://" in entry else [f"{scheme}://{entry}" for scheme in _SCHEMES]
    pairs = [pair for address in addresses if (pair := _pair(address))]
    if not pairs or "*" in entry:
        remedy = "Write one host and port, such as `api.example.com:443`."
        raise ConfigError([Problem(f"`egress` cannot use `{entry}`.", remedy)])
    return pairs


def _upstreams(config: Config) -> Iterator[str | None]:
    for source in config.sources.values():
        yield from (source.openapi, source.base_url, source.health_endpoint)
        yield source.mcp.url if source.mcp else None
    for credential in config.credentials.values():
        yield credential.oauth2.token_url if credential.oauth2 else None
