"""The context providers: what is known about a request before it is scored."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from inspect import isawaitable, iscoroutinefunction
from typing import Any, NamedTuple

from agent_reach.arguments.stage import zone
from agent_reach.arguments.text import narrow
from agent_reach.call import Scope
from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.model.caller import Caller
from agent_reach.model.json import Json, JsonObject, digest, plain
from agent_reach.records.history import History, PastStep
from agent_reach.routing.fields import Field
from agent_reach.stores.values import Values

logger = logging.getLogger(__name__)

_MEMORY = "memory"
_LONGEST_READ = 2000


class Value(NamedTuple):
    value: Json
    source: str


@dataclass(slots=True)
class Known:
    """All that the providers had to say for one request."""

    scope: Scope
    text: str
    now: datetime
    settled: dict[str, Value] = field(default_factory=dict)
    """By the answer to a question, or before it was asked."""
    profile: JsonObject = field(default_factory=dict)
    memory: JsonObject = field(default_factory=dict)
    steps: list[PastStep] = field(default_factory=list)
    earlier: list[tuple[str, float]] = field(default_factory=list)
    """The conversation's earlier utterances, with their times."""
    fetched: dict[str, Json] = field(default_factory=dict)
    """The data of each prerequisite that was run for this request."""
    searched: bool = False
    """A prerequisite was given values from this request, so what it found outranks earlier turns."""
    late: list[str] = field(default_factory=list)


class Providers:
    def __init__(self, config: Config, values: Values, history: History, clock: Clock) -> None:
        self._settings = config.routing
        self._timezone = config.timezone
        self._values = values
        self._history = history
        self._clock = clock
        self.profiles: list[Callable[[Caller], Any]] = []

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._clock.now(), zone(self._timezone))

    async def gather(self, scope: Scope, utterance: str, fields: list[Field]) -> Known:
        """Ask those that could help, all at once. One that is late or fails is left out, and named."""
        known = Known(scope, readable(utterance), self.now())
        asked: dict[str, Awaitable[Any]] = {}
        if fields:
            asked |= {
                f"profile {index}": _profile(hook, scope.caller) for index, hook in enumerate(self.profiles)
            }
        if any(each.carries_over for each in fields):
            asked |= {"steps": self._history.steps(scope), "earlier": self._history.utterances(scope)}
        if any(each.remembered for each in fields):
            asked["memory"] = self._memory(scope.caller)
        tasks = {name: asyncio.ensure_future(work) for name, work in asked.items()}
        try:
            with (
                suppress(TimeoutError),
                self._clock.timeout(self._settings.context_timeout_ms / 1000),
            ):
                if tasks:
                    await asyncio.wait(tasks.values())
        finally:
            known.late = [name for name, task in tasks.items() if task.cancel() or task.cancelled()]
        for name, task in tasks.items():
            if name in known.late:
                continue
            if error := task.exception():
                logger.warning("The context provider %s raised %s.", name, type(error).__name__)
                known.late.append(name)
            elif name.startswith("profile"):
                known.profile = task.result() | known.profile
            else:
                setattr(known, name, task.result())
        return known

    async def remember(self, caller: Caller, values: JsonObject) -> None:
        ttl_s = self._settings.memory_ttl_ms / 1000
        for name, value in values.items():
            await self._values.put(_MEMORY, owner_key(caller) + name, value, ttl_s=ttl_s)

    async def forget(self, caller: Caller) -> None:
        await self._values.delete_all(_MEMORY, owner_key(caller))

    async def _memory(self, caller: Caller) -> JsonObject:
        stored = await self._values.items(_MEMORY, prefix := owner_key(caller))
        return {key.removeprefix(prefix): value for key, value in stored.items()}


def owner_key(caller: Caller) -> str:
    return digest([caller.tenant, caller.user])


def conversation_key(scope: Scope) -> str:
    """It starts with the `owner_key`, by which all of a user's are erased."""
    return owner_key(scope.caller) + digest([scope.caller.role, scope.conversation])


def readable(utterance: str) -> str:
    return narrow(utterance[:_LONGEST_READ]).strip()


async def _profile(hook: Callable[[Caller], Any], caller: Caller) -> JsonObject:
    given = hook(caller) if iscoroutinefunction(hook) else await asyncio.to_thread(hook, caller)
    profile: JsonObject = plain(dict((await given if isawaitable(given) else given) or {}))
    return profile
