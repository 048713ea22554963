"""One customer's conversation at the desk, written down as it happens."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from agent_reach.demo.desk import Desk
from agent_reach.demo.sample import CUSTOMER
from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.model.phrases import Phrase
from agent_reach.model.result import Result
from agent_reach.selection.tool_list import ToolList

Speaker: TypeAlias = Literal["customer", "model", "reach", "supervisor", "shop"]


@dataclass(frozen=True, slots=True)
class Line:
    speaker: Speaker
    text: str
    status: str | None = None
    error: str | None = None
    facts: JsonObject = field(default_factory=dict)
    """The figures in `text`, for programs."""


@dataclass(frozen=True, slots=True)
class Played:
    name: str
    title: str
    lines: list[Line]


class Conversation:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.shop = desk.shop
        self.session = desk.reach.session(user=CUSTOMER, role="customer", id="demo")
        self.lines: list[Line] = []

    def words(self, en: str, zh: str, /, **fields: object) -> str:
        return Phrase(en, zh)(self.desk.language, **fields)

    def note(self, speaker: Speaker, en: str, zh: str, /, **facts: Json) -> None:
        self.lines.append(Line(speaker, self.words(en, zh, **facts), facts=facts))

    async def ask(self, en: str, zh: str) -> ToolList:
        """The customer speaks, which starts a turn."""
        self.note("customer", en, zh)
        return await self.session.select(self.words(en, zh))

    async def call(self, name: str, **arguments: Json) -> Result:
        """The scripted model makes a call, as JSON text like a real one."""
        self.lines.append(Line("model", f"{name} {dumps(arguments)}"))
        return self.show(await self.session.call(name, dumps(arguments)))

    def show(self, result: Result) -> Result:
        facts = {"served_by": result.served_by, "trace_id": result.trace_id}
        self.lines.append(Line("reach", result.text, result.status, result.error, facts))
        return result
