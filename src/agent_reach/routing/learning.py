"""What a successful request leaves behind. The router's own guesses are not evidence; a user's word is."""

from contextlib import suppress
from typing import TYPE_CHECKING

from agent_reach.call import Scope
from agent_reach.model.errors import ReachError, StateUnavailable
from agent_reach.model.result import ANSWERED, Result, Status
from agent_reach.routing.context import Providers
from agent_reach.routing.decision import Action, Decision
from agent_reach.stores.traces import storable

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime


async def confirm(runtime: "Runtime", scope: Scope, decision: Decision) -> Result:
    """Run the write that a decision proposed. Confirming it twice sends it once."""
    if decision.action is not Action.CONFIRM or decision.capability is None:
        raise ReachError(f"Only a `confirm` decision can be confirmed, and this one is `{decision.action}`.")
    # A decision may have been through a client's hands, so it sets nothing else of the call.
    onward = {key: decision.onward.get(key) for key in ("fallback", "paths", "timeout_ms")}
    result = await runtime.pipeline.call(
        scope, decision.capability, decision.arguments, call_id=decision.trace_id, **onward
    )
    await after_success(runtime, scope, decision, result, confirmed=True)
    return result


async def after_success(
    runtime: "Runtime", scope: Scope, decision: Decision, result: Result, *, confirmed: bool
) -> None:
    capability = runtime.catalogue().capabilities.get(decision.capability or "")
    if capability is None or result.status is not Status.SUCCESS:
        return
    told = [name for name in capability.remember if decision.sources.get(name) in ("utterance", "answer")]
    with suppress(StateUnavailable):
        await runtime.part(Providers).remember(
            scope.caller, {name: decision.arguments[name] for name in told}
        )
        if confirmed:
            await _add(runtime, scope, capability.name, decision.utterance)


async def learn(runtime: "Runtime", scope: Scope, result: Result) -> bool:
    """Only this user's own successful call counts, as its trace has it."""
    await runtime.recorder.flush()
    trace, caller = await runtime.recorder.store.get(result.trace_id), scope.caller
    if (
        trace is None
        or (trace.tenant, trace.user) != (caller.tenant, caller.user)
        or trace.status not in ANSWERED
    ):
        return False
    known = trace.capability in runtime.catalogue().capabilities
    return known and await _add(runtime, scope, trace.capability or "", trace.utterance or "")


async def _add(runtime: "Runtime", scope: Scope, capability: str, utterance: str) -> bool:
    if not runtime.config.routing.learn or not utterance.strip():
        return False
    text = runtime.registry.secrets.scrub(storable(utterance))
    await runtime.examples.add(scope.caller.tenant, capability, text, user=scope.caller.user)
    return True
