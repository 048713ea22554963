"""From a request to a decision: gather what the evaluator needs, and act on what it says."""

from dataclasses import replace
from typing import TYPE_CHECKING

from agent_reach.call import Enclosure, Scope, enclosure
from agent_reach.model.caller import Caller
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.json import JsonObject
from agent_reach.model.trace import Trace
from agent_reach.routing.context import Providers
from agent_reach.routing.decision import Decision
from agent_reach.routing.dialogue import Dialogue
from agent_reach.routing.evaluator import evaluate
from agent_reach.routing.fields import fields_of
from agent_reach.routing.paths import Paths
from agent_reach.routing.turn import Turn

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime


class Router:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._dialogue = runtime.part(Dialogue)

    async def route(self, scope: Scope, *, execute: bool) -> Decision:
        runtime, utterance = self._runtime, scope.utterance or ""
        started, catalogue, outer = runtime.clock.monotonic(), runtime.catalogue(), enclosure.get()
        trace = runtime.recorder.begin("route", scope, catalogue)
        if outer is None or outer.task is None:
            trace.request = trace.id
        token = enclosure.set(replace(outer or Enclosure(trace.id), request=trace.request))
        try:
            paths = self._paths(catalogue, scope.caller)
            request = await self._dialogue.understand(scope, utterance, catalogue, paths, consume=execute)
            scope = replace(scope, language=request.language or scope.language)
            return await Turn(runtime, scope, catalogue, paths, request, trace, execute=execute).decide()
        finally:
            enclosure.reset(token)
            trace.duration_ms = (runtime.clock.monotonic() - started) * 1000
            runtime.recorder.record(trace)

    async def reassess(self, trace: Trace) -> JsonObject:
        """A recorded request under today's catalogue, with the context and health that it had."""
        runtime, detail = self._runtime, trace.detail
        catalogue, before = runtime.catalogue(), detail["evaluation"]["candidates"]
        scope = Scope.restored({"caller": detail["caller"], "conversation": trace.session})
        paths = self._paths(catalogue, scope.caller)
        matches = await self._dialogue.matches(
            scope, detail.get("request") or trace.utterance or "", catalogue, paths
        )
        if detail.get("chosen") and paths.primary(before[0]["intent"]):
            matches = {before[0]["intent"]: 1.0}
        recorded = {each["capability"]: each for each in before}
        known = sorted({name for each in before for name in each["known"]})
        candidates = [
            {key: recorded.get(name, {}).get(key, 1.0) for key in ("health", "success_rate")}
            | {
                "capability": name,
                "intent": intent,
                "match": match,
                "write": catalogue.capabilities[name].is_write,
            }
            | {
                "required": _required(catalogue, name, recorded),
                "known": recorded.get(name, {}).get("known", known),
            }
            for intent, match in matches.items()
            for name in paths.primary(intent)
        ]
        settings = runtime.config.routing
        return evaluate({"candidates": candidates, "threshold": settings.threshold, "tie": settings.tie})

    async def forget(self, scope: Scope) -> None:
        await self._runtime.part(Providers).forget(scope.caller)
        await self._dialogue.forget(scope)
        await self._runtime.examples.erase(scope.caller.tenant, user=scope.caller.user)

    def _paths(self, catalogue: Catalogue, caller: Caller) -> Paths:
        return Paths(
            catalogue, self._runtime.roles.grant(caller), self._runtime.config.routing.fallback_depth
        )


def _required(catalogue: Catalogue, name: str, recorded: dict[str, JsonObject]) -> list[str]:
    """With any optional field for which the request gave two values."""
    unclear = recorded.get(name, {}).get("required", ())
    return [each.name for each in fields_of(catalogue, name) if each.required or each.name in unclear]
