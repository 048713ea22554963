"""Asks each `health_endpoint` how its backend is. No other address is ever probed."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from agent_reach.config.root import Config
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import Fault, FaultKind
from agent_reach.resilience.health import Health

if TYPE_CHECKING:
    from agent_reach.executors.http.pool import HttpPool

_TIMEOUT_S = 3.0


class Probes:
    def __init__(
        self, config: Config, catalogue: Callable[[], Catalogue], health: Health, pool: "HttpPool"
    ) -> None:
        self._config = config
        self._catalogue = catalogue
        self._health = health
        self._pool = pool

    async def tick(self) -> None:
        targets = self._catalogue().derived(self._targets)
        await asyncio.gather(*(self._probe(address, names) for address, names in targets.items()))

    async def _probe(self, address: str, names: list[str]) -> None:
        try:
            response = await self._pool.request(
                "GET", address, headers={"X-Reach-Probe": "1"}, timeout_s=_TIMEOUT_S
            )
            # A 404 or 401 is a mistake in the probe, and must not take a working backend out of use.
            up = response.status < 500
        except Fault as fault:
            up = fault.kind in (FaultKind.MISCONFIGURED, FaultKind.TOO_LARGE)
        for name in names:
            self._health[name].probed(up=up)

    def _targets(self, catalogue: Catalogue) -> dict[str, list[str]]:
        """Capabilities that share an address share its probe."""
        targets: dict[str, list[str]] = {}
        for capability in catalogue.capabilities.values():
            if address := probe_address(capability, self._config):
                targets.setdefault(address, []).append(capability.name)
        return targets


def probe_address(capability: Capability, config: Config) -> str | None:
    if not capability.health_endpoint:
        return None
    source = config.sources.get(capability.source or "")
    base = capability.endpoint or (source and source.mcp and source.mcp.url) or ""
    address = urljoin(base, capability.health_endpoint)
    return address if urlsplit(address).netloc else None
