"""The help desk: the shop, with Agent-Reach in front of it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

from agent_reach.clock import Clock
from agent_reach.demo.sample import Sample
from agent_reach.demo.shop import Shop
from agent_reach.model.phrases import Language
from agent_reach.reach import Reach

CATALOGUE = Path(__file__).with_name("catalogue")
_WRITTEN_ADDRESS = "http://127.0.0.1:8780"
_ZONE = ZoneInfo("Asia/Shanghai")

_ENGLISH_TEMPLATES = {
    "logistics.track": "Order {order_no} ({item}) is at {position}, sent by {carrier} for {arrives_on}.",
    "refund.create": "Refunded {amount} yuan on order {order_no}. The refund number is {refund_no}.",
    "account.points": "You are a {level} member with {points} points, which expire on {expires_on}.",
}


@dataclass(frozen=True, slots=True)
class Desk:
    reach: Reach
    shop: Shop
    language: Language


@asynccontextmanager
async def open_desk(
    language: Language, *, clock: Clock | None = None, **settings: Any
) -> AsyncIterator[Desk]:
    """A fresh shop and state, in a temporary folder. `settings` replace keys of the demo's reach.yaml."""
    clock = clock or Clock()
    sample = Sample(datetime.fromtimestamp(clock.now(), _ZONE).date(), language)
    settings = {"language": language, "timezone": _ZONE.key} | settings
    if language == "en":
        templates = {name: {"result": {"template": text}} for name, text in _ENGLISH_TEMPLATES.items()}
        settings = {"capabilities": templates} | settings
    with TemporaryDirectory(prefix="reach-demo-") as folder:
        async with (
            Shop(sample, clock).open() as shop,
            Reach.load(_copy_catalogue(Path(folder), shop.url), clock=clock, **settings) as reach,
        ):
            yield Desk(reach, shop, language)


def _copy_catalogue(folder: Path, shop_url: str) -> Path:
    for source in CATALOGUE.rglob("*.yaml"):
        copy = folder / source.relative_to(CATALOGUE)
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(
            source.read_text(encoding="utf-8").replace(_WRITTEN_ADDRESS, shop_url), encoding="utf-8"
        )
    return folder / "reach.yaml"
