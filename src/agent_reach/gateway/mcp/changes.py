"""Telling clients that their list of tools has changed. One whose list is the same hears nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mcp.server.subscriptions import ServerEvent, ToolsListChanged

from agent_reach.gateway.mcp.asker import asker
from agent_reach.gateway.mcp.listing import Listing, listing_for
from agent_reach.model.caller import Caller

if TYPE_CHECKING:
    from agent_reach.reach import Reach

_LOOK_S = 0.25


@dataclass(slots=True, eq=False)
class _Follower:
    caller: Caller
    listing: Listing
    tell: Callable[[ServerEvent], None]


class Changes:
    """The SDK's `SubscriptionBus`. It watches the catalogue itself, whatever may have changed that."""

    def __init__(self, reach: "Reach") -> None:
        self._reach = reach
        self._followers: set[_Follower] = set()
        self._seen: tuple[object, object] = (None, None)

    def start(self) -> None:
        self._reach.runtime.background.every(_LOOK_S, self._look)

    def subscribe(self, listener: Callable[[ServerEvent], None]) -> Callable[[], None]:
        caller = asker.get().principal.caller
        follower = _Follower(caller, listing_for(self._reach.runtime, caller), listener)
        self._followers.add(follower)
        return lambda: self._followers.discard(follower)

    async def publish(self, event: ServerEvent) -> None:
        """To those whose list is not the one that they last had."""
        for follower in list(self._followers):
            before, follower.listing = follower.listing, listing_for(self._reach.runtime, follower.caller)
            if follower.listing != before:
                follower.tell(event)

    async def _look(self) -> None:
        catalogue, config = self._reach.runtime.catalogue(), self._reach.config
        if catalogue is not self._seen[0] or config is not self._seen[1]:
            self._seen = (catalogue, config)
            await self.publish(ToolsListChanged())
