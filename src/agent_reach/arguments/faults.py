"""What is wrong with a call's arguments, and the bounded message that lists it."""

from collections.abc import Sequence
from typing import TypeAlias

from agent_reach.model.json import Json, dumps
from agent_reach.model.phrases import Language, Phrase

Path: TypeAlias = tuple[str | int, ...]

_VALUE_CHARS = 60
_PATH_CHARS = 120
_LIST_CHARS = 400
_MESSAGE_CHARS = 2400

_HEADING = Phrase("The call was not made, because of its arguments:", "参数有误，调用未执行：")
_MORE_FAULTS = Phrase("- There are more faults than fit here.", "- 还有更多问题未列出。")
_NEXT_STEP = Phrase(
    "Correct them and call again. Ask the user for any value that you do not know.",
    "请改正后重新调用；不知道的值请询问用户。",
)
_MORE_VALUES = Phrase("{shown} and {count} more", "{shown} 及另外 {count} 个")


class BadArguments(Exception):
    """Arguments that cannot be used at all."""

    def __init__(self, phrase: Phrase, **fields: object) -> None:
        self.phrase = phrase
        self.fields = fields

    def sentence(self, language: Language) -> str:
        return self.phrase(language, **self.fields)


def report(faults: Sequence[str], language: Language) -> str:
    lines = [f"- {fault}" for fault in _fitting(faults, _MESSAGE_CHARS)]
    if len(lines) < len(faults):
        lines.append(_MORE_FAULTS(language))
    return "\n".join([_HEADING(language), *lines, _NEXT_STEP(language)])


def path_text(path: Path) -> str:
    """Such as `subs[0].name`."""
    return clipped("".join(map(_step_text, path)).removeprefix("."), _PATH_CHARS) or "arguments"


def quoted(value: Json) -> str:
    return clipped(dumps(value), _VALUE_CHARS)


def listed(values: Sequence[Json], language: Language) -> str:
    shown = _fitting([quoted(value) for value in values[:_LIST_CHARS]], _LIST_CHARS)
    text, left_out = ", ".join(shown), len(values) - len(shown)
    return _MORE_VALUES(language, shown=text, count=left_out) if left_out else text


def clipped(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else text[:max_chars] + "…"


def _step_text(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step and step.isprintable() else f"[{step!a}]"


def _fitting(texts: Sequence[str], max_chars: int) -> Sequence[str]:
    for count, text in enumerate(texts):
        max_chars -= len(text) + 2
        if max_chars < 0:
            return texts[: max(count, 1)]
    return texts
