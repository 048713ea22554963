"""Host and Origin checks, which keep other sites' pages from using a browser to reach the gateway."""

from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from agent_reach.config.gateway import GatewayConfig
from agent_reach.gateway.errors import Rejected, forbidden


class Origins:
    def __init__(self, config: GatewayConfig) -> None:
        written = ("localhost", config.host, *config.allowed_hosts, config.public_url or "")
        self._hosts = set(map(_hostname, written)) - {""}
        self._origins = {each.encode() for each in (*config.allowed_origins, config.public_url) if each}
        self._answers_to = lru_cache(maxsize=256)(self._is_ours)

    def check(self, host: bytes, origin: bytes | None) -> None:
        if not self._answers_to(host):
            message = "The gateway does not answer to this host name. Add it to `gateway.allowed_hosts`."
            raise Rejected(421, "wrong_host", message)
        if origin is not None and origin not in self._origins and origin.partition(b"://")[2] != host:
            raise forbidden("Pages of this origin may not call. Add it to `gateway.allowed_origins`.")

    def _is_ours(self, host: bytes) -> bool:
        name = _hostname(host.decode("latin-1"))
        # DNS rebinding needs a name, so a bare address is safe.
        with suppress(ValueError):
            ip_address(name)
            return True
        return name in self._hosts


def _hostname(text: str) -> str:
    try:
        return urlsplit(text if "://" in text else f"//{text}").hostname or ""
    except ValueError:
        return ""
