"""What can go wrong with a request, and which requests it happens to.

`after_commit` says on which side of the backend's work a fault falls. A caller cannot tell the two apart,
which is what makes a write hard to retry.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import count, repeat
from random import Random
from typing import ClassVar, Self, TypeAlias, TypeVar

from agent_reach.clock import Clock
from agent_reach.model.errors import ReachError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Delay:
    """The work is done and answered, but late."""

    seconds: float
    _: KW_ONLY
    after_commit: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Hang:
    """No answer ever comes."""

    after_commit: bool = False


@dataclass(frozen=True, slots=True)
class ServerError:
    """The answer is a 5xx."""

    status: int = 500
    _: KW_ONLY
    after_commit: bool = False

    def __post_init__(self) -> None:
        if not 500 <= self.status <= 599:
            raise ReachError(f"ServerError takes a status from 500 to 599, not {self.status}.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Throttle:
    """The answer is a 429 with Retry-After, and the work is not done."""

    retry_after_s: int = 1
    after_commit: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class Reset:
    """The connection drops before the work is done."""

    after_commit: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class LostReply:
    """The work is done, and the connection drops before the answer."""

    after_commit: ClassVar[bool] = True


Failure: TypeAlias = ServerError | Throttle | Reset | LostReply
InjectedFault: TypeAlias = Delay | Hang | Failure

_USUAL: tuple[InjectedFault, ...] = (
    ServerError(),
    ServerError(504, after_commit=True),
    Throttle(),
    Reset(),
    LostReply(),
)


class Faults:
    """One fault for each request in turn, where `None` lets a request pass. After the last, all pass."""

    def __init__(self, *script: InjectedFault | None) -> None:
        self._coming: Iterator[InjectedFault | None] = iter(_checked(script))
        self.requests = 0
        """How many requests have come, faulted or not."""
        self.injected: list[InjectedFault] = []

    @classmethod
    def always(cls, fault: InjectedFault) -> Self:
        faults = cls(fault)
        faults._coming = repeat(fault)
        return faults

    @classmethod
    def at_rate(cls, rate: float, *, seed: int, among: Sequence[InjectedFault] = _USUAL) -> Self:
        """Each request is faulted with probability `rate`. One seed always gives the same sequence."""
        if not 0 <= rate <= 1 or not among:
            raise ReachError("Faults.at_rate takes a rate from 0 to 1 (0.2 is 20%) and at least one fault.")
        random = Random(seed)
        faults = cls(*among)
        faults._coming = (random.choice(among) if random.random() < rate else None for _ in count())
        return faults

    def draw(self) -> InjectedFault | None:
        """The fate of the next request."""
        self.requests += 1
        fault = next(self._coming, None)
        if fault is not None:
            self.injected.append(fault)
        return fault


async def suffer(
    fault: InjectedFault | None,
    work: Callable[[], Awaitable[T]],
    *,
    fail: Callable[[Failure], T],
    clock: Clock,
) -> T:
    """Do `work` under `fault`. `fail` gives a failure the form that its transport has for it."""
    if fault is None:
        return await work()
    # A refusal is an answer too, so it is held back or lost like any other.
    done = asyncio.ensure_future(work()) if fault.after_commit else None
    if done is not None:
        await asyncio.gather(done, return_exceptions=True)
    if not isinstance(fault, Delay | Hang):
        return fail(fault)
    await (clock.sleep(fault.seconds) if isinstance(fault, Delay) else asyncio.Event().wait())
    return await (done or work())


def _checked(script: Sequence[InjectedFault | None]) -> Sequence[InjectedFault | None]:
    for fault in script:
        if fault is not None and not isinstance(fault, InjectedFault):
            raise ReachError(f"{fault!r} is not a fault. Give instances, as in Faults(None, LostReply()).")
    return script
