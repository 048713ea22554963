"""Running an executor once, and turning whatever comes of it into an outcome with no secret in it."""

import asyncio
import logging

from agent_reach.call import Call, Outcome, current_call
from agent_reach.executors.base import Executor, Reply
from agent_reach.model.errors import BadArgument, Denied, Fault, FaultKind, Refusal
from agent_reach.model.phrases import Phrase
from agent_reach.model.result import ErrorCode, Status
from agent_reach.model.secrets import Secrets
from agent_reach.resilience.failures import failure
from agent_reach.results.attachments import without_packed_secrets
from agent_reach.results.parsing import STEP_BYTES
from agent_reach.results.status import judge

logger = logging.getLogger(__name__)

_DENIED = Phrase("{reason} Nothing was done.", "{reason} 未执行任何操作。")


async def execute(call: Call, executor: Executor, secrets: Secrets) -> Outcome:
    token = current_call.set(call)
    try:
        reply = await executor(call)
        if reply.attachments or (isinstance(reply.data, str) and len(reply.data) > STEP_BYTES):
            outcome = await asyncio.to_thread(_judged, call, reply, secrets)
        else:
            outcome = _judged(call, reply, secrets)
    except Exception as error:
        outcome = outcome_of(call, error, secrets)
    finally:
        current_call.reset(token)
    if outcome.status is not Status.FAILED:
        outcome.served_by = call.capability.name
    return outcome


def _judged(call: Call, reply: Reply, secrets: Secrets) -> Outcome:
    if not secrets:
        return judge(call.capability, reply, call)
    reply.scrub(secrets)
    outcome = judge(call.capability, reply, call)
    if outcome.attachments:
        outcome.attachments = without_packed_secrets(call, outcome.attachments, secrets)
    return outcome


def outcome_of(call: Call, error: Exception, secrets: Secrets) -> Outcome:
    match error:
        case Refusal():
            return Outcome(
                Status.FAILED,
                ErrorCode.HANDLER_ERROR,
                data=secrets.scrub_json(error.data),
                refusal=secrets.scrub(error.message),
                http_status=error.http_status,
            )
        case Denied():
            call.trace.detail["rule"] = str(error)
            return Outcome.failed(ErrorCode.AUTH_DENIED, _DENIED(call.language, reason=error))
        case BadArgument():
            return Outcome.failed(ErrorCode.INVALID_PARAMS, str(error))
        case Fault():
            error.detail = secrets.scrub(error.detail)
            # Their frames hold the outcome, and that cycle would keep the whole call until a collection.
            error.__traceback__ = error.__context__ = error.__cause__ = None
            return failure(call, error)
    # Its message is left out, because it may quote the backend's answer.
    logger.error("The executor of %s raised %s.", call.capability.name, type(error).__name__)
    return failure(call, Fault(FaultKind.CRASH, f"{type(error).__name__} in the executor"))
