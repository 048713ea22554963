"""One routed request, from its candidates to its result or question."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from agent_reach.call import Scope, StoredCall
from agent_reach.model.capability import HUMAN_HANDOFF, LAST_GOOD
from agent_reach.model.catalogue import Catalogue, prerequisites
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.json import JsonObject, digest, plain
from agent_reach.model.phrases import Phrase
from agent_reach.model.result import Result, Status
from agent_reach.model.trace import Trace
from agent_reach.routing import questions
from agent_reach.routing.answers import Pending
from agent_reach.routing.context import Filled, Known, Providers, fill
from agent_reach.routing.decision import Action, Candidate, Decision
from agent_reach.routing.dialogue import Dialogue, Request
from agent_reach.routing.evaluator import evaluate
from agent_reach.routing.fields import fields_of
from agent_reach.routing.learning import after_success
from agent_reach.routing.paths import Paths

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime

_STANDS_IN = Phrase(
    "{name} could not be used, so this answer comes from {other}; its data may lag behind.",
    "{name} 暂时无法使用，以下结果由 {other} 提供，数据可能有延迟。",
)


@dataclass
class Turn:
    runtime: "Runtime"
    scope: Scope
    catalogue: Catalogue
    paths: Paths
    request: Request
    trace: Trace
    execute: bool
    known: Known = field(init=False)
    filled: dict[str, Filled] = field(init=False)

    async def decide(self) -> Decision:
        await self._gather()
        verdict = await self._evaluate()
        if self.execute and await self._run_prerequisites(verdict):
            verdict = await self._evaluate()
        decision = await self._overruled(self._decision(verdict))
        if decision.action is Action.CLARIFY:
            decision = await self._ask(decision, verdict["ask_about"])
        elif decision.action is Action.CONFIRM and decision.capability:
            capability, fields = (
                self.catalogue.capabilities[decision.capability],
                fields_of(self.catalogue, decision.capability),
            )
            question = questions.shall_i(capability, list(fields), decision.arguments, self.scope.language)
            decision = replace(decision, question=question, onward=self._onward(decision))
        elif self.execute:
            run = self._run if decision.action is Action.EXECUTE else self._fall_back
            decision = replace(decision, result=await run(decision))
        self._note(decision)
        return decision

    async def _gather(self) -> None:
        intents, names = self.request.matches, []
        for intent in intents:
            for name in self.paths.primary(intent):
                names += [name, *prerequisites(self.catalogue, name), *self.paths.fallback(intent, name)]
        self._names = [name for name in dict.fromkeys(names) if name in self.catalogue.capabilities]
        fields = [each for name in self._names for each in fields_of(self.catalogue, name)]
        self.known = await self.runtime.part(Providers).gather(self.scope, self.request.utterance, fields)
        self.known.answers = self.request.answers

    async def _fill(self) -> None:
        def work() -> dict[str, Filled]:
            capabilities = self.catalogue.capabilities
            return {
                name: fill(capabilities[name], fields_of(self.catalogue, name), self.known)
                for name in self._names
            }

        # Telling records apart may load the word segmenter.
        self.filled = await asyncio.to_thread(work) if self.known.steps or self.known.fetched else work()

    async def _evaluate(self) -> JsonObject:
        await self._fill()
        settings = self.runtime.config.routing
        candidates = [
            self._candidate(name) | {"intent": intent, "match": match}
            for intent, match in self.request.matches.items()
            for name in self.paths.primary(intent)
        ]
        evaluation = {"candidates": candidates, "threshold": settings.threshold, "tie": settings.tie}
        self.trace.detail["evaluation"] = evaluation
        return evaluate(evaluation)

    def _candidate(self, name: str) -> JsonObject:
        filled, endpoint = self.filled[name], self.runtime.health[name]
        return {
            "capability": name,
            "required": [
                each.name
                for each in fields_of(self.catalogue, name)
                if each.required or each.name in filled.open
            ],
            "known": list(filled.values),
            "health": round(endpoint.score, 4),
            "success_rate": round(endpoint.report().score, 4),
            "write": self.catalogue.capabilities[name].is_write,
        }

    async def _run_prerequisites(self, verdict: JsonObject) -> bool:
        """Run the reads that may supply what is missing, or what was only taken over from an earlier turn."""
        name = verdict["capability"]
        if verdict["reason"] not in ("ready", "missing_context", "unhealthy") or self.request.dropped:
            return False
        permitted = self.runtime.roles.grant(self.scope.caller).permitted(self.catalogue)
        for step in prerequisites(self.catalogue, name):
            filled = self.filled[name]
            unsure = any(each.source in ("conversation", "memory") for each in filled.values.values())
            if not (filled.open or unsure):
                break
            if (
                step in permitted
                and not self.catalogue.capabilities[step].is_write
                and not self.filled[step].open
            ):
                result = await self.runtime.pipeline.call(self.scope, step, self.filled[step].arguments)
                self.trace.note(
                    "prerequisites", {"capability": step, "status": result.status, "trace": result.trace_id}
                )
                if result.ok and result.served_by == step:
                    self.known.fetched[step] = result.data
                    self.known.searched = self.known.searched or "utterance" in (
                        each.source for each in self.filled[step].values.values()
                    )
                    await self._fill()
        return bool(self.known.fetched)

    def _decision(self, verdict: JsonObject) -> Decision:
        name = verdict["capability"]
        filled = self.filled[name] if name else Filled()
        return Decision(
            Action(verdict["action"]),
            name,
            verdict["score"],
            tuple(Candidate(**each | {"missing": tuple(each["missing"])}) for each in verdict["candidates"]),
            verdict["threshold"],
            verdict["reason"],
            self.trace.id,
            self.request.utterance,
            arguments=filled.arguments,
            sources={field: each.source for field, each in filled.values.items()},
            steps=(*prerequisites(self.catalogue, name), name) if name else (),
        )

    async def _overruled(self, decision: Decision) -> Decision:
        """What the conversation adds to the scores."""
        reason, name = None, decision.capability
        if self.request.dropped:
            reason = "dropped"
        elif self.request.unanswered or (decision.action is Action.CLARIFY and self.request.asked):
            reason = "unanswered" if decision.reason != "missing_context" else decision.reason
        elif name and decision.reason == "missing_context":
            asked = (each for each in fields_of(self.catalogue, name) if each.name in self.filled[name].open)
            reason = "missing_identity" if any(each.is_identity for each in asked) else None
        elif decision.reason == "ready" and await self._waits_for_a_write(decision):
            reason = "prerequisite"
        return replace(decision, action=Action.FALLBACK, reason=reason) if reason else decision

    async def _waits_for_a_write(self, decision: Decision) -> bool:
        writes = {name for name in decision.steps[:-1] if self.catalogue.capabilities[name].is_write}
        return bool(
            writes and writes - {step.capability for step in await self.runtime.history.steps(self.scope)}
        )

    async def _ask(self, decision: Decision, names: list[str]) -> Decision:
        language, best = self.scope.language, decision.candidates[0]
        options = self.filled[best.capability].open if decision.reason == "missing_context" else {}
        if options:
            fields = [each for each in fields_of(self.catalogue, best.capability) if each.name in options]
            question = questions.which_values(fields, options, language)
        else:
            question = questions.which_reading(
                [self.catalogue.capabilities[name] for name in names], language
            )
        if self.execute:
            intents = [
                next(each.intent for each in decision.candidates if each.capability == name) for name in names
            ]
            pending = Pending(self.request.utterance, intents, names, best.match, options)
            await self.runtime.part(Dialogue).ask(self.scope, pending)
        return replace(decision, question=question)

    def _chain(self, decision: Decision) -> list[str]:
        """The intent's other paths that could run, and then its fallbacks."""
        best, *others = decision.candidates
        peers = [each.capability for each in others if each.intent == best.intent and each.health > 0]
        return list(dict.fromkeys([*peers, *self.paths.fallback(best.intent, best.capability)]))

    def _onward(self, decision: Decision, first: str | None = None) -> JsonObject:
        """The route, as the fields of a call."""
        best, chain = decision.candidates[0], self._chain(decision)
        chain = chain[chain.index(first) + 1 :] if first else chain
        paths = {
            name: {
                "arguments": self.filled[name].arguments,
                "timeout_ms": self.paths.timeout_ms(best.intent, name),
            }
            for name in chain
            if name in self.filled
        }
        return {
            "fallback": chain,
            "paths": paths,
            "timeout_ms": self.paths.timeout_ms(best.intent, first or best.capability),
        }

    async def _run(self, decision: Decision) -> Result:
        name = decision.candidates[0].capability
        result = await self.runtime.pipeline.call(
            self.scope, name, decision.arguments, **self._onward(decision)
        )
        await after_success(self.runtime, self.scope, decision, result, confirmed=self.request.chosen)
        return result

    async def _fall_back(self, decision: Decision) -> Result | None:
        """Only the paths of the intent that was meant may stand in for it."""
        if decision.reason in ("unhealthy", "missing_context", "missing_identity"):
            best, chain = decision.candidates[0], self._chain(decision)
            reads = [
                name
                for name in (best.capability, *chain)
                if name in self.filled and not self.catalogue.capabilities[name].is_write
            ]
            peers = {each.capability for each in decision.candidates if each.intent == best.intent}
            for name in reads if best.capability in reads else ():
                if name not in peers and not self.filled[name].open:
                    warning = _STANDS_IN(self.scope.language, name=best.capability, other=name)
                    onward = self._onward(decision, name)
                    return await self.runtime.pipeline.call(
                        self.scope, name, self.filled[name].arguments, warnings=[warning], **onward
                    )
            if LAST_GOOD in chain and best.capability in reads and not best.missing:
                return await self._run(decision)
        return await self._hand_off(decision)

    async def _hand_off(self, decision: Decision) -> Result | None:
        runtime, caller = self.runtime, self.scope.caller
        if not runtime.config.routing.handoff or decision.reason == "dropped" or not self.known.text:
            return None
        meant = None if decision.reason == "no_match" else decision.capability
        with suppress(StateUnavailable):
            outcome = await runtime.handoffs.open(
                self.scope,
                request=self.trace.request,
                cause=decision.reason,
                context={
                    "request": self.request.utterance,
                    "arguments": decision.arguments if meant else None,
                },
                capability=meant,
                # Small talk must not open a case with every turn.
                fingerprint=digest([caller.tenant, caller.user, self.scope.conversation, meant]),
            )
            stored = StoredCall(self.scope, HUMAN_HANDOFF, {}, outcome)
            result = await runtime.pipeline.present(stored, self.scope, runtime.roles.grant(caller).hider)
            return replace(result, trace_id=self.trace.id)
        return None

    def _note(self, decision: Decision) -> None:
        trace, hider, result = self.trace, self.runtime.roles.grant(self.scope.caller).hider, decision.result
        trace.capability, trace.status = decision.capability, decision.action
        noted = {
            "reason": decision.reason,
            "candidates": plain(decision.candidates),
            "arguments": hider.value(decision.arguments),
            "sources": decision.sources,
            "caller": plain(replace(self.scope.caller, claims={})),
            "request": self.request.asked and hider.text(self.request.utterance),
            "chosen": self.request.chosen,
            "question": decision.question and hider.text(decision.question, decision.arguments),
            "breaker_open": decision.capability
            and self.runtime.health[decision.capability].report().breaker_open,
            "late_providers": self.known.late,
            "dry_run": not self.execute,
            "result": result and result.id,
            "handed_off": result and result.status is Status.HANDED_OFF,
        }
        trace.detail |= {
            key: value for key, value in noted.items() if value or key in ("candidates", "arguments")
        }
