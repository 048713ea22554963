"""The last stage: breaker, slot, time limit, executor, retry. Nothing else touches an executor."""

import asyncio
import logging
from collections.abc import Callable
from random import Random
from typing import TYPE_CHECKING

from agent_reach.call import Call, Outcome, Purpose, Step, current_call
from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.executors.base import Executor, Reservation, Reserving
from agent_reach.model.capability import Capability
from agent_reach.model.errors import BadArgument, Denied, Fault, FaultKind, Refusal, StateUnavailable
from agent_reach.model.phrases import Phrase
from agent_reach.model.result import ErrorCode, Status
from agent_reach.model.secrets import Secrets
from agent_reach.resilience.bulkhead import Bulkhead, QueueFull, SharedBulkhead
from agent_reach.resilience.failures import failure, unknown_outcome
from agent_reach.resilience.health import Endpoint, Health
from agent_reach.results.status import judge

if TYPE_CHECKING:
    from agent_reach.stores.redis.leases import Leases

logger = logging.getLogger(__name__)

_WORTH_RETRYING = frozenset(
    {FaultKind.TIMEOUT, FaultKind.UNREACHABLE, FaultKind.SERVER, FaultKind.THROTTLED, FaultKind.CRASH}
)
_SHORT_PAUSE_S = 1.5
"""`Retry-After` counts whole seconds, so its least value is waited out however short the timeout."""
_NOT_A_VERDICT = frozenset({403, 409, 425})
"""Under an idempotency key these may mean "the first request is still running" or come from a proxy."""
_DENIED = Phrase("{reason} Nothing was done.", "{reason} 未执行任何操作。")


class _NotTried(Fault):
    """The request was held back here, which says nothing new about the endpoint."""

    def __init__(self, kind: FaultKind, detail: str, retry_after_s: float | None = None) -> None:
        super().__init__(kind, detail, sent=False, retry_after_s=retry_after_s)


class _NoSlots(_NotTried):
    """An outage of ours, which must not use up a person's approval."""


class Attempts:
    def __init__(
        self,
        config: Config,
        health: Health,
        executor_of: Callable[[Call], Executor],
        secrets: Secrets,
        clock: Clock,
        leases: "Leases | None",
    ) -> None:
        self.leases = leases
        self.config = config
        self.health = health
        self.executor_of = executor_of
        self.secrets = secrets
        self.clock = clock
        self.random = Random()
        self.bulkheads: dict[str, Bulkhead] = {}
        self.lingering: set[asyncio.Task[Outcome]] = set()

    def step(self, capability: Capability) -> Step:
        limit = capability.concurrency_limit or self.config.defaults.concurrency_limit
        # Calls in flight on an earlier revision still hold their slots.
        bulkhead = self.bulkheads.setdefault(
            capability.name, Bulkhead(limit, self.config.resilience.queue_limit)
        )
        bulkhead.limit = limit
        # A stated limit protects the backend, and holds across processes. The default protects this process.
        leases = self.leases if capability.concurrency_limit else None
        slots = SharedBulkhead(capability.name, bulkhead, leases) if leases else bulkhead
        return _Path(self, capability, self.health[capability.name], slots).run

    async def aclose(self) -> None:
        for task in self.lingering:
            task.cancel()
        await asyncio.gather(*self.lingering, return_exceptions=True)


