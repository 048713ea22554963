"""The stage that claims a write on disk before it is sent, so that it is never sent twice."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from agent_reach.call import NOTHING_RECALLED, Call, Outcome, Purpose, Step
from agent_reach.clock import Clock
from agent_reach.config.resilience import Resilience
from agent_reach.keyed_lock import KeyedLock
from agent_reach.model.capability import Capability
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.ids import new_id
from agent_reach.model.json import digest, dumps
from agent_reach.model.phrases import Phrase
from agent_reach.model.result import ErrorCode, Status
from agent_reach.resilience.failures import unknown_outcome
from agent_reach.resilience.settlement import Settlement
from agent_reach.stores.outages import NotReached
from agent_reach.stores.writes import Claim, Write, WriteState, WriteStore

logger = logging.getLogger(__name__)

ALIVE_S = 5.0
"""A sender that has not renewed its claim for this long is taken for dead."""
_POLLS, _POLL_S = 20, 0.05
_DAY_S = 86_400

_DUPLICATE = Phrase(
    "This is a duplicate: the identical request was already carried out, so it was not sent again. "
    "This is the first answer.",
    "这是重复请求：相同的操作已经执行过，本次没有再次发送。以下是第一次的结果。",
)
_NO_LEDGER = Phrase(
    "{name} was not sent, because writes cannot be recorded just now. Nothing was done; try again shortly.",
    "暂时无法记录写操作，{name} 未发送，未执行任何操作。请稍后重试。",
)

_Save = Callable[[], asyncio.Future[Any]]


class Ledger:
    def __init__(self, store: WriteStore, settlement: Settlement, settings: Resilience, clock: Clock) -> None:
        self._store = store
        self._settlement = settlement
        self._settings = settings
        self._clock = clock
        self._sender = new_id()
        self._identical = KeyedLock()
        self._alive: dict[str, float] = {}
        """Writes that this process is sending or listening for, and when each was claimed."""
        self._unsaved: list[_Save] = []

    def wrap(self, capability: Capability, proceed: Step) -> Step:
        if not capability.is_write:
            return proceed

        async def once(call: Call) -> Outcome:
            claim = self._claim_of(call)
            fingerprint = claim.row["fingerprint"]
            if not claim.lifted:
                await self._identical.acquire(fingerprint)
            try:
                return await self._answer(call, claim, proceed)
            except StateUnavailable as error:
                logger.warning("A write to %s was refused. %s", capability.name, error)
                call.trace.detail["rule"] = "the ledger is unreachable"
                message = _NO_LEDGER(call.language, name=capability.name)
                return call.answer or Outcome.failed(ErrorCode.UNAVAILABLE, message)
            finally:
                if not claim.lifted:
                    self._identical.release(fingerprint)

        return once

    async def tick(self) -> None:
        """Renew this process's claims, save what could not be saved, and notice dead senders."""
        now = self._clock.now()
        if slow := [write_id for write_id, since in self._alive.items() if now - since >= 1]:
            await self._store.keep_alive(slow, now + ALIVE_S)
        unsaved, self._unsaved = self._unsaved, []
        await asyncio.gather(*map(self._save, unsaved))
        await self._store.give_up_on_abandoned(now)

    async def _answer(self, call: Call, claim: Claim, proceed: Step) -> Outcome:
        polls = 0
        while earlier := await self._claim(call, claim):
            polls += 1
            call.answer = unknown_outcome(call, earlier.delegate or earlier.id)
            if (
                earlier.state is WriteState.SENDING
                and earlier.alive_until > self._clock.now()
                and polls < _POLLS
            ):
                await asyncio.sleep(_POLL_S)  # Another process has it, on its own clock.
            elif earlier.outcome and earlier.state not in (WriteState.SENDING, WriteState.UNKNOWN):
                call.answer = _replayed(call, earlier)
                return call.answer
            elif outcome := await self._pursue(call, earlier, proceed):
                return outcome
        call.answer = None
        return NOTHING_RECALLED if call.recall_only else await self._send(call, call.id, proceed)

    async def _pursue(self, call: Call, earlier: Write, proceed: Step) -> Outcome | None:
        """Try to learn the fate of an identical write. None when it has changed and must be read again."""
        call.trace.detail["repeats"] = earlier.id
        now = self._clock.now()
        key_holds = now - earlier.at < self._settings.idempotency_key_ttl_ms / 1000
        try:
            if earlier.resendable and call.capability.safe_to_resend and key_holds and not earlier.delegate:
                if not await self._store.take_over(earlier, self._sender, now + ALIVE_S):
                    return None
                call.unanswered += 1
                return await self._send(call, earlier.id, proceed)
            if await self._settlement.reconcile(earlier, call):
                return None
        except StateUnavailable as error:
            logger.warning("An unknown outcome could not be followed up. %s", error)
        return call.answer

    async def _claim(self, call: Call, claim: Claim) -> Write | None:
        now = self._clock.now()
        claim.row.update(at=now, alive_until=now + ALIVE_S)
        claiming = self._store.claim(claim)
        forget = partial(self._store.forget, call.id, self._sender, now)
        try:
            return await asyncio.shield(claiming)
        except asyncio.CancelledError:
            claiming.add_done_callback(lambda _: self._save(forget))
            raise
        except StateUnavailable as error:
            if not isinstance(error, NotReached):
                self._unsaved.append(forget)  # The commit may have gone through all the same.
            raise

    async def _send(self, call: Call, write_id: str, proceed: Step) -> Outcome:
        call.idempotency_key = write_id
        call.recall_only, call.answer = False, None
        self._alive[write_id] = self._clock.now()
        try:
            outcome = await proceed(call)
        except BaseException:
            unknown = unknown_outcome(call, write_id) if call.unanswered else None
            self._end(call, write_id, call.answer or unknown or Outcome(Status.FAILED))
            raise
        outcome.approved_by = call.approved_by
        outcome.id = outcome.id or write_id
        call.answer = outcome
        await self._end(call, write_id, outcome)
        if outcome.status is Status.OUTCOME_UNKNOWN and outcome.id == write_id and call.capability.reconcile:
            return await self._settlement.reconcile_at_once(write_id, call) or outcome
        return outcome

    def _end(self, call: Call, write_id: str, outcome: Outcome) -> asyncio.Future[None]:
        now, store = self._clock.now(), self._store
        delegate = outcome.id if outcome.id != write_id else None
        first = write_id == call.id and call.purpose is not Purpose.APPROVED
        save: _Save
        if outcome.ok and first:
            save = partial(store.succeed, write_id, outcome.stored(), now)
        elif outcome.status is Status.OUTCOME_UNKNOWN:
            save = partial(store.leave_open, write_id, WriteState.UNKNOWN, None, delegate, now)
        elif outcome.status in (Status.RUNNING, Status.PENDING_APPROVAL):
            save = partial(store.leave_open, write_id, WriteState.WAITING, outcome.stored(), delegate, now)
        elif first:
            save = partial(store.forget, write_id, self._sender)
        else:
            ending = {"happened": outcome.ok, "now": now, "by": "its answer", "untold": False}
            save = partial(store.settle, write_id, outcome.stored(), **ending)  # type: ignore[arg-type]
        saved = self._save(save)
        if outcome.status is Status.OUTCOME_UNKNOWN and call.lingering:
            saved.add_done_callback(lambda _: self._listen(call, write_id))
        else:
            self._alive.pop(write_id, None)
        return asyncio.shield(saved)

    def _listen(self, call: Call, write_id: str) -> None:
        """An attempt that was given up on may still answer, and that settles the write."""
        waiting = set(call.lingering)

        def heard(work: asyncio.Task[Outcome]) -> None:
            waiting.discard(work)
            if not waiting:
                self._alive.pop(write_id, None)
            if work.cancelled() or (outcome := work.result()).uncertain or outcome.accepted:
                return
            call.unanswered -= 1
            if outcome.ok or not call.unanswered:
                outcome.approved_by = call.approved_by
                self._save(
                    partial(self._settlement.settle, write_id, call.scope, outcome, by="a late answer")
                )

        for work in call.lingering:
            work.add_done_callback(heard)

    def _save(self, save: _Save) -> asyncio.Future[None]:
        """Never fails. What cannot be saved now is tried again; until then the write reads as unknown."""
        finished = asyncio.get_running_loop().create_future()

        def done(saving: asyncio.Future[Any]) -> None:
            if error := not saving.cancelled() and saving.exception():
                logger.warning("A write's outcome is not saved yet. %s", error)
                self._unsaved.append(save)
            if not finished.done():
                finished.set_result(None)

        save().add_done_callback(done)
        return finished

    def _claim_of(self, call: Call) -> Claim:
        scope, caller, fingerprint = call.scope, call.caller, call.fingerprint()
        parent = call.parent if call.parent and call.parent.capability.is_write else None
        falls_back = parent is not None and call.purpose is Purpose.FALLBACK
        # A write inside a write is part of it, and only the outer one can be a repeat.
        inherited = parent is not None and (not falls_back or parent.repeat or parent.capability.repeatable)
        window_s = _DAY_S if scope.turn else self._settings.duplicate_window_ms / 1000
        now = self._clock.now()
        row = {
            "id": call.id,
            "fingerprint": fingerprint,
            "replay_key": call.call_id and digest([fingerprint, scope.conversation, call.call_id]),
            "tenant": caller.tenant,
            "user": caller.user,
            "conversation": scope.conversation,
            "turn": scope.turn,
            "capability": call.capability.name,
            "nested": parent is not None,
            "resendable": call.capability.safe_to_resend,
            "state": WriteState.SENDING,
            "sender": self._sender,
            "untold": False,
            "scope": dumps(scope.stored()),
            "arguments": dumps(call.arguments),
        }
        return Claim(
            row,
            insert=not call.recall_only,
            parent=parent.idempotency_key if parent and falls_back else None,
            lifted=call.repeat or call.capability.repeatable or inherited,
            insisted=call.repeat,
            by_user=not scope.named and scope.turn is None,
            since=now - window_s,
            untold_since=now - _DAY_S,
        )


def _replayed(call: Call, earlier: Write) -> Outcome:
    call.trace.detail["repeats"] = earlier.id
    outcome = Outcome.restored(earlier.outcome or {})
    outcome.id = outcome.id or earlier.id
    outcome.duplicate = earlier.id != call.id
    if outcome.ok and outcome.duplicate:
        call.warnings.append(_DUPLICATE(call.language))
    return outcome
