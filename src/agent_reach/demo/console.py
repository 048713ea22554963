"""The console, over a day at the help desk. The visitors are scripted; every trace is of a real call."""

import math
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from random import Random

from agent_reach.clock import Clock
from agent_reach.console.logins import Logins
from agent_reach.demo.desk import Desk
from agent_reach.demo.first_look import best_desk
from agent_reach.demo.scenes import SCENES, play
from agent_reach.demo.visits import LEFT_OPEN, MISSED, USUAL, Visit
from agent_reach.gateway.app import create_app
from agent_reach.gateway.server import Server
from agent_reach.gateway.serving import listen
from agent_reach.model.json import JsonObject
from agent_reach.model.phrases import Language, Phrase
from agent_reach.session import Session
from agent_reach.stores.keys import KeyStore, Rights
from agent_reach.testing.faults import Faults, InjectedFault, ServerError

_STEP_S, _STEPS = 900, 95
_DAY_S = _STEPS * _STEP_S + 300
"""A little short of a day, so that the overview's last 24 hours hold all of it."""
_OUTAGES = {"products": range(57, 60), "billing": range(22, 23)}
"""By backend, in steps."""
_SCENES_AT = [0, 0, 0, *(number * 90 // (len(SCENES) - 3) for number in range(1, len(SCENES) - 2))]
"""The opening scenes say "yesterday", so they are played on the day for which the shop's data was made."""
_REVISIONS: dict[int, tuple[JsonObject, Phrase]] = {
    35: ({"cache_ttl_ms": 300_000}, Phrase("Cache quotes for longer", "延长运费报价的缓存时间")),
    80: ({"cache_ttl_ms": 120_000, "timeout_ms": 1500}, Phrase("Keep quotes fresher", "让运费报价更及时")),
}
_USUAL_S = {"billing": 0.12, "products": 0.09, "stores": 0.05}
_SELECTING = 0.2
"""The share of visits that begin by selecting tools, which costs more time than all the rest."""
_ROUTE = {
    "intent": "check_stock",
    "primary_paths": ["product.stock"],
    "fallback_paths": ["product.search", "human_handoff"],
}

_PLAYING = Phrase(
    "Playing a day of scripted visitors through the gateway, on a fast clock…",
    "正在用加速的时钟，让脚本模拟的访客通过网关完成一天的请求……",
)
_NO_MODEL = Phrase("Tools are matched by words alone. {why}", "仅按词语匹配工具。{why}")
_READY = Phrase(
    "The console is ready. This link logs you in; Ctrl-C stops it.\n\n  {link}\n",
    "控制台已就绪。打开下面的链接即可登录，按 Ctrl-C 退出。\n\n  {link}\n",
)


class _HastyClock(Clock):
    """Real time that starts in the past, and catches up by skipping waits."""

    def __init__(self, behind_s: float) -> None:
        self._behind_s = behind_s
        self._skipped_s = 0.0

    def now(self) -> float:
        return time.time() - self._behind_s

    def monotonic(self) -> float:
        return time.monotonic() + self._skipped_s

    def skip(self, seconds: float) -> None:
        """Never past the present."""
        seconds = min(max(seconds, 0), self._behind_s)
        self._skipped_s += seconds
        self._behind_s -= seconds


class _Backend(Faults):
    """Takes about `usual_s` over each request, by the clock alone."""

    def __init__(self, usual_s: float, clock: _HastyClock, random: Random) -> None:
        super().__init__()
        self.failing = 0.0
        self._usual_s, self._clock, self._random = usual_s, clock, random

    def draw(self) -> InjectedFault | None:
        self._clock.skip(self._usual_s * self._random.lognormvariate(0, 0.45))
        return ServerError(503) if self._random.random() < self.failing else None


@dataclass(frozen=True, slots=True)
class _Day:
    desk: Desk
    clock: _HastyClock
    random: Random

    async def play(self) -> None:
        shop, start, scenes = self.desk.shop, self.clock.now(), play(self.desk)
        backends = {name: _Backend(_USUAL_S.get(name, 0.07), self.clock, self.random) for name in shop.faults}
        for step in range(_STEPS):
            for _ in range(_SCENES_AT.count(step)):
                await anext(scenes)
            shop.faults |= backends
            for name, backend in backends.items():
                backend.failing = 1 if step in _OUTAGES.get(name, ()) else 0.01
            await self._serve(step, start + step * _STEP_S)
            if step in _REVISIONS:
                await self._revise(*_REVISIONS[step])
        await self._leave_work()

    async def _serve(self, step: int, start: float) -> None:
        random = self.random
        visitors = round(10 - 4 * math.cos(math.tau * (step - 8) / _STEPS) + random.uniform(-2, 2))
        for number in range(visitors):
            self.clock.skip(start + number / visitors * _STEP_S - self.clock.now())
            await self._visit(random.choice(USUAL), selects=random.random() < _SELECTING)
        if step % 8 == 0:
            await self._session().select(random.choice(MISSED)(self.desk.language))

    async def _revise(self, change: JsonObject, note: Phrase) -> None:
        reach = self.desk.reach
        manifest = reach.capabilities["logistics.quote"].manifest() | change
        await reach.runtime.publisher.publish(manifest, author="ops", note=note(self.desk.language))

    async def _leave_work(self) -> None:
        """A breaker that is open, and something of each kind for the inbox."""
        faults = self.desk.shop.faults
        faults["stores"] = faults["kb"] = Faults.always(ServerError(503))
        for visit in LEFT_OPEN:
            await self._visit(visit)
            self.clock.skip(10)
        self.clock.skip(_DAY_S)
        faults |= {name: Faults() for name in faults if name != "stores"}

    def _session(self, user: str | None = None) -> Session:
        return self.desk.reach.session(user=user or f"u{self.random.randrange(3, 60)}", role="customer")

    async def _visit(self, visit: Visit, *, selects: bool = True) -> None:
        session = self._session(visit.user)
        words = Phrase(visit.en, visit.zh)(self.desk.language)
        if visit.capability is None:
            await session.route(words)
            return
        if selects:
            await session.select(words)
        else:
            session.turn(words)
        await session.call(visit.capability, visit.arguments)


@asynccontextmanager
async def busy_desk(
    language: Language, embedder: str | None, say: Callable[[str], None]
) -> AsyncIterator[Desk]:
    clock = _HastyClock(_DAY_S)
    async with best_desk(language, embedder, clock=clock, routes=[_ROUTE]) as (desk, failure):
        if failure:
            say(_NO_MODEL(language, why=failure))
        say(_PLAYING(language))
        await _Day(desk, clock, Random(7)).play()
        yield desk


async def login_link(desk: Desk) -> str:
    """For a supervisor who also administers."""
    runtime = desk.reach.runtime
    keys = KeyStore(runtime.database, runtime.clock)
    key, _ = await keys.create("s1", runtime.config.local.tenant, Rights("supervisor", admin=True))
    return await Logins(runtime.values).link(key)


async def serve_console(
    language: Language, embedder: str | None, port: int, say: Callable[[str], None]
) -> None:
    with listen("127.0.0.1", port) as listening:
        async with busy_desk(language, embedder, say) as desk:
            link = f"http://127.0.0.1:{listening.getsockname()[1]}{await login_link(desk)}"
            server = Server(create_app(desk.reach))
            # uvicorn raises the signal again when it has stopped, which would cut the desk's closing short.
            for each in (signal.SIGINT, signal.SIGTERM):
                signal.signal(each, server.handle_exit)
            say(_READY(language, link=link))
            await server.serve([listening])
