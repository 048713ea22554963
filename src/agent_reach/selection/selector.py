"""Ranks a catalogue's capabilities against a request."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping, Sequence

from agent_reach.config.root import Config
from agent_reach.model.catalogue import Catalogue
from agent_reach.selection.ranking import Match, Ranking
from agent_reach.selection.words import terms


def _texts(catalogue: Catalogue) -> dict[str, list[frozenset[str]]]:
    texts = {n: [f"{n} {c.description}", *c.examples] for n, c in catalogue.capabilities.items()}
    for route in catalogue.routes.values():
        for path in route.primary_paths:
            texts.get(path, []).extend([f"{route.intent} {route.description}", *route.aliases])
    return {name: [frozenset(terms(text)) for text in each] for name, each in texts.items()}


class Selector:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._taught: dict[str, Mapping[str, Sequence[str]]] = {}

    async def rank(
        self,
        catalogue: Catalogue,
        utterance: str,
        *,
        among: frozenset[str],
        tenant: str,
        limit: int,
        by_intent: bool = False,
        explain: bool = False,
    ) -> Ranking:
        texts = await asyncio.to_thread(catalogue.derived, _texts)
        asked = frozenset(terms(utterance[:2000]))
        intents = {p: r.intent for r in catalogue.routes.values() for p in r.primary_paths if by_intent}
        spread = Counter(term for name in among for term in asked & frozenset().union(*texts[name]))
        scores: dict[str, float] = {}
        for name in sorted(among):
            taught = [frozenset(terms(text)) for text in self._taught.get(tenant, {}).get(name, ())]
            score = max(
                sum(1 / max(spread[term], 1) for term in asked & text) / max(len(asked), 1)
                for text in texts[name] + taught
            )
            candidate = intents.get(name, name)
            scores[candidate] = max(score, scores.get(candidate, 0.0))
        total = math.exp(3) + sum(math.expm1(14 * score) for score in scores.values())
        best = sorted(scores.items(), key=lambda item: -item[1])[:limit]
        reasons = ("shared words",) if explain else ()
        return Ranking(tuple(Match(n, math.expm1(14 * s) / total, s, reasons) for n, s in best), 8)

    async def similar(self, catalogue: Catalogue) -> list[tuple[str, str, float]]:
        return []

    def teach(self, tenant: str, examples: Mapping[str, Sequence[str]]) -> None:
        self._taught[tenant] = examples

    async def aclose(self) -> None:
        self._taught.clear()
