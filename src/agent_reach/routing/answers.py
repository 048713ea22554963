"""Reading the user's reply to a question."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from agent_reach.model.json import JsonObject
from agent_reach.routing.fields import Field
from agent_reach.routing.mentions import Mention, bare_values, contested, mentions
from agent_reach.routing.questions import MOST_LISTED
from agent_reach.routing.records import Option, pointed_at

_PUNCTUATION = " \t\n.,!?;:~()。，、！？；：…"
_YES = re.compile(
    r"(?:(?:是的?|对的?|嗯+|好的?|没错|可以|y|yes|yeah|yep|ok|okay|sure|right|correct|please)[ ,啊呀]*)+",
    re.I,
)
_DROPPED = re.compile(
    r"(?:算了|不用了?|不[查办要]了|取消|没事了?|谢谢|never ?mind|forget it|cancel|no thanks|[ ,吧])+", re.I
)
_NO_ANSWER = re.compile(
    r"不知道|不清楚|不记得|忘了|忘记|找不到|没有|不是|不对|[吗呢?？]|怎么|什么|\b(?:no|not|don'?t|dunno|forgot|can'?t|what|why|how)\b",
    re.I,
)
_REFUSAL = re.compile(r"不是|不对|都不|\b(?:no|not|neither)\b", re.I)
_ORDINALS = (
    "1|一|first|1st|前者|former",
    "2|二|second|2nd|后者|latter",
    "3|三|third|3rd",
    "4|四|fourth|4th",
    "5|五|fifth|5th",
)
_FILLER = re.compile(
    r"[我的是就这那个一单号吧啊呀哦嗯了在]|订单|编号|应该|好像"
    r"|\b(?:it|it's|its|is|the|my|that|this|one|in|on|number|no|id|order|oh|ok|sure|i|think|please)\b",
    re.I,
)
_LONGEST_BARE_ANSWER = 100


@dataclass(frozen=True, slots=True)
class Pending:
    """A question that waits for the next turn."""

    utterance: str
    intents: list[str]
    capabilities: list[str]
    match: float
    options: dict[str, list[Option]] = field(default_factory=dict)
    """The fields that were asked for."""


def drops_it(text: str) -> bool:
    return _DROPPED.fullmatch(text.strip(_PUNCTUATION)) is not None


def refuses(text: str) -> bool:
    return _REFUSAL.search(text) is not None


def pick(text: str, count: int) -> int | None:
    """Which of a numbered list "第二个" or "the first one" names. With one item, "yes" names it."""
    text = text.strip(_PUNCTUATION)
    if count == 1 and _YES.fullmatch(text):
        return 0
    for index, words in enumerate(_ORDINALS[: min(count, MOST_LISTED)]):
        if re.fullmatch(rf"(?:the |option |选|要)?第?(?:{words})(?:个|种|单| one)?吧?", text, re.IGNORECASE):
            return index
    return None


def typed_answers(
    fields: list[Field], options: dict[str, list[Option]], text: str, now: datetime, *, is_write: bool
) -> tuple[JsonObject, str]:
    """The asked values that a reply plainly gives, and whatever else it says."""
    said = mentions(fields, text, now, is_write=is_write)
    said = {name: found for name, found in said.items() if name not in contested(said)}
    unanswered = [each for each in fields if each.name not in said]
    if len(unanswered) == 1:
        only, listed = unanswered[0], options[unanswered[0].name]
        if listed and (index := pick(text, len(listed))) is not None:
            return {only.name: listed[index].value}, ""
        rest = _blanked(text, said)
        described = pointed_at(listed, rest, now) if listed else None
        by_record = [Mention(each.value, 0, 0) for each in described or ()]
        said[only.name] = by_record or bare_values(only, rest)
    answers = {
        name: found[0].value for name, found in said.items() if len({str(each.value) for each in found}) == 1
    }
    rest = _blanked(text, said)
    for each in fields:
        rest = rest.replace(each.label, " ")
    return answers, rest if len(re.sub(r"\W", "", _FILLER.sub("", rest))) > 2 or not answers else ""


def whole_answer(fields: list[Field], text: str) -> JsonObject:
    """A short reply to a question about one free-text field is its value."""
    value = text.strip(_PUNCTUATION)
    if len(fields) != 1 or not fields[0].is_free_text or fields[0].is_identifier or _NO_ANSWER.search(text):
        return {}
    fits = 0 < len(value) <= _LONGEST_BARE_ANSWER and fields[0].shape.accepts(value)
    return {fields[0].name: value} if fits else {}


def _blanked(text: str, said: dict[str, list[Mention]]) -> str:
    for mention in (mention for found in said.values() for mention in found):
        text = text[: mention.start] + " " * (mention.end - mention.start) + text[mention.end :]
    return text
