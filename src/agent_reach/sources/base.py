"""The contract of a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.executors.base import Executor
from agent_reach.model.capability import Capability
from agent_reach.model.errors import Problem
from agent_reach.model.json import JsonObject
from agent_reach.model.secrets import Secrets

if TYPE_CHECKING:
    from agent_reach.credentials.keyring import Keyring
    from agent_reach.egress import Egress
    from agent_reach.executors.http.pool import HttpPool
    from agent_reach.stores.values import Values


class Publish(Protocol):
    def __call__(self, name: str, manifests: Sequence[JsonObject], problems: Sequence[Problem] = ()) -> None:
        """Replace all that this source offers, and all that is known to be wrong with it."""


@dataclass(frozen=True, slots=True)
class SourceServices:
    config: Config
    secrets: Secrets
    clock: Clock
    values: "Values"
    """Usable from `start` on."""
    egress: "Egress"
    pool: "HttpPool"
    keyring: "Keyring"
    publish: Publish


class Source(Protocol):
    def load(self) -> None:
        """Publish what needs neither the network nor the state. Raises `ConfigError`."""

    async def start(self) -> None:
        """Publish the rest, within a time limit. A backend's failure is a published problem, not raised."""

    def executor(self, capability: Capability) -> Executor | None:
        """None where the capability's own `endpoint` says how to reach it."""

    async def aclose(self) -> None: ...
