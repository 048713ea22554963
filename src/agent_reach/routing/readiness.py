"""Which of a request's candidates could run: their values, their health and their prerequisites."""

from agent_reach.call import Scope
from agent_reach.model.catalogue import Catalogue, prerequisites
from agent_reach.model.json import JsonObject
from agent_reach.model.trace import Trace
from agent_reach.routing.context import Known
from agent_reach.routing.dialogue import Request
from agent_reach.routing.evaluator import evaluate
from agent_reach.routing.fields import fields_of
from agent_reach.routing.filling import Filled, fill
from agent_reach.routing.paths import Paths
from agent_reach.routing.services import RoutingServices
from agent_reach.selection.considerate import off_loop


class Readiness:
    def __init__(
        self, services: RoutingServices, scope: Scope, catalogue: Catalogue, paths: Paths, request: Request
    ) -> None:
        self._services = services
        self._scope = scope
        self._catalogue = catalogue
        self._paths = paths
        self._request = request
        self.filled: dict[str, Filled] = {}
        """For each candidate, prerequisite and fallback."""

    async def verdict(self, trace: Trace, *, execute: bool) -> JsonObject:
        """The evaluator's, after any reads that supply values. `trace` gets what it was given."""
        names = self._involved()
        fields = await off_loop(lambda: [each for name in names for each in fields_of(self._catalogue, name)])
        known = await self._services.providers.gather(self._scope, self._request.utterance, fields)
        known.settled = self._request.settled
        if known.late:
            trace.detail["late_providers"] = known.late
        await self._fill(names, known)
        verdict = self._evaluate(trace)
        meant = verdict["reason"] in ("ready", "missing_context", "unhealthy") and not self._request.dropped
        if execute and meant and await self._run_prerequisites(verdict["capability"], known, trace):
            return self._evaluate(trace)
        return verdict

    def _involved(self) -> list[str]:
        catalogue, names = self._catalogue, []
        for intent in self._request.matches:
            for name in self._paths.primary(intent):
                names += [name, *prerequisites(catalogue, name), *self._paths.fallback(intent, name)]
        return [name for name in dict.fromkeys(names) if name in catalogue.capabilities]

    async def _fill(self, names: list[str], known: Known) -> None:
        def work() -> dict[str, Filled]:
            capabilities = self._catalogue.capabilities
            return {name: fill(capabilities[name], fields_of(self._catalogue, name), known) for name in names}

        self.filled = await off_loop(work)

    def _evaluate(self, trace: Trace) -> JsonObject:
        settings = self._services.settings
        candidates = [
            self._candidate(name) | {"intent": intent, "match": match}
            for intent, match in self._request.matches.items()
            for name in self._paths.primary(intent)
        ]
        evaluation = {"candidates": candidates, "threshold": settings.threshold, "tie": settings.tie}
        trace.detail["evaluation"] = evaluation
        return evaluate(evaluation)

    def _candidate(self, name: str) -> JsonObject:
        filled, endpoint = self.filled[name], self._services.health[name]
        fields = fields_of(self._catalogue, name)
        return {
            "capability": name,
            "required": [each.name for each in fields if each.required or each.name in filled.open],
            "known": list(filled.values),
            "health": round(endpoint.score, 4),
            "success_rate": round(endpoint.report().score, 4),
            "write": self._catalogue.capabilities[name].is_write,
        }

    async def _run_prerequisites(self, name: str, known: Known, trace: Trace) -> bool:
        """Run the reads that may supply what is missing, or what was only taken over from an earlier turn."""
        catalogue = self._catalogue
        for step in prerequisites(catalogue, name):
            filled = self.filled[name]
            if not (filled.open or (filled.sources & {"conversation", "memory"} and not known.settled)):
                break
            own = self.filled[step]
            if step not in self._paths.permitted or catalogue.capabilities[step].is_write or own.open:
                continue
            result = await self._services.pipeline.call(self._scope, step, own.arguments)
            trace.note(
                "prerequisites", {"capability": step, "status": result.status, "trace": result.trace_id}
            )
            if result.ok and result.served_by == step:
                known.fetched[step] = result.data
                known.searched |= "utterance" in own.sources
                await self._fill(list(self.filled), known)
        return bool(known.fetched)
