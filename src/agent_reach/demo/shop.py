"""The shop as a real HTTP server on loopback, with a switch to break each of its backends."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from agent_reach.clock import Clock
from agent_reach.demo.backends import ROUTES, Backends
from agent_reach.demo.sample import Sample
from agent_reach.model.errors import Refusal
from agent_reach.model.json import Json, dumps
from agent_reach.testing.faults import Faults, suffer
from agent_reach.testing.http import failed_response, serving


class Shop:
    url: str

    def __init__(self, sample: Sample, clock: Clock) -> None:
        self.backends = Backends(sample)
        self.faults = {_backend_of(path): Faults() for _, path, _ in ROUTES}
        """By backend, as in `shop.faults["logistics"] = Faults.always(ServerError(503))`."""
        self._clock = clock

    @asynccontextmanager
    async def open(self) -> AsyncIterator["Shop"]:
        app = web.Application()
        for method, path, name in ROUTES:
            app.router.add_route(method, path, partial(self._handle, getattr(self.backends, name)))
        async with serving(app) as self.url:
            yield self

    async def _handle(self, operation: Callable[..., Json], request: web.Request) -> web.StreamResponse:
        body = await request.json() if request.body_exists else {}

        async def answer() -> web.StreamResponse:
            try:
                return web.json_response(
                    operation(**request.query, **body, **request.match_info), dumps=dumps
                )
            except Refusal as refusal:
                return web.json_response(
                    {"message": refusal.message}, status=refusal.http_status or 400, dumps=dumps
                )

        fault = self.faults[_backend_of(request.path)].draw()
        return await suffer(fault, answer, fail=partial(failed_response, request), clock=self._clock)


def _backend_of(path: str) -> str:
    return path.split("/")[1]
