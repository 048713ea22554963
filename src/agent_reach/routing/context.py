"""Where the router's values come from, and which one wins."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from inspect import isawaitable, iscoroutinefunction
from typing import TYPE_CHECKING, Any, NamedTuple

from agent_reach.arguments.stage import zone
from agent_reach.arguments.text import narrow
from agent_reach.call import Scope
from agent_reach.model.caller import Caller
from agent_reach.model.capability import Capability
from agent_reach.model.json import Json, JsonObject, digest, plain
from agent_reach.records.history import PastStep
from agent_reach.routing.fields import Field
from agent_reach.routing.mentions import contested, mentions
from agent_reach.routing.records import Option, distinct, options_in, pointed_at

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime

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
    answers: JsonObject = field(default_factory=dict)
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


@dataclass(slots=True)
class Filled:
    values: dict[str, Value] = field(default_factory=dict)
    open: dict[str, list[Option]] = field(default_factory=dict)
    """Fields that stop the call, each with the values that it could have."""

    @property
    def arguments(self) -> JsonObject:
        return {name: each.value for name, each in self.values.items()}


class Providers:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self.profiles: list[Callable[[Caller], Any]] = []

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._runtime.clock.now(), zone(self._runtime.config.timezone))

    async def gather(self, scope: Scope, utterance: str, fields: list[Field]) -> Known:
        """Ask those that could help, all at once. One that is late or fails is left out, and named."""
        runtime, known = self._runtime, Known(scope, readable(utterance), self.now())
        asked: dict[str, Awaitable[Any]] = {}
        if fields:
            asked |= {
                f"profile {index}": _profile(hook, scope.caller) for index, hook in enumerate(self.profiles)
            }
        if any(each.carries_over for each in fields):
            asked |= {"steps": runtime.history.steps(scope), "earlier": runtime.history.utterances(scope)}
        if any(each.remembered for each in fields):
            asked["memory"] = self._memory(scope.caller)
        tasks = {name: asyncio.ensure_future(work) for name, work in asked.items()}
        try:
            with (
                suppress(TimeoutError),
                runtime.clock.timeout(runtime.config.routing.context_timeout_ms / 1000),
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
        ttl_s = self._runtime.config.routing.memory_ttl_ms / 1000
        for name, value in values.items():
            await self._runtime.values.put(_MEMORY, owner_key(caller) + name, value, ttl_s=ttl_s)

    async def forget(self, caller: Caller) -> None:
        await self._runtime.values.delete_all(_MEMORY, owner_key(caller))

    async def _memory(self, caller: Caller) -> JsonObject:
        stored = await self._runtime.values.items(_MEMORY, prefix := owner_key(caller))
        return {key.removeprefix(prefix): value for key, value in stored.items()}


def owner_key(caller: Caller) -> str:
    return digest([caller.tenant, caller.user])


def readable(utterance: str) -> str:
    return narrow(utterance[:_LONGEST_READ]).strip()


def fill(capability: Capability, fields: tuple[Field, ...], known: Known) -> Filled:
    """Two possible values leave a field open; nothing here guesses."""
    said = mentions(fields, known.text, known.now, is_write=capability.is_write)
    unclear, filled = contested(said), Filled()
    for each in fields:
        options = distinct([Option(mention.value) for mention in said.get(each.name, ())])
        if settled := _vouched_for(each, known):
            filled.values[each.name] = settled
        elif each.name in unclear:
            filled.open[each.name] = []
        else:
            options, source = (options, "utterance") if options else _implied(each, capability, known)
            if len(options) == 1:
                filled.values[each.name] = Value(options[0].value, source)
            elif each.required or source == "utterance":
                filled.open[each.name] = options
    return filled


def _vouched_for(field: Field, known: Known) -> Value | None:
    """What the credential or the host says of identity and context outranks the user's words."""
    if field.is_context or field.is_identity:
        if (claimed := known.scope.caller.identity(field.own_identity)) is not None:
            return Value(claimed, "credential")
        if hosted := _hosted(field, known):
            return hosted
    return Value(known.answers[field.name], "answer") if field.name in known.answers else None


def _hosted(field: Field, known: Known) -> Value | None:
    for source, values in (("session", known.scope.context), ("profile", known.profile)):
        if values.get(field.name) is not None:
            return Value(values[field.name], source)
    return None


def _implied(field: Field, capability: Capability, known: Known) -> tuple[list[Option], str]:
    if field.is_identity:
        return [], ""
    if field.takes_request and known.text:
        return [Option(known.text)], "utterance"
    wanted = field.required or field.is_context or field.remembered
    fetched, fetched_by = _fetched(field, known) if wanted else ([], "")
    earlier = _earlier(field, capability, known) if field.carries_over else []
    # "The cup" means the cup, whichever order was spoken of before.
    for options, source in ((fetched, fetched_by), (earlier, "conversation")):
        if options and (described := pointed_at(options, known.text, known.now)) is not None:
            return described, source
    if known.searched and wanted and field.is_identifier:
        return fetched, fetched_by
    if wanted and (hosted := _hosted(field, known)):
        return [Option(hosted.value)], hosted.source
    if earlier:
        return earlier, "conversation"
    if field.remembered and field.name in known.memory and field.shape.accepts(known.memory[field.name]):
        return [Option(known.memory[field.name])], "memory"
    return fetched, fetched_by


def _fetched(field: Field, known: Known) -> tuple[list[Option], str]:
    found = (
        (options_in(data, field), f"prerequisite {name}") for name, data in reversed(known.fetched.items())
    )
    return next((each for each in found if each[0]), ([], ""))


def _earlier(field: Field, capability: Capability, known: Known) -> list[Option]:
    """What has been spoken of or acted on, and what results have listed since."""
    focus: list[Option] = []
    listed: list[Option] = []
    for step in known.steps:
        used, shown = options_in(step.arguments, field), options_in(step.data, field)
        values = {option.value for option in used}
        listed += [] if focus or used else shown
        focus += used + [option for option in shown if option.value in values]
    for text, at in known.earlier:
        then = datetime.fromtimestamp(at, known.now.tzinfo)
        said = mentions([field], readable(text), then, is_write=capability.is_write)
        focus += [Option(mention.value) for mention in said.get(field.name, ())]
    return distinct(focus + listed)


async def _profile(hook: Callable[[Caller], Any], caller: Caller) -> JsonObject:
    given = hook(caller) if iscoroutinefunction(hook) else await asyncio.to_thread(hook, caller)
    profile: JsonObject = plain(dict((await given if isawaitable(given) else given) or {}))
    return profile
