"""The stage that turns what was sent into valid arguments."""

import jsonschema_rs

from agent_reach.arguments.faults import BadArguments, clipped, report
from agent_reach.arguments.parsing import parse
from agent_reach.call import Call, Outcome, Step
from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.model.capability import Capability
from agent_reach.model.result import ErrorCode


class ArgumentsStage:
    def __init__(self, config: Config, clock: Clock) -> None:
        self._limits = config.limits

    def wrap(self, capability: Capability, proceed: Step) -> Step:
        validator = jsonschema_rs.validator_for(capability.parameters, offline=True, validate_formats=False)

        async def step(call: Call) -> Outcome:
            try:
                arguments, _ = parse(call.sent, self._limits)
            except BadArguments as bad:
                return Outcome.failed(ErrorCode.INVALID_PARAMS, bad.sentence(call.language))
            for name, identity in capability.bind.items():
                own = call.caller.identity(identity)
                if own is None or arguments.setdefault(name, own) != own:
                    return Outcome.failed(ErrorCode.AUTH_DENIED, name)
            if faults := [clipped(error.message, 200) for error in validator.iter_errors(arguments)]:
                return Outcome.failed(ErrorCode.INVALID_PARAMS, report(faults, call.language))
            call.arguments = arguments
            return await proceed(call)

        return step
