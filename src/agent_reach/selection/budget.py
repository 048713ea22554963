"""Fitting ranked capabilities to a budget of tokens."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType

from agent_reach.formats.exports import FORMATS, Exports, Tool
from agent_reach.formats.prose import Detail
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.phrases import Language, Phrase
from agent_reach.selection.considerate import considerately
from agent_reach.selection.tokens import count_tokens
from agent_reach.selection.tool_list import ToolList

_OVER_BUDGET = Phrase(
    "The shortest list that offers {name} takes {tokens} tokens, over the budget of {budget}. "
    "Raise max_tokens, or give that tool a smaller schema.",
    "包含 {name} 的最短工具列表需要 {tokens} 个 token，超出了 {budget} 的预算。"
    "请调高 max_tokens，或精简该工具的参数定义。",
)

_LIKELY = 10
"""So many candidates get a place before any but the best gets its prose. Later ones are seldom right."""
_MOST_SKIPPED = 3
"""A tool that is too large gives way to smaller ones, but the list is not padded with any that fit."""
_ANY = float("inf")
_OPENING_TOKENS = 2
"""Of `[{"`, before the first key."""
_ALL_BUT_ENDING = re.compile(r".*[A-Za-z0-9]", re.DOTALL)
_NO_HINTS: Mapping[str, str] = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class _Priced:
    """A tool and its tokens in each format.

    A token never spans the start of a definition's first key. Counted from there to the same place in the
    next, or to the closing bracket, the tools of a list add up to exactly the list's count.
    """

    tool: Tool
    hint: str
    followed: tuple[int, ...]
    last: tuple[int, ...]
    most: int


class _Prices:
    def __init__(self, catalogue: Catalogue) -> None:
        self._exports = catalogue.derived(Exports)
        self._priced: dict[tuple[str, Detail, bool], _Priced] = {}

    def of(self, capability: Capability, detail: Detail, hint: str) -> _Priced:
        key = (capability.name, detail, not hint)
        priced = self._priced.get(key)
        if priced is None or priced.hint != hint or priced.tool.capability is not capability:
            tool = self._exports.tool(capability, detail, hint)
            texts = [tool.text(format).removeprefix('{"') for format in FORMATS]
            followed = tuple(count_tokens(text + ',{"') for text in texts)
            last = tuple(
                tokens + _closing_cost(_ending(text)) for tokens, text in zip(followed, texts, strict=True)
            )
            priced = self._priced[key] = _Priced(tool, hint, followed, last, max(followed + last))
        return priced


def _ending(text: str) -> str:
    """What follows its last ASCII letter or digit. What comes next can change no token before that."""
    return _ALL_BUT_ENDING.sub("", text, count=1)


@lru_cache(maxsize=1024)
def _closing_cost(ending: str) -> int:
    """The tokens that closing the list takes, beyond those of going on to another tool."""
    return count_tokens(ending + "]") - count_tokens(ending + ',{"')


class _Basket:
    """The tools taken so far, in order, and the tokens left."""

    def __init__(self, prices: _Prices, hints: Mapping[str, str], room: float) -> None:
        self._prices = prices
        self._hints = hints
        self.room = room
        self.taken: dict[str, _Priced] = {}

    def take(self, capability: Capability, detail: Detail, *, spare: float = 0) -> bool:
        """Add it, or change its detail, if that leaves `spare` tokens."""
        name = capability.name
        priced = self._prices.of(
            capability, detail, "" if detail is Detail.BARE else self._hints.get(name, "")
        )
        held = self.taken.get(name)
        room = self.room - priced.most + (held.most if held else 0)
        if room < spare:
            return False
        self.taken[name], self.room = priced, room
        return True

    def enrich(self, capability: Capability, *, spare: float = 0) -> None:
        """Give it as much of its prose as leaves `spare` tokens."""
        if not self.take(capability, Detail.FULL, spare=spare):
            self.take(capability, Detail.SHORT, spare=spare)


@considerately()
def fit(
    catalogue: Catalogue,
    ranked: Sequence[str],
    *,
    max_tokens: int | None,
    language: Language,
    builtins: Sequence[Capability] = (),
    hints: Mapping[str, str] = _NO_HINTS,
) -> ToolList:
    """The best of `ranked` that fit, in every format. The first and the built-ins are always offered."""
    prices = catalogue.derived(_Prices)
    room = _ANY if max_tokens is None else max_tokens - _OPENING_TOKENS
    basket = _Basket(prices, hints, room)
    whole = all(basket.take(builtin, Detail.FULL) for builtin in builtins) and all(
        basket.take(catalogue.capabilities[name], Detail.FULL) for name in ranked
    )
    if not whole:
        basket = _Basket(prices, hints, room)
        _fill(basket, catalogue, ranked, builtins)

    extras = [basket.taken.pop(builtin.name) for builtin in builtins]
    chosen = list(basket.taken.values())
    tokens = _tokens(chosen + extras)
    warning = None
    if max_tokens is not None and tokens > max(max_tokens, 0):
        name = (chosen + extras)[0].tool.capability.name
        warning = _OVER_BUDGET(language, name=name, tokens=tokens, budget=max_tokens)
    tools, offered = tuple(item.tool for item in chosen), tuple(item.tool for item in extras)
    return ToolList(tools, offered, tokens, warning is not None, warning)


def _fill(
    basket: _Basket, catalogue: Catalogue, ranked: Sequence[str], builtins: Sequence[Capability]
) -> None:
    """Spend the budget on what most helps a right call: being offered at all, then prose, best first."""
    likely = [catalogue.capabilities[name] for name in ranked[:_LIKELY]]
    best = likely[:1]
    half = max(basket.room / 2, 0)
    for capability in (*best, *builtins):
        basket.take(capability, Detail.BARE, spare=-_ANY)
    for capability in best:
        basket.enrich(capability, spare=half)
    rivals = [capability for capability in likely[1:] if basket.take(capability, Detail.BARE)]
    for capability in best:
        basket.enrich(capability)

    others = [*builtins, *rivals]
    for capability in others:
        basket.take(capability, Detail.SHORT)
    skipped = len(likely) - len(best) - len(rivals)
    for name in ranked[_LIKELY:]:
        if skipped >= _MOST_SKIPPED:
            break
        if basket.take(catalogue.capabilities[name], Detail.SHORT):
            others.append(catalogue.capabilities[name])
        else:
            skipped += 1
    for capability in others:
        basket.take(capability, Detail.FULL)


def _tokens(tools: list[_Priced]) -> int:
    if not tools:
        return 0
    rows = [tool.followed for tool in tools[:-1]] + [tools[-1].last]
    return _OPENING_TOKENS + max(map(sum, zip(*rows, strict=True)))
