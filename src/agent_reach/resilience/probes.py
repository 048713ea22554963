"""Asks each `health_endpoint` how its backend is. No other address is ever probed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from math import ceil
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from agent_reach.config.root import Config
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import Fault, FaultKind, StateUnavailable
from agent_reach.resilience.health import Health

if TYPE_CHECKING:
    from agent_reach.executors.http.pool import HttpPool
    from agent_reach.stores.redis.endpoints import RedisEndpoints

_TIMEOUT_S = 3.0
_TURN = 0.8
"""Of the interval. It ends before the same process can come round again."""


class Probes:
    def __init__(
        self,
        config: Config,
        catalogue: Callable[[], Catalogue],
        health: Health,
        pool: "HttpPool",
        others: "RedisEndpoints | None",
    ) -> None:
        self._others = others
        self._config = config
        self._catalogue = catalogue
        self._health = health
        self._pool = pool

    async def tick(self) -> None:
        targets = self._catalogue().derived(self._targets)
        await asyncio.gather(*(self._probe(address, names) for address, names in targets.items()))

    async def _probe(self, address: str, names: list[str]) -> None:
        interval_ms = self._config.resilience.probe_interval_ms
        mine, heard = True, None
        if self._others:
            with suppress(StateUnavailable):  # Without Redis, each process probes for itself.
                mine, heard = await self._others.probe_turn(address, ceil(interval_ms * _TURN))
        if heard is not None:
            self._note(names, up=heard)
        if mine:
            up = await self._is_up(address)
            self._note(names, up=up)
            if self._others:
                await self._others.tell_verdict(address, up=up, for_ms=3 * interval_ms)

    async def _is_up(self, address: str) -> bool:
        try:
            response = await self._pool.request(
                "GET", address, headers={"X-Reach-Probe": "1"}, timeout_s=_TIMEOUT_S
            )
            # A 404 or 401 is a mistake in the probe, and must not take a working backend out of use.
            return response.status < 500
        except Fault as fault:
            return fault.kind in (FaultKind.MISCONFIGURED, FaultKind.TOO_LARGE)

    def _note(self, names: list[str], *, up: bool) -> None:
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
