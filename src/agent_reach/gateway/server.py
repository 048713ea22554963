"""uvicorn, set up for the gateway."""

import socket
from math import ceil
from typing import Any

from agent_reach.extras import missing_extra

try:
    import uvicorn.config
    import uvicorn.server

    from agent_reach.gateway.protocol import Protocol
except ImportError as error:
    raise missing_extra("gateway", error) from error

from agent_reach.config.gateway import GatewayConfig
from agent_reach.gateway.app import Gateway

_KEEP_ALIVE_S = 75
"""Longer than clients and load balancers keep an idle connection, so none sends into one that is closing."""
_WORKER_START_S = 60


class Server(uvicorn.server.Server):
    def __init__(self, app: Gateway) -> None:
        super().__init__(settings(app, app.reach.config.gateway))
        self.app = app

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.app.drain()
        await super().shutdown(sockets)


def settings(app: Any, config: GatewayConfig, *, workers: int = 1) -> uvicorn.config.Config:
    return uvicorn.config.Config(
        app,
        factory=workers > 1,
        workers=workers,
        lifespan="on",
        http=Protocol,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_lame_duck=ceil(config.drain_delay_ms / 1000),
        timeout_graceful_shutdown=ceil(config.drain_ms / 1000),
        timeout_worker_healthcheck=_WORKER_START_S,
    )
