"""The last step of a call: from its outcome to the result that its caller gets."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from agent_reach.call import Call, Outcome
from agent_reach.config.root import Config
from agent_reach.model.caller import Caller
from agent_reach.model.capability import FIND_TOOLS, READ_RESULT
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.json import Json, dumps, plain
from agent_reach.model.result import ANSWERED, Result, Status
from agent_reach.model.shaping import ResultSpec
from agent_reach.results.attachments import without_hidden_fields
from agent_reach.results.handles import Handles
from agent_reach.results.hiding import Hider
from agent_reach.results.parsing import dumps_in_steps, is_long, parsed
from agent_reach.results.views import viewed
from agent_reach.results.wording import DONE, notes_on, shortened, unanswered, wrapped
from agent_reach.stores.values import Values

logger = logging.getLogger(__name__)

_OFF_LOOP_CHARS = 50_000
"""Walking more than this takes over a millisecond."""
_DEEPEST = 100
_BUILT_IN = (READ_RESULT, FIND_TOOLS)


class Shaper:
    def __init__(self, config: Config, values: Values, hider_of: Callable[[Caller], Hider]) -> None:
        self._max_chars = config.defaults.result_chars
        self.handles = Handles(config, values, hider_of)

    async def shape(self, call: Call, outcome: Outcome, hider: Hider) -> Result:
        if outcome.attachments and hider:
            outcome = await asyncio.to_thread(_with_attachments_hidden, outcome, hider)
        try:
            data, text, handle = await self._shown(call, outcome, hider)
        except (RecursionError, UnicodeEncodeError):
            data, text, handle = await self._shown(call, _made_writable(call, outcome), hider)
        call.trace.detail["shown_chars"] = len(text)
        return Result(
            outcome.id or call.id,
            outcome.status,
            text,
            call.trace.id,
            outcome.error,
            data,
            outcome.served_by,
            outcome.duplicate,
            handle,
            outcome.retry_after_s,
            outcome.approved_by,
            tuple(call.repairs),
            outcome.attachments,
        )

    async def _shown(self, call: Call, outcome: Outcome, hider: Hider) -> tuple[Json, str, str | None]:
        """The result's data, text and handle."""
        if is_long(data := outcome.data):
            raw = await asyncio.to_thread(dumps_in_steps, data)
        else:
            raw = "" if data is None else data if isinstance(data, str) else dumps(data)
        call.trace.detail["raw_chars"] = len(raw)
        if call.capability.name in _BUILT_IN and outcome.ok:
            # Each keeps to its own budget. A page is already hidden, and a schema must keep every name.
            return outcome.data, raw, None
        if (call.repairs or outcome.message) and hider:
            outcome = _without_hidden_arguments(call, outcome, hider)
        spec = _spec(call, outcome)
        room = (spec and spec.max_chars) or self._max_chars
        if len(raw) > _OFF_LOOP_CHARS or (outcome.refusal and len(outcome.refusal) > _OFF_LOOP_CHARS):
            data, shown, text = await asyncio.to_thread(_view, call, outcome, hider, spec, raw, room)
        else:
            data, shown, text = _view(call, outcome, hider, spec, raw, room)
        if len(text) <= room:
            return data, text, None
        notes = notes_on(call, outcome)
        is_its_json = isinstance(shown, dict | list) and not (notes or outcome.message)
        handle = await self._keep(call, text if is_its_json else dumps_in_steps(shown), room)
        return data, shortened(outcome.message, shown, notes, handle, room, call.language), handle

    async def _keep(self, call: Call, json: str, room: int) -> str | None:
        try:
            return await self.handles.keep(call, json, room)
        except StateUnavailable as error:
            logger.warning("The rest of a long result of %s was not stored: %s", call.capability.name, error)
            return None


def _view(
    call: Call, outcome: Outcome, hider: Hider, spec: ResultSpec | None, raw: str, room: int
) -> tuple[Json, Json, str]:
    """The data after hiding, what the model is to see of it, and that as text, which may be too long."""
    data = shown = hider.value(outcome.data, call.arguments)
    if outcome.status not in ANSWERED:
        # An error body often quotes, in its message, a value that it also holds in a hidden field.
        data = hider.without_quotes(data, [outcome.data, call.arguments])
        return data, None, unanswered(call, outcome, data, hider, room)
    if spec and outcome.status is not Status.EMPTY:
        shown = viewed(spec, data, hider.value(call.arguments), call.language)
    notes = notes_on(call, outcome)
    if isinstance(shown, str) and (notes or outcome.message or len(shown) > room):
        # JSON in a string is cut by its structure, and is not escaped a second time.
        shown = parsed(shown)
    if notes or outcome.message:
        return data, shown, dumps(wrapped(outcome.message, shown, notes))
    if shown is None or shown == "":
        return data, shown, DONE(call.language)[:room]
    return data, shown, raw if shown is outcome.data else _as_text(shown)


def _without_hidden_arguments(call: Call, outcome: Outcome, hider: Hider) -> Outcome:
    """Repairs and complaints quote what was sent, and the text is kept in the trace."""
    try:
        sent = plain(call.sent)
    except (ValueError, RecursionError):
        sent = None
    message, *call.repairs = hider.without_quotes([outcome.message, *call.repairs], [call.arguments, sent])
    return replace(outcome, message=message)


def _with_attachments_hidden(outcome: Outcome, hider: Hider) -> Outcome:
    return replace(
        outcome, attachments=tuple(without_hidden_fields(each, hider) for each in outcome.attachments)
    )


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else dumps_in_steps(value)


def _made_writable(call: Call, outcome: Outcome) -> Outcome:
    """Absurd nesting and halves of surrogate pairs cannot be written as JSON, and must not fail the call."""
    call.repairs[:], call.warnings[:] = _writable(call.repairs), _writable(call.warnings)
    data, refusal = _writable(parsed(outcome.data)), _writable(outcome.refusal)
    return replace(outcome, data=data, refusal=refusal, message=_writable(outcome.message))


def _writable(value: Json, depth: int = 0) -> Json:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if not isinstance(value, dict | list):
        return value
    if depth > _DEEPEST:
        return "[nested too deeply]"
    if isinstance(value, list):
        return [_writable(item, depth + 1) for item in value]
    return {_writable(key): _writable(item, depth + 1) for key, item in value.items()}


def _spec(call: Call, outcome: Outcome) -> ResultSpec | None:
    """A fallback answers in its own shape, which the failed capability's template would not fit."""
    return call.catalogue.capabilities.get(outcome.served_by or "", call.capability).result
