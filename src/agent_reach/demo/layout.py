"""The demo on a terminal."""

import json

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from agent_reach.demo.conversation import Line, Played, Speaker
from agent_reach.demo.desk import CATALOGUE
from agent_reach.model.json import Json
from agent_reach.model.phrases import Language, Phrase
from agent_reach.model.result import ANSWERED, Status

_TITLE = Phrase("Agent-Reach at a help desk", "Agent-Reach 客服演示")
_INTRODUCTION = Phrase(
    "The shop is invented and the model's calls are scripted. Everything else is real: HTTP on this "
    "machine, and the answers. --json shows each exactly as a model reads it.",
    "商店数据是虚构的，模型的调用是预先写好的脚本。其余都是真实运行：本机 HTTP 请求和每条结果。"
    "加 --json 可查看模型读到的原文。",
)
_WITHOUT_MODEL = Phrase(
    "The embedding model is not available, so tools are ranked by their words alone (`lexical`).",
    "向量模型不可用，本次仅按词语匹配工具（lexical）。",
)
_ENDING = Phrase(
    "All of this is set up by the YAML in {folder}\nFor your own systems, run `reach init`.",
    "以上行为全部来自 YAML 配置，见 {folder}\n接入你自己的系统，请运行 reach init。",
)
_MORE = Phrase(" … and {count} more", " …… 另有 {count} 条")
_SPEAKERS: dict[Speaker, tuple[Phrase, str]] = {
    "customer": (Phrase("customer", "顾客"), "bold"),
    "model": (Phrase("model", "模型"), "cyan"),
    "reach": (Phrase("reach", "Reach"), ""),
    "supervisor": (Phrase("supervisor", "主管"), "magenta"),
    "shop": (Phrase("shop", "商店"), "italic"),
}
_ITEMS_SHOWN = 2


def heading(language: Language) -> RenderableType:
    return Group(Rule(Text(_TITLE(language), "bold")), Text(_INTRODUCTION(language), "dim"))


def without_model(reason: str, language: Language) -> RenderableType:
    return Group(Text(_WITHOUT_MODEL(language), "yellow"), Text(reason, "dim"))


def ending(language: Language) -> RenderableType:
    return Text(f"\n{_ENDING(language, folder=CATALOGUE)}\n", "dim")


def scene_layout(number: int, played: Played, language: Language) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right", style="dim", no_wrap=True, min_width=10 if language == "en" else 6)
    grid.add_column(overflow="fold")
    for line in played.lines:
        grid.add_row(_SPEAKERS[line.speaker][0](language), _text(line, language))
    return Group(Text(f"\n{number}. {played.title}", "bold blue"), grid)


def _text(line: Line, language: Language) -> Text:
    text = Text(style=_SPEAKERS[line.speaker][1])
    if line.status is not None:
        colour = "green" if line.status in ANSWERED else "red" if line.status == Status.FAILED else "yellow"
        text.append(f"{line.error or line.status} ", f"bold {colour}")
    try:
        value = json.loads(line.text)
    except ValueError:
        return text.append(line.text)
    return text.append(_spread(value, language))


def _spread(value: Json, language: Language) -> Text:
    """Compact JSON with room to wrap, its notes on lines of their own, and a long list cut short."""
    beside = value if isinstance(value, dict) and "result" in value else {"result": value}
    result, notes = beside.pop("result"), beside.pop("notes", [])
    if isinstance(result, list) and (more := len(result) - _ITEMS_SHOWN) > 0:
        shown = Text(_json(result[:_ITEMS_SHOWN])[:-1]).append(_MORE(language, count=more), "dim").append("]")
    else:
        shown = Text(result if isinstance(result, str) else _json(result))
    rest = [Text(_json(beside))] if beside else []
    return Text("\n").join([shown, *rest, *(Text(note, "yellow") for note in notes)])


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
