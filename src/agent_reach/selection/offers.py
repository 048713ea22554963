"""Offering tools to a caller, and `find_tools`, the model's way out when the right one was not offered."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from agent_reach.call import Scope, current_call
from agent_reach.config.defaults import Defaults
from agent_reach.model.caller import Caller
from agent_reach.model.capability import FIND_TOOLS, Capability
from agent_reach.model.catalogue import Catalogue, prerequisites
from agent_reach.model.json import JsonObject
from agent_reach.policy.roles import Roles
from agent_reach.selection.budget import fit
from agent_reach.selection.considerate import off_loop
from agent_reach.selection.learned import LearnedExamples
from agent_reach.selection.ranking import Ranking
from agent_reach.selection.selector import Selector
from agent_reach.selection.tool_list import ToolList

_MOST_OFFERED = 64

FIND_TOOLS_TOOL = Capability(
    name=FIND_TOOLS,
    description="Search for more tools when none of those given fits.",
    parameters={
        "type": "object",
        "properties": {"query": {"type": "string", "description": "What you need to do"}},
        "required": ["query"],
    },
    access_level="read",
    # The first search may have to download the model.
    timeout_ms=300_000,
    retries=0,
)


class Offers:
    def __init__(
        self, selector: Selector, examples: LearnedExamples, roles: Roles, defaults: Defaults
    ) -> None:
        self.selector = selector
        self._examples = examples
        self._roles = roles
        self._defaults = defaults

    async def rank(
        self,
        catalogue: Catalogue,
        scope: Scope,
        utterance: str,
        limit: int,
        *,
        by_intent: bool = False,
        without: frozenset[str] = frozenset(),
        explain: bool = False,
    ) -> Ranking:
        """Among what the caller may use, with what their tenant has learned."""
        among = await self._candidates(catalogue, scope.caller)
        return await self.selector.rank(
            catalogue,
            utterance,
            among=_less(among, without) if without else among,
            tenant=scope.caller.tenant,
            limit=limit,
            by_intent=by_intent,
            explain=explain,
        )

    async def select(
        self,
        catalogue: Catalogue,
        scope: Scope,
        utterance: str,
        *,
        limit: int | None = None,
        max_tokens: int | None = None,
        builtins: Sequence[Capability] = (),
        hints: Mapping[str, str] | None = None,
        explain: bool = False,
    ) -> tuple[ToolList, Ranking]:
        permitted = await self._candidates(catalogue, scope.caller)

        def offer(ranking: Ranking) -> tuple[ToolList, Ranking]:
            names, budget = [match.name for match in ranking.matches], max_tokens
            if limit is None:
                budget = max_tokens or self._defaults.tool_tokens
                # The best match is of no use without the reads that supply its arguments.
                needed = [
                    name for best in names[:1] for name in prerequisites(catalogue, best) if name in permitted
                ]
                names = list(dict.fromkeys([*names[:1], *needed, *names[1 : ranking.offer]]))
            tools = fit(
                catalogue,
                names,
                max_tokens=budget,
                language=scope.language,
                builtins=builtins,
                hints=hints or {},
            )
            return tools, ranking

        return await self.selector.rank_then(
            offer,
            catalogue,
            utterance,
            among=permitted,
            tenant=scope.caller.tenant,
            limit=_MOST_OFFERED if limit is None else limit,
            explain=explain,
        )

    async def find_tools(self, query: str) -> JsonObject:
        call = current_call.get()
        assert call is not None
        tools, _ = await self.select(call.catalogue, call.scope, query)
        return {"tools": tools.export("anthropic")}

    async def _candidates(self, catalogue: Catalogue, caller: Caller) -> frozenset[str]:
        await self._examples.refresh(caller.tenant)
        grant = self._roles.grant(caller)
        # The first to ask after a change pays for the catalogue's census.
        return (
            grant.permitted(catalogue)
            if grant.knows(catalogue)
            else await off_loop(grant.permitted, catalogue)
        )


@lru_cache(maxsize=256)
def _less(names: frozenset[str], without: frozenset[str]) -> frozenset[str]:
    """The same object each time, because the selector caches by it."""
    return names - without
