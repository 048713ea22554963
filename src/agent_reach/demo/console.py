"""The console, over a day at the help desk. The visitors are scripted; every trace is of a real call."""

import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from random import Random

from agent_reach.clock import Clock
from agent_reach.console.logins import Logins
from agent_reach.demo.desk import Desk, open_desk
from agent_reach.demo.scenes import play
from agent_reach.demo.visits import LEFT_OPEN, MISSED, USUAL, Visit
from agent_reach.gateway.app import create_app
from agent_reach.gateway.serving import Server, listen
from agent_reach.model.errors import ReachError
from agent_reach.model.phrases import Language, Phrase
from agent_reach.stores.keys import KeyStore, Rights
from agent_reach.testing.faults import Faults, InjectedFault, ServerError

DAY_S = 86_400
_STEP_S = 900
_OUTAGES = {"products": range(57, 60), "billing": range(22, 23)}
"""By backend, in steps of the day."""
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


class HastyClock(Clock):
    """Real time, in which waits can be skipped."""

    def __init__(self) -> None:
        self._skipped_s = self._behind_s = 0.0

    def now(self) -> float:
        return time.time() - self._behind_s

    def monotonic(self) -> float:
        return time.monotonic() + self._skipped_s

    def go_back(self, seconds: float) -> None:
        self._behind_s = seconds

    def skip(self, seconds: float) -> None:
        """Never past the present."""
        seconds = min(max(seconds, 0), self._behind_s)
        self._skipped_s += seconds
        self._behind_s -= seconds


class _Backend(Faults):
    """Takes about `usual_s` over each request, by the clock alone."""

    def __init__(self, usual_s: float, clock: HastyClock, random: Random) -> None:
        super().__init__()
        self.failing = 0.0
        self._usual_s, self._clock, self._random = usual_s, clock, random

    def draw(self) -> InjectedFault | None:
        self._clock.skip(self._usual_s * self._random.lognormvariate(0, 0.45))
        return ServerError(503) if self._random.random() < self.failing else None


@dataclass(frozen=True, slots=True)
class _Day:
    desk: Desk
    clock: HastyClock
    random: Random

    async def play(self, length_s: int) -> None:
        shop, steps = self.desk.shop, length_s // _STEP_S
        backends = {name: _Backend(_USUAL_S.get(name, 0.07), self.clock, self.random) for name in shop.faults}
        shop.faults |= backends
        self.clock.go_back(length_s)
        start = self.clock.now()
        for step in range(steps):
            for name, backend in backends.items():
                backend.failing = 0.8 if step in _OUTAGES.get(name, ()) else 0.01
            visitors = round(10 - 4 * math.cos(math.tau * (step - 8) / 96) + self.random.uniform(-2, 2))
            for number in range(visitors):
                self.clock.skip(start + (step + number / visitors) * _STEP_S - self.clock.now())
                await self._visit(self.random.choice(USUAL), selects=self.random.random() < _SELECTING)
            if step % 8 == 0:
                await self._visit(self.random.choice(MISSED))
        self.clock.skip(length_s)
        shop.faults |= {name: Faults() for name in backends}

    async def leave_work(self) -> None:
        """A breaker that is open, and something of each kind for the inbox and the history."""
        async for _ in play(self.desk):
            pass
        reach, shop = self.desk.reach, self.desk.shop
        shop.faults["stores"] = shop.faults["kb"] = Faults.always(ServerError(503))
        for city in ("Xi'an", "Wuhan", "Xiamen"):
            await self._visit(Visit(f"Any shop in {city}?", "附近有门店吗？", "store.find", {"city": city}))
        for visit in LEFT_OPEN:
            await self._visit(visit)
        shop.faults["kb"] = Faults()
        quote = reach.capabilities["logistics.quote"].manifest()
        for change, note in _REVISIONS:
            quote |= change
            await reach.runtime.publisher.publish(quote, author="ops", note=note(self.desk.language))

    async def _visit(self, visit: Visit, *, selects: bool = True) -> None:
        user = visit.user or f"u{self.random.randrange(3, 60)}"
        session = self.desk.reach.session(user=user, role="customer")
        words = Phrase(visit.en, visit.zh)(self.desk.language)
        if visit.capability is None:
            await session.route(words)
            return
        if selects:
            await session.select(words)
        else:
            session.turn(words)
        await session.call(visit.capability, visit.arguments)


_REVISIONS = (
    ({"cache_ttl_ms": 300_000}, Phrase("Cache quotes for longer", "延长运费报价的缓存时间")),
    ({"timeout_ms": 1500, "retries": 2}, Phrase("Give up sooner, and try again", "缩短超时并增加重试")),
)


@asynccontextmanager
async def busy_desk(
    language: Language, embedder: str | None, say: Callable[[str], None], *, length_s: int = DAY_S
) -> AsyncIterator[Desk]:
    """With the default model if that can be had, since a first look must not depend on the network."""
    clock = HastyClock()
    async with open_desk(language, clock=clock, embedder=embedder, routes=[_ROUTE]) as desk:
        try:
            await desk.reach.runtime.offers.selector.similar(desk.reach.runtime.catalogue())
        except ReachError as error:
            if embedder is not None:
                raise
            say(_NO_MODEL(language, why=error))
        else:
            say(_PLAYING(language))
            day = _Day(desk, clock, Random(7))
            await day.play(length_s)
            await day.leave_work()
            yield desk
            return
    async with busy_desk(language, "lexical", say, length_s=length_s) as desk:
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
            say(_READY(language, link=link))
            await Server(create_app(desk.reach)).serve([listening])
