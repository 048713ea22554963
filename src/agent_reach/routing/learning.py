"""What a successful request leaves behind. The router's own guesses are not evidence; a user's word is."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from agent_reach.call import Scope
from agent_reach.model.errors import ReachError, StateUnavailable
from agent_reach.model.json import digest
from agent_reach.model.result import ANSWERED, Result, Status
from agent_reach.routing.context import Providers, owner_key
from agent_reach.routing.decision import Action, Decision
from agent_reach.routing.filling import TOLD
from agent_reach.stores.traces import storable

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime


async def confirm(runtime: "Runtime", scope: Scope, decision: Decision) -> Result:
    """Run the write that a decision proposed. Confirming it again, in any session, does not send it again."""
    if decision.action is not Action.CONFIRM or decision.capability is None:
        raise ReachError(f"Only a `confirm` decision can be confirmed, and this one is `{decision.action}`.")
    onward = decision.onward
    if onward.get("owner") != owner_key(scope.caller):
        raise ReachError("This decision was not made for this user. Confirm it in one of their own sessions.")
    if onward["shown"] != digest([decision.capability, decision.arguments]):
        raise ReachError(
            "This decision was changed after it was made. Use `session.call` for other arguments."
        )
    # The ledger knows a call again by its conversation and its id.
    scope = replace(scope, conversation=onward["conversation"])
    route = {key: onward[key] for key in ("fallback", "paths", "timeout_ms")}
    result = await runtime.pipeline.call(
        scope, decision.capability, onward["arguments"], call_id=decision.trace_id, **route
    )
    decision = replace(decision, arguments=onward["arguments"])
    await after_success(runtime, scope, decision, result, confirmed=True)
    return result


async def after_success(
    runtime: "Runtime", scope: Scope, decision: Decision, result: Result, *, confirmed: bool
) -> None:
    capability = runtime.catalogue().capabilities.get(decision.capability or "")
    if capability is None or result.status is not Status.SUCCESS:
        return
    told = [name for name in capability.remember if decision.sources.get(name) in TOLD]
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
    if trace.capability is None or trace.capability not in runtime.catalogue().capabilities:
        return False
    # After a question, the last words were only its answer.
    routed = await runtime.recorder.store.get(trace.request)
    request = routed.detail.get("request") if routed and routed.kind == "route" else None
    return await _add(runtime, scope, trace.capability, request or trace.utterance or "")


async def _add(runtime: "Runtime", scope: Scope, capability: str, utterance: str) -> bool:
    if not runtime.config.routing.learn or not utterance.strip():
        return False
    text = runtime.registry.secrets.scrub(storable(utterance))
    await runtime.examples.add(scope.caller.tenant, capability, text, user=scope.caller.user)
    return True
