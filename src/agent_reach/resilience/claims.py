"""How a call is written in the ledger, and which earlier writes count as the same request."""

from agent_reach.call import Call, Purpose
from agent_reach.model.json import JsonObject, digest, dumps
from agent_reach.stores.repeats import Claim
from agent_reach.stores.writes import WriteState

_DAY_S = 86_400


def claim_of(call: Call, sender: str, *, now: float, duplicate_window_s: float) -> Claim:
    scope = call.scope
    parent = call.parent if call.parent and call.parent.capability.is_write else None
    falls_back = parent is not None and call.purpose is Purpose.FALLBACK
    # A write inside a write is part of it, and only the outer one can be a repeat.
    inherited = parent is not None and (not falls_back or parent.repeat or parent.capability.repeatable)
    return Claim(
        _row(call) | {"nested": parent is not None, "sender": sender},
        insert=not call.recall_only,
        parent=parent.idempotency_key if parent and falls_back else None,
        lifted=call.repeat or call.capability.repeatable or inherited,
        insisted=call.repeat,
        by_user=not scope.named and scope.turn is None,
        utterance=scope.utterance,
        recent_since=now - duplicate_window_s,
        remembered_since=now - _DAY_S,
    )


def _row(call: Call) -> JsonObject:
    scope, fingerprint = call.scope, call.fingerprint()
    return {
        "id": call.id,
        "fingerprint": fingerprint,
        "replay_key": call.call_id and digest([fingerprint, scope.conversation, call.call_id]),
        "tenant": call.caller.tenant,
        "user": call.caller.user,
        "conversation": scope.conversation,
        "turn": scope.turn,
        "capability": call.capability.name,
        "resendable": call.capability.safe_to_resend,
        "state": WriteState.SENDING,
        "untold": False,
        "scope": dumps(scope),
        "arguments": dumps(call.arguments),
    }
