"""A framework's turn as a task. It is kept by conversation, since frameworks rebuild their objects freely."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import msgspec

from agent_reach.agent.guard import Spent
from agent_reach.agent.task import Task
from agent_reach.call import Scope
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.json import JsonObject, digest, plain
from agent_reach.session import Session

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime

logger = logging.getLogger(__name__)

PAUSED_S = 30 * 86_400
_KIND = "paused-turn"
_MOST_HELD = 10_000


@dataclass(frozen=True, slots=True)
class Transcript:
    """What an adapter reads from its framework's history."""

    turn: str
    """Changes with each thing that the user says."""
    said: Sequence[str]
    called: Sequence[str] = ()
    """The names of the tools called so far, oldest first."""
    begins: bool = False
    """It is a new turn, even if `turn` is the last one's."""


@dataclass(slots=True)
class Turn:
    key: str
    task: Task
    model: str = ""
    reasoning: str = ""
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Turns:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._held: OrderedDict[str, Turn] = OrderedDict()

    async def of(self, session: Session, transcript: Transcript | None) -> Turn:
        """With no `transcript`, the conversation's latest turn."""
        owner = owner_of(session.scope)
        turn = self._held.get(owner)
        if turn is None or (transcript and transcript.turn != turn.key):
            paused = await self._paused(session, owner, transcript)
            turn = paused or self._held.get(owner)
        if turn is None or (transcript and (transcript.begins or transcript.turn != turn.key)):
            turn = await self._begin(session, transcript, turn)
        turn.task.session.scope = _in_turn(session.scope, turn.task.session.scope)
        self._held[owner] = turn
        self._held.move_to_end(owner)
        if len(self._held) > _MOST_HELD:
            self._held.popitem(last=False)
        return turn

    async def pause(self, turn: Turn) -> None:
        """Stop its clock, and store it for whichever process resumes it."""
        task = turn.task
        task.guard.pause()
        task.guard.allow_one_round()
        stored = {
            "key": turn.key,
            "scope": task.session.scope.stored(),
            "spent": plain(task.guard.spent),
            "tools": task.toolbox.stored(),
        }
        try:
            await self._runtime.values.put(_KIND, owner_of(task.session.scope), stored, ttl_s=PAUSED_S)
        except StateUnavailable as error:
            logger.warning("A paused turn was not stored, so only this process can resume it. %s", error)

    async def _paused(self, session: Session, owner: str, transcript: Transcript | None) -> Turn | None:
        stored: JsonObject | None = None
        with suppress(StateUnavailable):
            stored = await self._runtime.values.get(_KIND, owner)
        if stored is None or (transcript and transcript.turn != stored["key"]):
            return None
        session.scope = _in_turn(session.scope, Scope.restored(stored["scope"]))
        task = Task(session, self._runtime.config.task, msgspec.convert(stored["spent"], Spent))
        task.toolbox.restore(stored["tools"])
        return Turn(stored["key"], task)

    async def _begin(self, session: Session, transcript: Transcript | None, last: Turn | None) -> Turn:
        task = Task(session, self._runtime.config.task)
        if transcript is None:
            return Turn("", task)
        *earlier, utterance = transcript.said or [""]
        session.turn(utterance)
        if last:
            task.toolbox.restore(last.task.toolbox.stored())
        elif earlier:
            await task.toolbox.select(session.scope, earlier[-1])
        await task.toolbox.select(session.scope, utterance, used=transcript.called[::-1])
        return Turn(transcript.turn, task)


def owner_of(scope: Scope) -> str:
    caller = scope.caller
    return digest([caller.tenant, caller.user, caller.role, scope.conversation])


def _in_turn(scope: Scope, turn: Scope) -> Scope:
    """The caller's rights are always the present session's."""
    return replace(scope, turn=turn.turn, utterance=turn.utterance, language=turn.language)
