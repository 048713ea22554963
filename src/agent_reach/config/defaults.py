"""What a capability or a request gets when it says nothing, and the bounds on input."""

from pydantic import NonNegativeInt, PositiveInt

from agent_reach.model.frozen import Frozen

_MIB = 1024 * 1024


class Defaults(Frozen):
    timeout_ms: PositiveInt = 10_000
    mcp_timeout_ms: PositiveInt = 60_000
    retries: NonNegativeInt = 1
    concurrency_limit: PositiveInt = 256
    turn_deadline_ms: PositiveInt | None = None
    """Shared by all the queueing, retries and fallbacks of one request."""
    tool_tokens: PositiveInt = 1200
    result_chars: PositiveInt = 4000
    handle_ttl_ms: PositiveInt = 86_400_000


class Limits(Frozen):
    argument_bytes: PositiveInt = 4 * _MIB
    argument_depth: PositiveInt = 64
    response_bytes: PositiveInt = 32 * _MIB
    """After decompression."""
