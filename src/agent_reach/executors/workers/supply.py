"""Starts, lends, watches and stops worker processes."""

import asyncio
import os
from collections import Counter, defaultdict, deque
from contextvars import Context

from agent_reach.clock import Clock, Timer
from agent_reach.config.root import Config
from agent_reach.egress import Egress
from agent_reach.executors.workers.messages import Load
from agent_reach.executors.workers.worker import Worker
from agent_reach.model.errors import Fault, FaultKind

_STARTS_AT_ONCE = os.cpu_count() or 1
_KEPT_APART = 4
"""Idle workers that stay with their own handlers, so that a failing one does not cost another its warmth."""
_LOOK_BUSY_S = 0.05
_LOOK_IDLE_S = 5.0


class Supply:
    def __init__(self, config: Config, egress: Egress, clock: Clock) -> None:
        self._config = config
        self._egress = egress
        self._clock = clock
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        """The longest unused first."""
        self._waiting: defaultdict[str, deque[asyncio.Future[Worker]]] = defaultdict(deque)
        self._starting: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self._look: Timer | None = None
        self._looks_often = False
        self._closed = False

    async def take(self, target: str) -> Worker:
        """A worker that has imported `target`: the first to come free or to finish starting."""
        if self._closed:
            raise _closed()
        self._look_again(often=True)
        for worker in reversed(self._idle):
            if target in worker.targets and worker.running:
                self._idle.remove(worker)
                return worker
        turn: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        self._waiting[target].append(turn)
        self._grow(target)
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.exception() is None:
                self.give_back(turn.result())
            elif turn in self._waiting[target]:
                self._waiting[target].remove(turn)
            raise

    def give_back(self, worker: Worker) -> None:
        if not worker.running:
            return
        for target in worker.targets:
            while waiting := self._waiting.get(target):
                if not (turn := waiting.popleft()).done():
                    turn.set_result(worker)
                    return
        worker.idle_since = self._clock.monotonic()
        self._idle.append(worker)

    async def aclose(self) -> None:
        self._closed = True
        if self._look:
            self._look.cancel()
        for task in self._tasks:
            task.cancel()
        for target in self._waiting:
            self._fail(target, _closed())
        for worker in self._all:
            worker.stop()
        await asyncio.gather(*self._tasks, *(worker.ended() for worker in self._all), return_exceptions=True)

    def _grow(self, target: str) -> None:
        while self._starting[target] < min(len(self._waiting[target]), _STARTS_AT_ONCE):
            self._starting[target] += 1
            task = asyncio.create_task(self._prepare(target), context=Context())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _prepare(self, target: str) -> None:
        limit_ms = self._config.workers.start_timeout_ms
        try:
            worker = (
                self._idle.pop(0) if len(self._idle) > _KEPT_APART else Worker(self._config, self._forget)
            )
            self._all.add(worker)
            self._look_again(often=True)
            with self._clock.timeout(limit_ms / 1000):
                await worker.load(Load(target, self._egress.pairs()))
            self.give_back(worker)
        except TimeoutError:
            detail = f"importing `{target}` took longer than workers.start_timeout_ms ({limit_ms})"
            self._fail(target, Fault(FaultKind.TIMEOUT, detail))
        except Fault as fault:
            self._fail(target, fault)
        finally:
            self._starting[target] -= 1
        self._grow(target)

    def _fail(self, target: str, fault: Fault) -> None:
        while waiting := self._waiting[target]:
            if not (turn := waiting.popleft()).done():
                turn.set_exception(Fault(fault.kind, fault.detail, sent=False))

    def _forget(self, worker: Worker) -> None:
        self._all.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)

    def _look_again(self, *, often: bool) -> None:
        if self._look and (self._looks_often or not often):
            return
        if self._look:
            self._look.cancel()
        self._looks_often = often
        self._look = self._clock.call_later(_LOOK_BUSY_S if often else _LOOK_IDLE_S, self._look_over)

    def _look_over(self) -> None:
        self._look = None
        for worker in self._all:
            worker.check_memory()
        stale = self._clock.monotonic() - self._config.workers.idle_ms / 1000
        while len(self._idle) > 1 and self._idle[0].idle_since <= stale:
            self._idle.pop(0).stop()
        if self._all:
            self._look_again(often=len(self._all) > len(self._idle))


def _closed() -> Fault:
    return Fault(FaultKind.UNREACHABLE, "the workers have been stopped", sent=False)
