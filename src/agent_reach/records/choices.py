"""Holds each call against the tools that were offered for the same words."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from agent_reach.model.capability import FIND_TOOLS, RESERVED_NAMES
from agent_reach.model.catalogue import Catalogue, prerequisites
from agent_reach.model.causes import Cause
from agent_reach.model.json import JsonObject
from agent_reach.model.trace import Trace
from agent_reach.records.diagnosis import WEAK_MATCH, cause_of
from agent_reach.resilience.fallbacks import alternatives

_FAR_BELOW = 0.25
"""Of the best match's probability."""
_MOST_TURNS = 10_000
_MOST_SUSPECTS = 20
_MOST_AWAITED = 2


@dataclass(slots=True)
class Turn:
    """What a user said, the tools offered for it, and the calls that followed."""

    offer: Trace
    ranked: list[str] = field(default_factory=list)
    suspects: list[Trace] = field(default_factory=list)
    on_course: bool = False
    """The best match was called, or the model searched further, so its other calls were steps on the way."""

    awaited: tuple[str, ...] = ()
    """The best matches of earlier turns that have not been served: this turn may only answer a question."""
    served: bool = False

    def judge(self, call: Trace, catalogue: Catalogue) -> list[Trace]:
        """Mark a wrong choice. Returns the earlier traces that this call shows not to have been wrong."""
        name, ranked, matches = call.capability or "", self.ranked, self.offer.detail["matches"]
        if not ranked or (name in RESERVED_NAMES and name != FIND_TOOLS):
            return []
        best, rank = ranked[0], ranked.index(name) + 1 if name in ranked else None
        match, top = matches.get(name), matches.get(best, 0)
        choice = {"offer": self.offer.id, "rank": rank, "match": match, "best": best, "best_match": top}
        call.detail["choice"] = choice
        is_best = name == best or name in alternatives(catalogue, best)
        self.served |= is_best and call.error is None
        # A weak match that is then used, or that only answers a question, was no miss.
        cleared = [self.offer] if self.offer.cause and (rank or name in self.awaited) else []
        if is_best or name == FIND_TOOLS or name in self.awaited:
            self.on_course = True
            cleared += self._acquit((name, best))
        low = rank is None or (top >= WEAK_MATCH and (match or 0) < top * _FAR_BELOW)
        # A call that failed has a surer cause, and a forbidden tool is never offered.
        if (
            low
            and not self.on_course
            and cause_of(call) is None
            and name not in prerequisites(catalogue, best)
        ):
            call.cause = Cause.WRONG_CHOICE
            self.suspects = [*self.suspects[-_MOST_SUSPECTS:], call]
        return cleared

    def _acquit(self, reached: tuple[str, ...]) -> list[Trace]:
        """Those that were held against a best match which has now been reached."""
        acquitted = [each for each in self.suspects if each.detail["choice"]["best"] in reached]
        self.suspects = [each for each in self.suspects if each.detail["choice"]["best"] not in reached]
        return acquitted

    def followed_by(self, offer: Trace) -> "Turn":
        best = () if self.served else self.ranked[:1]
        clear = [name for name in best if self.offer.detail["matches"].get(name, 0) >= WEAK_MATCH]
        return Turn(offer, suspects=self.suspects, awaited=(*self.awaited, *clear)[-_MOST_AWAITED:])


def ranked_offer(offer: Trace) -> list[str]:
    """Best first. A task lists its tools in an order that keeps the prompt cached."""
    matches: JsonObject = offer.detail["matches"]
    offered = offer.detail["offered"]
    # A list of thousands is stored as the beginning of its text.
    return sorted(offered if isinstance(offered, list) else (), key=lambda name: -matches.get(name, 0))


class Choices:
    """The latest turn of each conversation that this process has served."""

    def __init__(self) -> None:
        self._turns: OrderedDict[tuple[str, str, str], Turn] = OrderedDict()
        self._cleared: dict[str, Trace] = {}

    def offer(self, trace: Trace) -> None:
        key = (trace.tenant, trace.user, trace.session)
        turn = self._turns.pop(key, None)
        if turn is None:
            turn = Turn(trace)
        elif turn.offer.utterance != trace.utterance:
            turn = turn.followed_by(trace)
        turn.offer, turn.ranked = trace, ranked_offer(trace)
        self._turns[key] = turn
        if len(self._turns) > _MOST_TURNS:
            self._turns.popitem(last=False)

    def judge(self, call: Trace, catalogue: Catalogue) -> None:
        turn = self._turns.get((call.tenant, call.user, call.session))
        if turn and turn.offer.utterance == call.utterance:
            self._cleared.update((each.id, each) for each in turn.judge(call, catalogue))

    def take_cleared(self) -> list[Trace]:
        cleared, self._cleared = self._cleared, {}
        return list(cleared.values())


def judge_again(traces: Iterable[Trace], catalogue: Catalogue) -> None:
    """For stored traces, oldest first, whose offer and calls may have been served by different processes."""
    choices = Choices()
    for trace in traces:
        if "offered" in trace.detail:
            choices.offer(trace)
        elif trace.kind == "call" and "purpose" not in trace.detail:
            # One that was acquitted stays so, though the call that did it may not be among these.
            acquitted = "choice" in trace.detail and trace.cause is None
            choices.judge(trace, catalogue)
            trace.cause = None if acquitted else trace.cause
    for trace in choices.take_cleared():
        trace.cause = None
