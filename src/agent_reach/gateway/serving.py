"""Running the gateway on uvicorn, in one process or several."""

import asyncio
import gc
import logging
import os
import signal
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from agent_reach.config.gateway import is_loopback
from agent_reach.gateway.lean import lean_app
from agent_reach.model.errors import ReachError
from agent_reach.reach import Reach

if TYPE_CHECKING:
    from agent_reach.gateway.app import Gateway
    from agent_reach.gateway.server import Server

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(
    reach: Reach, path: Path, host: str, port: int, workers: int, announce: Callable[[str], None]
) -> None:
    """Returns once SIGTERM or Ctrl-C has been given and the requests in flight have ended."""
    _refuse_unsafe(reach, host, workers)
    app = lean_app(reach)  # With several workers too, so that a missing library is reported once.
    from agent_reach.gateway.server import Server, settings

    with listen(host, port) as listening:
        shown = f"[{host}]" if ":" in host else host
        started = partial(announce, f"http://{shown}:{listening.getsockname()[1]}")
        if workers == 1:
            _serve_alone(Server(app), listening, started)
            return
        from uvicorn.supervisors import Multiprocess

        asyncio.run(_try_state(reach))
        started()
        each = settings(partial(_worker, path.resolve()), reach.config.gateway, workers=workers)
        Multiprocess(each, sockets=[listening]).run()


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        made = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ReachError(f"Cannot listen on {host}:{port}: {reason}. Try another --port or --host.") from None
    # asyncio turns Nagle's algorithm off only for a socket that names its protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, made.detach())


def _refuse_unsafe(reach: Reach, host: str, workers: int) -> None:
    if workers > 1 and not reach.config.redis:
        raise ReachError(
            f"{workers} workers would each count quotas and slots alone, and together admit too much. "
            "Set `redis` in the configuration, or run one worker."
        )
    if not reach.config.gateway.authentication and not is_loopback(host):
        raise ReachError(
            f"With `gateway.authentication: false`, anyone who can reach {host} could call. "
            "Turn it on, or listen on 127.0.0.1."
        )


def _serve_alone(server: "Server", listening: socket.socket, started: Callable[[], None]) -> None:
    async def run() -> None:
        # Entered here as well as in the lifespan, so that a mistake is one line and no traceback.
        async with server.app.reach:
            # uvicorn raises the signal again when it has drained, which would end the process unflushed.
            for each in _STOP_SIGNALS:
                signal.signal(each, server.handle_exit)
            collect_less()
            started()
            await server.serve([listening])

    with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
        runner.run(run())


async def _try_state(reach: Reach) -> None:
    await reach.runtime.database.open()
    await reach.runtime.database.aclose()


def _worker(path: Path) -> "Gateway":
    """uvicorn makes a worker's server itself, so the app hears of a shutdown by the signal."""
    logging.basicConfig(format="%(message)s")
    app, loop = lean_app(Reach.load(path)), asyncio.get_running_loop()

    def drain_first(then: Any, number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(app.drain)
        then(number, frame)

    for each in _STOP_SIGNALS:
        signal.signal(each, partial(drain_first, signal.getsignal(each)))
    collect_less()
    return app


def collect_less() -> None:
    """What start-up built stays for good, and a request's objects are freed by their reference counts."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)