class _Path:
    """The way to one revision of one capability."""

    def __init__(
        self,
        shared: Attempts,
        capability: Capability,
        endpoint: Endpoint,
        bulkhead: Bulkhead | SharedBulkhead,
    ) -> None:
        self._shared = shared
        self._clock = shared.clock
        self._capability = capability
        self._endpoint = endpoint
        self._bulkhead = bulkhead
        self._is_write = capability.is_write
        self._executor: Executor | None = None
        self._reserving: Reserving | None = None
        defaults, source = shared.config.defaults, shared.config.sources.get(capability.source or "")
        usual_ms = defaults.mcp_timeout_ms if source and source.mcp else defaults.timeout_ms
        self._timeout_ms = capability.timeout_ms or usual_ms
        self._retries = defaults.retries if capability.retries is None else capability.retries

    async def run(self, call: Call) -> Outcome:
        timeout_s = (call.timeout_ms or self._timeout_ms) / 1000
        outcome = await self._attempt(call, timeout_s)
        for retry in range(self._retries):
            if (
                outcome.fault is None
                or (wait_s := self._wait_s(call, outcome.fault, retry, timeout_s)) is None
            ):
                break
            await self._clock.sleep(wait_s)
            outcome = await self._attempt(call, timeout_s)
        if call.unanswered and not outcome.ok and not self._is_verdict(outcome):
            unknown = unknown_outcome(call, call.idempotency_key or call.id)
            unknown.data = outcome.data
            return unknown
        return outcome

    def _is_verdict(self, outcome: Outcome) -> bool:
        """Whether a refused retry also speaks for the attempt that got no answer. Only a key makes it so."""
        keyed = self._capability.idempotency_header is not None
        return keyed and outcome.refusal is not None and outcome.http_status not in _NOT_A_VERDICT

    def _wait_s(self, call: Call, fault: Fault, retry: int, timeout_s: float) -> float | None:
        """How long to wait before trying again, or None not to."""
        if fault.kind not in _WORTH_RETRYING or isinstance(fault, _NotTried):
            return None
        if (call.unanswered and not self._capability.safe_to_resend) or self._endpoint.breaker.retry_at:
            return None
        backoff_s = min(self._shared.config.resilience.backoff_ms / 1000 * 2 ** min(retry, 16), timeout_s)
        wait_s = (fault.retry_after_s or 0) + backoff_s * self._shared.random.uniform(0.5, 1.5)
        if (fault.retry_after_s or 0) > max(timeout_s, _SHORT_PAUSE_S):
            return None
        if (
            call.deadline is not None
            and self._clock.monotonic() + wait_s + self._endpoint.usual_s >= call.deadline
        ):
            return None
        return wait_s

    async def _attempt(self, call: Call, timeout_s: float) -> Outcome:
        endpoint, started = self._endpoint, self._clock.monotonic()
        try:
            if self._executor is None:
                self._executor = self._shared.executor_of(call)
                self._reserving = self._executor if isinstance(self._executor, Reserving) else None
            if endpoint.not_before > started or endpoint.crowded or not self._bulkhead.try_take():
                await self._queue(call, timeout_s)
            outcome = await self._with_slot(call, self._executor, timeout_s)
        except (Fault, Denied) as error:
            outcome = _outcome_of(call, error, self._shared.secrets)
        took_ms = round((self._clock.monotonic() - started) * 1000, 2)
        noted = {"ms": took_ms, "status": outcome.status}
        if outcome.fault:
            noted |= {"fault": outcome.fault.kind, "detail": outcome.fault.detail, "sent": outcome.fault.sent}
        call.trace.note("attempts", noted)
        if isinstance(outcome.fault, _NoSlots) and call.purpose is Purpose.APPROVED:
            outcome.fault, outcome.postponed = None, True  # With no fault it does not fall back.
        return outcome

    async def _queue(self, call: Call, timeout_s: float) -> None:
        """Wait for a slot, for no longer than an attempt may take."""
        endpoint, now = self._endpoint, self._clock.monotonic()
        self._check_breaker(now)
        pause_s = endpoint.not_before - now
        patience_s = timeout_s + (pause_s if 0 < pause_s <= _SHORT_PAUSE_S else 0)
        if call.deadline is not None:
            patience_s = min(patience_s, call.deadline - now)
        if pause_s >= patience_s > 0:
            raise _NotTried(FaultKind.THROTTLED, "the backend asked for a pause", pause_s)
        try:
            with self._clock.timeout(patience_s):
                if pause_s > 0:
                    await self._clock.sleep(pause_s)
                if endpoint.crowded and patience_s > 1:
                    await endpoint.hear_from_scouts()
                if not self._bulkhead.try_take():
                    await self._bulkhead.take(call.scope.priority)
        except TimeoutError:
            raise _NotTried(FaultKind.TIMEOUT, "no slot came free in time") from None
        except QueueFull:
            raise _NotTried(FaultKind.THROTTLED, "the queue is full", max(endpoint.usual_s, 1)) from None
        except StateUnavailable:
            raise _NoSlots(FaultKind.UNREACHABLE, "slots cannot be counted without Redis") from None

    def _check_breaker(self, now: float) -> None:
        if wait_s := self._endpoint.breaker.wait_s(now):
            raise _NotTried(FaultKind.UNREACHABLE, "the breaker is open", wait_s)

    async def _with_slot(self, call: Call, executor: Executor, timeout_s: float) -> Outcome:
        endpoint, now = self._endpoint, self._clock.monotonic()
        trial = endpoint.breaker.retry_at is not None
        reservation: Reservation | None = None
        lingering = len(call.lingering)
        endpoint.in_flight += 1
        try:
            if trial:
                self._check_breaker(now)
                endpoint.breaker.open(now)
            if self._reserving:
                executor = reservation = await self._reserve(call, self._reserving)
            return await self._timed(call, executor, timeout_s, trial)
        finally:
            if reservation:
                reservation.release()
            if len(call.lingering) == lingering:
                self._release()

    async def _reserve(self, call: Call, executor: Reserving) -> Reservation:
        started = self._clock.monotonic()
        try:
            if call.deadline is None:
                return await executor.reserve(call)
            with self._clock.timeout(call.deadline - started):
                return await executor.reserve(call)
        except TimeoutError:
            raise _NotTried(FaultKind.TIMEOUT, "the deadline passed while the backend was starting") from None
        except Fault as fault:
            self._endpoint.faulted(started, fault)
            raise

    async def _timed(self, call: Call, executor: Executor, timeout_s: float, trial: bool) -> Outcome:
        endpoint, started = self._endpoint, self._clock.monotonic()
        allowed_s = timeout_s if call.deadline is None else min(timeout_s, call.deadline - started)
        if allowed_s <= 0:
            raise _NotTried(FaultKind.TIMEOUT, "the deadline had passed")
        call.unanswered += self._is_write
        try:
            with self._clock.timeout(allowed_s):
                if executor.interruptible:
                    outcome = await self._execute(call, executor)
                else:
                    outcome = await self._execute_apart(call, executor)
        except TimeoutError:
            fault = Fault(FaultKind.TIMEOUT, f"no answer in {allowed_s * 1000:.0f} ms")
            # A hurried caller must not open the breaker for everyone else.
            if allowed_s >= min(timeout_s, max(1.0, 4 * endpoint.usual_s)):
                endpoint.faulted(started, fault)
            raise fault from None
        if outcome.fault:
            endpoint.faulted(started, outcome.fault)
        elif outcome.error in (None, ErrorCode.HANDLER_ERROR):
            endpoint.answered(started, trial=trial)
        if not outcome.uncertain:
            call.unanswered -= self._is_write
        return outcome

    async def _execute_apart(self, call: Call, executor: Executor) -> Outcome:
        work = asyncio.create_task(self._execute(call, executor))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            self._linger(call, work)
            raise

    def _release(self, _: object = None) -> None:
        self._endpoint.in_flight -= 1
        self._bulkhead.release()

    def _linger(self, call: Call, work: asyncio.Task[Outcome]) -> None:
        """Work that cannot be stopped keeps its slot until it really ends, and may yet settle a write."""
        call.lingering.append(work)
        self._shared.lingering.add(work)
        work.add_done_callback(self._shared.lingering.discard)
        work.add_done_callback(self._release)
        if self._capability.endpoint and self._capability.name not in call.catalogue.handlers:
            timer = self._clock.call_later(self._shared.config.resilience.late_answer_ms / 1000, work.cancel)
            work.add_done_callback(lambda _: timer.cancel())

    async def _execute(self, call: Call, executor: Executor) -> Outcome:
        """One answer from the backend, with no secret left in it."""
        secrets = self._shared.secrets
        token = current_call.set(call)
        try:
            reply = await executor(call)
            if secrets:
                reply.scrub(secrets)
            outcome = judge(self._capability, reply, call)
        except Exception as error:
            outcome = _outcome_of(call, error, secrets)
        finally:
            current_call.reset(token)
        if outcome.status is not Status.FAILED:
            outcome.served_by = self._capability.name
        return outcome


def _outcome_of(call: Call, error: Exception, secrets: Secrets) -> Outcome:
    match error:
        case Refusal():
            return Outcome(
                Status.FAILED,
                ErrorCode.HANDLER_ERROR,
                data=secrets.scrub_json(error.data),
                refusal=secrets.scrub(error.message),
                http_status=error.http_status,
            )
        case Denied():
            call.trace.detail["rule"] = str(error)
            return Outcome.failed(ErrorCode.AUTH_DENIED, _DENIED(call.language, reason=error))
        case BadArgument():
            return Outcome.failed(ErrorCode.INVALID_PARAMS, str(error))
        case Fault():
            error.detail = secrets.scrub(error.detail)
            return failure(call, error)
    # Its message is left out, because it may quote the backend's answer.
    logger.error("The executor of %s raised %s.", call.capability.name, type(error).__name__)
    return failure(call, Fault(FaultKind.CRASH, f"{type(error).__name__} in the executor"))
