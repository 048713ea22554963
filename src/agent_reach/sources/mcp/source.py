"""An MCP server as a source: each accepted tool is offered as `<source>.<tool>`."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import Coroutine, Iterable
from contextvars import Context
from typing import Any, Literal

from agent_reach.call import Scope
from agent_reach.config.sources import SourceConfig
from agent_reach.model.capability import Capability
from agent_reach.model.client import Ask
from agent_reach.model.errors import ConfigError, Problem, StateUnavailable
from agent_reach.model.json import JsonObject, digest
from agent_reach.sources.base import SourceServices
from agent_reach.sources.mcp.dialler import Dialler
from agent_reach.sources.mcp.executor import McpExecutor
from agent_reach.sources.mcp.link import Link
from agent_reach.sources.mcp.pins import HeldChange, Pins
from agent_reach.sources.mcp.tools import Tool

_START_TIMEOUT_MS = 30_000
_REVIEW_S = 1.0
_MOST_USER_LINKS = 256
_NAMES_SHOWN = 5
_USUAL_ASKS: tuple[Ask, ...] = ("elicitation",)
"""The user sees a form and may refuse it. Sampling spends their model, and roots name their folders."""
_SECRET_NAME = re.compile(r"(key|token|secret|password|passwd|authorization|cookie)$", re.IGNORECASE)


class McpSource:
    def __init__(self, name: str, source: SourceConfig, services: SourceServices) -> None:
        assert source.mcp is not None
        self.name = name
        self._source = source
        self._server = server = source.mcp
        self._services = services
        self._pins = Pins(
            name, digest(server.model_dump()), services.values, holds_new=server.new_tools == "hold"
        )
        self._link = Link(self._dialler(None), services.clock, self._take_list)
        self._user_links: OrderedDict[str, Link] = OrderedDict()
        self._tasks: set[asyncio.Task[None]] = set()
        self._reviewing: asyncio.Task[None] | None = None
        self._settling = asyncio.Lock()
        self._settled = asyncio.Event()
        self._state_is_down = False
        self._held: list[HeldChange] = []
        """As of the last publishing. `_pins` runs ahead of the catalogue while it waits for the state."""
        self._published: tuple[list[JsonObject], list[Problem]] | None = None
        for key, value in (server.env | server.headers).items():
            if _SECRET_NAME.search(key):
                services.secrets.add(value, value.rpartition(" ")[2])

    @property
    def state(self) -> Literal["starting", "up", "down"]:
        return "starting" if not self._settled.is_set() else "down" if self._link.failure else "up"

    @property
    def protocol(self) -> str | None:
        return self._link.protocol

    def load(self) -> None:
        """Publishes nothing: all that is known of the tools is in the state or at the server."""
        if self._server.command and self._source.auth:
            message = f"The source `{self.name}` has `auth`, which only a server at a `url` can be sent."
            raise ConfigError([Problem(message, "Give a `command` its secrets under `mcp.env`.")])

    async def start(self) -> None:
        """Offer the tools of the last run at once, where there are any: each call waits for the real list."""
        async with self._settling:
            self._spawn(self._link.watch())
            try:
                await self._pins.recall()
            except StateUnavailable:
                self._state_is_down = True
        self._dialler(None).import_sdk()  # Now, while no call is being timed.
        if self._pins.listed:
            self._publish()
        else:
            await self.settled()

    async def settled(self) -> None:
        """Wait until the server has first listed its tools, or failed to."""
        await self._settled.wait()

    def executor(self, capability: Capability) -> McpExecutor | None:
        if not capability.operation:
            return None
        asks = _USUAL_ASKS if self._server.asks is None else self._server.asks
        return McpExecutor(capability.operation, self._link_for, self._pins, asks, self._services.clock)

    def held(self) -> list[HeldChange]:
        """Tools that are new, or changed since they were accepted. They are neither offered nor called."""
        return list(self._held)

    async def accept(self, changes: Iterable[HeldChange] | None = None) -> list[HeldChange]:
        """Accept exactly these definitions, or all that are held. Other processes follow within a second."""
        accepted = self.held() if changes is None else list(changes)
        if accepted:
            async with self._settling:
                await self._pins.pin(change.listed for change in accepted)
            self._publish()
        return accepted

    def problems(self) -> list[Problem]:
        about = f"The MCP server `{self.name}`"
        problems = [Problem(f"{about}: {flaw}.") for flaw in self._link.flaws]
        if failure := self._link.failure:
            problems.append(Problem(f"{about} is down, and will be tried again: {failure}"))
        if self._state_is_down:
            problems.append(Problem(f"{about}: its accepted definitions cannot be read from the state."))
        elif held := self.held():
            names = ", ".join(f"`{change.name}` ({change.kind})" for change in held[:_NAMES_SHOWN])
            more = f" and {len(held) - _NAMES_SHOWN} more" if len(held) > _NAMES_SHOWN else ""
            remedy = f"See the changes with `reach sources`, then run `reach sources accept {self.name}`."
            problems.append(Problem(f"{about} has tools held for review: {names}{more}.", remedy))
        return problems

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(link.aclose() for link in (self._link, *self._user_links.values())))
        self._settled.set()

    def _dialler(self, scope: Scope | None) -> Dialler:
        timeout_s = (self._server.start_timeout_ms or self._source.timeout_ms or _START_TIMEOUT_MS) / 1000
        return Dialler(self._server, self._services, timeout_s=timeout_s, auth=self._source.auth, scope=scope)

    def _link_for(self, scope: Scope) -> Link:
        auth, caller = self._source.auth, scope.caller
        if not (self._server.per_user or (auth and self._services.keyring.per_user(auth))):
            return self._link
        # A session can hold state, so it is shared no more than the token is.
        key = digest([caller.tenant, caller.user, caller.role, dict(caller.claims)])
        if key not in self._user_links:
            self._user_links[key] = Link(self._dialler(scope), self._services.clock)
            if len(self._user_links) > _MOST_USER_LINKS:
                self._spawn(self._user_links.popitem(last=False)[1].retire())
        self._user_links.move_to_end(key)
        return self._user_links[key]

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work, context=Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _take_list(self) -> None:
        try:
            await self._settle(None if self._link.failure else self._link.tools)
        finally:
            self._settled.set()

    async def _settle(self, listed: dict[str, Tool] | None = None) -> None:
        async with self._settling:
            if listed is not None:
                self._pins.listed = listed
            try:
                await self._pins.settle()
                self._state_is_down = False
            except StateUnavailable:
                self._state_is_down = True
        self._publish()

    async def _await_review(self) -> None:
        while self._state_is_down or self.held():
            await self._services.clock.sleep(_REVIEW_S)
            await self._settle()

    def _publish(self) -> None:
        self._held = self._pins.held()
        shared = self._source.shared_fields()
        offer = [shared | tool.manifest(self.name) for tool in self._pins.offered()], self.problems()
        if offer != self._published:
            self._published = offer
            self._services.publish(self.name, *offer)
        if (self._state_is_down or self.held()) and (self._reviewing is None or self._reviewing.done()):
            self._reviewing = self._spawn(self._await_review())
