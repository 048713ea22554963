"""Shortening a history: finished steps give way to their snapshots, and every call keeps its result."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from agent_reach.call import Call, Scope
from agent_reach.config.defaults import Defaults
from agent_reach.formats.dialects import Step, steps_in, with_results
from agent_reach.formats.messages import Answer
from agent_reach.model.capability import FIND_TOOLS, READ_RESULT
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.json import Json, JsonObject, dumps, object_in
from agent_reach.model.phrases import Language, Phrase
from agent_reach.records.recorder import Recorder
from agent_reach.resolving import resolve, stand_in
from agent_reach.results.handles import Handles
from agent_reach.results.parsing import parsed
from agent_reach.results.snapshots import key_outputs
from agent_reach.selection.tokens import count_tokens

M = TypeVar("M")

KEEP_ROUNDS = 2
MIN_SAVING_TOKENS = 2000
_SNAPSHOT_TOKENS = 200
"""With its wrapping. A result that is not much longer stays as it is."""
_SAID_BESIDE = ("message", "notes")
_WRAPPING = {"result", "left_out", "handle", *_SAID_BESIDE}
_REST = Phrase("read_result has the rest.", "其余内容可用 read_result 读取。")
_REST_GONE = Phrase("Key fields only.", "仅保留关键字段。")


@dataclass(frozen=True, slots=True)
class _Finished:
    step: Step
    value: Json
    wrapping: JsonObject
    """What the result said beside its value."""
    outputs: JsonObject

    def snapshot(self, language: Language, handle: str | None = None) -> tuple[Step, Answer]:
        handle = handle or self.wrapping.get("handle")
        rest = {"handle": handle, "note": _REST(language)} if handle else {"note": _REST_GONE(language)}
        # That an answer was partial, stale or a duplicate matters for as long as its values do.
        said = {key: self.wrapping[key] for key in _SAID_BESIDE if key in self.wrapping}
        return self.step, Answer(self.step.call, dumps({"snapshot": self.outputs, **rest, **said}))


def compact(
    messages: Sequence[M],
    *,
    keep_rounds: int = KEEP_ROUNDS,
    min_saving_tokens: int = MIN_SAVING_TOKENS,
    language: Language = "en",
) -> list[M]:
    """For Chat Completions, Responses, Anthropic or Gemini messages. `messages` is not changed.

    A changed prefix loses the prompt cache, so nothing changes until at least `min_saving_tokens` can go at
    once. `Session.compact` also keeps the rest of each result for `read_result`.
    """
    finished = _finished(messages, Catalogue(), keep_rounds, min_saving_tokens)
    return with_results(messages, (each.snapshot(language) for each in finished))


class Compactor:
    def __init__(
        self, defaults: Defaults, catalogue: Callable[[], Catalogue], handles: Handles, recorder: Recorder
    ) -> None:
        self._defaults = defaults
        self._catalogue = catalogue
        self._handles = handles
        self._recorder = recorder

    async def compact(
        self,
        scope: Scope,
        messages: Sequence[M],
        *,
        keep_rounds: int = KEEP_ROUNDS,
        min_saving_tokens: int = MIN_SAVING_TOKENS,
    ) -> list[M]:
        """As `compact`, with a handle in each snapshot. Nothing changes if the rest cannot be stored."""
        catalogue = self._catalogue()
        finished = await asyncio.to_thread(_finished, messages, catalogue, keep_rounds, min_saving_tokens)

        async def snapshot(each: _Finished) -> tuple[Step, Answer]:
            if "handle" in each.wrapping:
                return each.snapshot(scope.language)
            trace = self._recorder.begin("call", scope, catalogue)
            owner = Call(trace.id, stand_in(each.step.call.name), catalogue, scope, trace, None)
            # What the model once saw whole must come back in one read.
            room = max(self._defaults.result_chars, len(each.step.text)) + _SNAPSHOT_TOKENS
            return each.snapshot(scope.language, await self._handles.keep(owner, dumps(each.value), room))

        try:
            return with_results(messages, await asyncio.gather(*map(snapshot, finished)))
        except StateUnavailable:
            return list(messages)


def _finished(
    messages: Sequence[object], catalogue: Catalogue, keep_rounds: int, min_saving_tokens: int
) -> list[_Finished]:
    steps = steps_in(messages)
    old = [
        step
        for step in steps
        if step.round <= steps[-1].round - keep_rounds
        and step.call.name != FIND_TOOLS
        and not step.text.startswith('{"snapshot":')
    ]
    # A token is at least a byte, which spares most histories the counting.
    if sum(len(step.text.encode(errors="replace")) for step in old) < min_saving_tokens:
        return []
    savings = [(step, count_tokens(step.text) - _SNAPSHOT_TOKENS) for step in old]
    worth_it = [(step, saving) for step, saving in savings if saving > _SNAPSHOT_TOKENS // 4]
    if sum(saving for _, saving in worth_it) < min_saving_tokens:
        return []
    return [_summed_up(step, catalogue) for step, _ in worth_it]


def _summed_up(step: Step, catalogue: Catalogue) -> _Finished:
    value = parsed(step.text)
    wrapping = object_in(value)
    wrapped = len(wrapping) > 1 or step.call.name == READ_RESULT
    if wrapped and "result" in wrapping and wrapping.keys() <= _WRAPPING:
        value = wrapping["result"]
    else:
        wrapping = {}
    unstated = stand_in(step.call.name)
    # A template's sentence has none of the fields that a manifest names.
    outputs = key_outputs(resolve(catalogue, step.call.name) or unstated, value) or key_outputs(
        unstated, value
    )
    return _Finished(step, value, wrapping, dict(outputs))
