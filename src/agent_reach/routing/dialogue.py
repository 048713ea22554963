"""What the user is asking for in this turn: a new request, or the answer to the last question."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec

from agent_reach.call import Scope
from agent_reach.config.routing import Routing
from agent_reach.model.catalogue import Catalogue, prerequisites
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.json import plain
from agent_reach.model.phrases import Language
from agent_reach.routing import answers
from agent_reach.routing.answers import Pending
from agent_reach.routing.context import Providers, Value, conversation_key, owner_key, readable
from agent_reach.routing.descriptions import undescribed
from agent_reach.routing.evaluator import WORTH_ASKING
from agent_reach.routing.fields import fields_of
from agent_reach.routing.mentions import strays
from agent_reach.routing.paths import Paths
from agent_reach.routing.twins import tell_apart
from agent_reach.selection.considerate import off_loop
from agent_reach.selection.offers import Offers
from agent_reach.stores.values import Values

_QUESTION = "question"
_INTENTS = 5
_CLEAR_LEAD = 0.3


@dataclass(frozen=True, slots=True)
class Request:
    utterance: str
    matches: dict[str, float]
    """By intent, the best first."""
    settled: dict[str, Value] = field(default_factory=dict)
    asked: bool = False
    """It has had its one question."""
    chosen: bool = False
    """The user picked this intent themselves."""
    unanswered: bool = False
    dropped: bool = False
    language: Language | None = None
    """The question's, since an answer such as "O-1024" has none."""


class Dialogue:
    def __init__(self, settings: Routing, offers: Offers, providers: Providers, values: Values) -> None:
        self._settings = settings
        self._offers = offers
        self._providers = providers
        self._values = values

    async def understand(
        self, scope: Scope, text: str, catalogue: Catalogue, paths: Paths, *, consume: bool
    ) -> Request:
        pending = None
        with suppress(StateUnavailable):  # The reply is then read as a new request.
            pending = await self._pending(scope, consume)
        if (
            pending
            and all(map(paths.primary, pending.intents))
            and set(pending.capabilities) <= set(catalogue.capabilities)
        ):
            if answers.drops_it(readable(text)):
                return Request(
                    pending.utterance, {pending.intents[0]: pending.match}, asked=True, dropped=True
                )
            resume = self._with_values if pending.options else self._with_reading
            if request := await resume(scope, readable(text), pending, catalogue, paths):
                return replace(request, language=pending.language)
        return Request(text, await self.matches(scope, text, catalogue, paths))

    async def matches(self, scope: Scope, text: str, catalogue: Catalogue, paths: Paths) -> dict[str, float]:
        """Words that only say which thing is meant are for a prerequisite, and draw the match towards it."""

        def has_prerequisites(intent: str) -> bool:
            return any(catalogue.capabilities[name].requires for name in paths.primary(intent))

        matches = await self._ranked(scope, text, catalogue, paths)
        threshold = self._settings.threshold
        if max(matches.values(), default=1) >= threshold or not any(map(has_prerequisites, matches)):
            return matches
        plainer = await off_loop(undescribed, readable(text), self._providers.now())
        again = await self._ranked(scope, plainer, catalogue, paths) if plainer else {}
        best = next(iter(again), "")
        return again if has_prerequisites(best) and again[best] > max(matches.values()) else matches

    async def _ranked(self, scope: Scope, text: str, catalogue: Catalogue, paths: Paths) -> dict[str, float]:
        without = paths.no_intents()
        ranking = await self._offers.rank(catalogue, scope, text, _INTENTS, by_intent=True, without=without)
        matches = {match.name: match.probability for match in ranking.matches}
        best = list(matches)[:2]
        readings = [[catalogue.capabilities[name] for name in paths.primary(intent)] for intent in best]
        if len(best) == 2 and not tell_apart(readable(text), *readings):
            matches |= dict.fromkeys(best, sum(matches[intent] for intent in best) / 2)
        return matches

    async def ask(self, scope: Scope, pending: Pending) -> None:
        ttl_s = self._settings.question_ttl_ms / 1000
        with suppress(StateUnavailable):
            await self._values.put(_QUESTION, conversation_key(scope), plain(pending), ttl_s=ttl_s)

    async def forget(self, scope: Scope) -> None:
        await self._values.delete_all(_QUESTION, owner_key(scope.caller))

    async def _pending(self, scope: Scope, consume: bool) -> Pending | None:
        stored = await self._values.get(_QUESTION, conversation_key(scope))
        if stored and consume:
            await self._values.delete(_QUESTION, conversation_key(scope))
        return msgspec.convert(stored, Pending) if stored else None

    async def _with_reading(
        self, scope: Scope, text: str, pending: Pending, catalogue: Catalogue, paths: Paths
    ) -> Request | None:
        """None when the user has changed the subject."""
        if (index := answers.pick(text, len(pending.intents))) is not None:
            return Request(pending.utterance, {pending.intents[index]: 1.0}, asked=True, chosen=True)
        matches = await self.matches(scope, text, catalogue, paths)
        if self._other_subject(matches, pending, clearly=True):
            return None
        offered = sorted(((matches.get(intent, 0.0), intent) for intent in pending.intents), reverse=True)
        rival = offered[1][0] if len(offered) > 1 else self._settings.threshold - _CLEAR_LEAD
        if offered[0][0] - rival >= _CLEAR_LEAD and not answers.refuses(text):
            return Request(f"{pending.utterance} {text}", {offered[0][1]: 1.0}, asked=True, chosen=True)
        return Request(pending.utterance, {pending.intents[0]: pending.match}, asked=True, unanswered=True)

    async def _with_values(
        self, scope: Scope, text: str, pending: Pending, catalogue: Catalogue, paths: Paths
    ) -> Request | None:
        capability = catalogue.capabilities[pending.capabilities[0]]
        fields = list(fields_of(catalogue, capability.name))
        now = self._providers.now()
        given, rest = await off_loop(
            answers.typed_answers, fields, pending.options, text, now, is_write=capability.is_write
        )
        matches = await self.matches(scope, rest, catalogue, paths) if rest.strip() else {}
        if given:
            # "The lamp I bought yesterday" sounds like the search that listed it.
            steps = prerequisites(catalogue, capability.name)
            matches = {intent: match for intent, match in matches.items() if intent not in steps}
        repeated = matches.get(pending.intents[0], 0) >= self._settings.threshold
        left = [each for each in fields if each.name in pending.options and each.name not in given]
        worded = answers.whole_answer(left, rest) if capability.is_write or not repeated else {}
        # Taking "return O-1024" for an answer would run the wrong thing, so less is enough there.
        if self._other_subject(matches, pending, clearly=bool(worded or not given)):
            return None
        given |= worded
        # Asked again in other words, it may now say enough for a prerequisite to find the value.
        utterance = text if repeated and not given else pending.utterance
        settled = {name: Value(value, "answer") for name, value in given.items()}
        if given and not strays({}, rest):
            settled = pending.found | settled
        return Request(utterance, {pending.intents[0]: pending.match}, settled, asked=True)

    def _other_subject(self, matches: dict[str, float], pending: Pending, *, clearly: bool) -> bool:
        least = self._settings.threshold if clearly else WORTH_ASKING
        best = next(iter(matches), None)
        return best is not None and best not in pending.intents and matches[best] >= least
