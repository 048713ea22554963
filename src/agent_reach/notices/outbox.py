"""Notices wait in the database until they are delivered."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection

from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.model.notice import Notice
from agent_reach.model.secrets import Secrets
from agent_reach.policy.roles import Roles
from agent_reach.stores.database import Database

if TYPE_CHECKING:
    from agent_reach.executors.http.pool import HttpPool


class Outbox:
    def __init__(
        self,
        config: Config,
        database: Database,
        pool: "HttpPool",
        roles: Roles,
        secrets: Secrets,
        clock: Clock,
    ) -> None:
        pass

    def enqueue(self, connection: Connection, notice: Notice) -> None:
        """Runs in the transaction that stores what the notice is about, on a database thread."""

    async def tick(self) -> None:
        """Deliver what is due."""

    async def aclose(self) -> None:
        """One last, short try."""
