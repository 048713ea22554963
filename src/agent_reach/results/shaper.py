"""The last step of a call: from its outcome to the result that its caller gets."""

import asyncio
import logging

from agent_reach.call import Call, Outcome
from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.model.capability import READ_RESULT
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.json import Json, dumps
from agent_reach.model.result import ANSWERED, Result, Status
from agent_reach.results.handles import Handles
from agent_reach.results.hiding import Hider
from agent_reach.results.paths import parsed
from agent_reach.results.views import projected, sentence
from agent_reach.results.wording import DONE, notes_on, shortened, unanswered, wrapped
from agent_reach.stores.values import Values

logger = logging.getLogger(__name__)

_OFF_LOOP_CHARS = 50_000
"""Walking more than this takes over a millisecond."""


class Shaper:
    def __init__(self, config: Config, values: Values, clock: Clock) -> None:
        self._max_chars = config.defaults.result_chars
        self.handles = Handles(config, values, clock)

    async def shape(self, call: Call, outcome: Outcome, hider: Hider) -> Result:
        data, spec, handle = outcome.data, call.capability.result, None
        raw = text = data if isinstance(data, str) else dumps(data)
        room = (spec.max_chars if spec else None) or self._max_chars
        plain = (
            outcome.status is Status.SUCCESS
            and not (spec or outcome.message or outcome.attachments or call.repairs or call.warnings)
            and data is not None
            and 0 < len(raw) <= min(room, _OFF_LOOP_CHARS)
        )
        if call.capability.name == READ_RESULT and outcome.status in ANSWERED:
            pass  # A page is already hidden, and fitted to the budget of the result that it is from.
        elif not plain or (hider and hider.value(data) is not data):
            if len(raw) + len(outcome.refusal or "") > _OFF_LOOP_CHARS:
                data, shown, text = await asyncio.to_thread(_view, call, outcome, hider, raw, room)
            else:
                data, shown, text = _view(call, outcome, hider, raw, room)
            if len(text) > room:
                text, handle = await self._shorten(call, outcome, shown, text, room)
        detail = call.trace.detail
        detail["raw_chars"], detail["shown_chars"] = 0 if outcome.data is None else len(raw), len(text)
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

    async def _shorten(
        self, call: Call, outcome: Outcome, shown: Json, text: str, room: int
    ) -> tuple[str, str | None]:
        notes = notes_on(call, outcome)
        if isinstance(shown, str):
            shown = await asyncio.to_thread(parsed, shown) if len(shown) > _OFF_LOOP_CHARS else parsed(shown)
            text = dumps(shown)
            # Indented JSON may fit once it is compact.
            if len(text) <= room and not (notes or outcome.message):
                return text, None
        elif notes or outcome.message:
            text = dumps(shown)
        try:
            handle = await self.handles.keep(call, text, room)
        except StateUnavailable as error:
            logger.warning("The rest of a long result of %s was not stored: %s", call.capability.name, error)
            handle = None
        return shortened(outcome.message, shown, notes, handle, room, call.language), handle


def _view(call: Call, outcome: Outcome, hider: Hider, raw: str, room: int) -> tuple[Json, Json, str]:
    """The data after hiding, what the model is to see of it, and that as text, which may be too long."""
    data = shown = hider.value(outcome.data)
    if outcome.status not in ANSWERED:
        return data, None, unanswered(call, outcome, data, hider, room)
    spec = call.capability.result
    if spec and outcome.status is not Status.EMPTY:
        if spec.template and (
            said := sentence(spec.template, parsed(data), hider.value(call.arguments), call.language)
        ):
            shown = said
        elif spec.fields:
            shown = projected(parsed(data), spec.fields)
    notes = notes_on(call, outcome)
    if notes or outcome.message:
        return data, shown, dumps(wrapped(outcome.message, shown, notes))
    if shown is None or shown == "":
        return data, shown, DONE(call.language)[:room]
    return data, shown, raw if shown is outcome.data else shown if isinstance(shown, str) else dumps(shown)
