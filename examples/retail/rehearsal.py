"""The tasks again, with a faulty network, a product that gets killed, and a caller that repeats blindly.

Waits are scaled down. Customers call at the same time, and each does their own tasks in turn.
"""

import asyncio
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from random import Random

from agent_reach.testing import Delay, FaultProxy, Faults, LostReply, Reset, ServerError, Throttle
from examples.retail.judge import DONE, Report, violations
from examples.retail.killable import KILLED
from examples.retail.replay import Replay, configuration

FAULT_RATE = 0.2
TIMEOUT_S = 0.5
DELAY_S = 0.7
SETTLE_S = 1.5
"""As in production, it must outlast the slowest request: here `DELAY_S`, and scheduling on a busy machine."""
PAUSES_S = (0.2, 0.3, 1.5, 3, 3, 3, 3)
"""Before each repeat. The first race a delayed request, and the last outwait the settling time."""
_REFUSALS = ("handler_error", "auth_denied")

FAULTS = (
    *(Delay(DELAY_S), ServerError(), Throttle(), Reset()),
    *(Delay(DELAY_S, after_commit=True), ServerError(504, after_commit=True), LostReply(), LostReply()),
)
HELP = {"none": None, "keys": "idempotency_header", "reconcile": "reconcile"}
"""What the backend offers, and the manifest field that uses it."""


@dataclass
class Findings:
    counts: Counter = field(default_factory=Counter)
    violations: list[str] = field(default_factory=list)
    """Each with what the caller was told."""
    unfinished: list[str] = field(default_factory=list)
    """The writes that never succeeded, in tasks that ended wrong."""


def settings(url, state, help, *, settle_s=SETTLE_S):
    """The example's configuration with only this kind of help."""
    config = configuration(url, state)
    unwanted = set(HELP.values()) - {HELP[help]}
    config["capabilities"] = {
        name: {key: value for key, value in fields.items() if key not in unwanted}
        for name, fields in config["capabilities"].items()
    }
    return config | {
        "defaults": {"timeout_ms": int(TIMEOUT_S * 1000)},
        "resilience": {"settle_ms": int(settle_s * 1000), "breaker_retry_ms": 500, "backoff_ms": 20},
    }


async def rehearse(retail, tasks, start_product, *, seed, kills, more_tries=0):
    """`start_product(url)` gives a context manager with the methods of `Killable`.

    A write that should succeed, and has not after the usual repeats, gets up to `more_tries`.
    """
    faults = Faults.at_rate(FAULT_RATE, seed=seed, among=FAULTS)
    async with (
        Replay(retail).running() as replay,
        FaultProxy(replay.url, faults) as proxy,
        start_product(proxy.url) as product,
    ):
        run = _Run(replay, proxy, product, more_tries)
        await run.play([retail.with_refund(task) for task in tasks], Random(seed), kills)
    run.findings.counts.update(requests=faults.requests, faulted=len(faults.injected))
    return run.findings


class _Run:
    def __init__(self, replay, proxy, product, more_tries):
        self.findings = Findings()
        self._replay = replay
        self._proxy = proxy
        self._product = product
        self._more_tries = more_tries
        self._writes_begun = asyncio.Semaphore(0)

    async def play(self, tasks, random, kills):
        by_customer = defaultdict(list)
        for task in tasks:
            by_customer[task.customer].append(task)
        writes = sum(action.is_write for task in tasks for action in task.actions)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._kill(writes, random, kills))
            for theirs in by_customer.values():
                group.create_task(self._customer(theirs, start_s=random.uniform(0, 1)))

    async def _kill(self, writes, random, kills):
        """Each kill comes a random moment after a random write begins."""
        fatal = set(random.sample(range(writes), kills))
        for number in range(writes):
            await self._writes_begun.acquire()
            if number in fatal:
                await asyncio.sleep(random.uniform(0, 0.01))
                await self._product.kill_and_restart()
                self.findings.counts["kills"] += 1

    async def _customer(self, tasks, start_s):
        await asyncio.sleep(start_s)
        for task in tasks:
            self._replay.begin(task, alone=False)
            first_entry = len(self._replay.service.journal)
            heard = [(action, await self._insist(task, action)) for action in task.actions]
            await asyncio.sleep(0.05)
            await self._proxy.drained()
            self._judge(task, heard, self._replay.service.journal[first_entry:])

    async def _insist(self, task, action):
        if action.is_write:
            self._writes_begun.release()
        reports = []
        for pause_s in (0, *PAUSES_S):
            # A refusal is repeated too, but waiting before that would only lengthen the run.
            if reports and reports[-1].error not in _REFUSALS:
                await asyncio.sleep(pause_s)
            reports.append(await self._try(task, action))
            if reports[-1].status in DONE:
                break
        for _ in range(self._more_tries):
            if (
                reports[-1].status in DONE
                or reports[-1].error in _REFUSALS
                or not self._is_owed(task, action)
            ):
                break
            await asyncio.sleep(1)
            reports.append(await self._try(task, action))
        return reports

    def _is_owed(self, task, action):
        status, _ = self._replay.retail.expected(task).answers[task.actions.index(action)]
        return action.is_write and status == 200

    async def _try(self, task, action):
        return Report(*await self._product.call(task, action), at=time.time())

    def _judge(self, task, heard, journal):
        counts = self.findings.counts
        ended_right = self._replay.ended_right(task, alone=False)
        counts.update({"tasks": 1, "tasks right": ended_right})
        for action, reports in heard:
            if not action.is_write:
                continue
            entries = [e for e in journal if (e.tool, e.arguments) == (action.tool, action.arguments)]
            found = violations(reports, entries)
            counts.update(["writes", *found])
            counts["cut off by a kill"] += any(report.status == KILLED for report in reports)
            counts["left unknown"] += reports[-1].status == "outcome_unknown"
            if found or (not ended_right and reports[-1].status not in DONE):
                told = [(r.status, r.error, r.text[:80], round(r.at % 100, 2)) for r in reports]
                reached = [(entry.applied, round(entry.at % 100, 2)) for entry in entries]
                (self.findings.violations if found else self.findings.unfinished).append(
                    f"task {task.id} {action.tool}: {found} {told} journal {reached}"
                )
