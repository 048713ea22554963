"""Faults around a Python handler."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, NoReturn

from agent_reach.clock import Clock
from agent_reach.model.errors import Fault, FaultKind
from agent_reach.testing.faults import Failure, Faults, ServerError, Throttle, suffer


def faulty(
    handler: Callable[..., Any], faults: Faults, *, clock: Clock | None = None
) -> Callable[..., Coroutine[Any, Any, Any]]:
    """`handler`, failing as an HTTP backend would. It keeps its signature and docstring."""
    timing = clock or Clock()

    @wraps(handler)
    async def wrapper(*args: Any, **arguments: Any) -> Any:
        async def work() -> Any:
            if inspect.iscoroutinefunction(handler):
                return await handler(*args, **arguments)
            value = await asyncio.to_thread(handler, *args, **arguments)
            return await value if inspect.isawaitable(value) else value

        return await suffer(faults.draw(), work, fail=_raise, clock=timing)

    return wrapper


def _raise(failure: Failure) -> NoReturn:
    detail = f"injected {failure!r}"
    if isinstance(failure, Throttle):
        raise Fault(FaultKind.THROTTLED, detail, sent=False, retry_after_s=failure.retry_after_s)
    raise Fault(FaultKind.SERVER if isinstance(failure, ServerError) else FaultKind.UNREACHABLE, detail)
