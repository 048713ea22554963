import asyncio
import inspect
import subprocess
import sys

import pytest

from agent_reach.model.errors import Fault, FaultKind, ReachError, Refusal
from agent_reach.testing import Delay, Faults, Hang, LostReply, Reset, ServerError, Throttle, faulty


def drawn(faults, count):
    return [faults.draw() for _ in range(count)]


def test_a_script_is_followed_and_then_everything_passes():
    faults = Faults(None, Reset(), LostReply())
    assert drawn(faults, 5) == [None, Reset(), LostReply(), None, None]
    assert (faults.requests, faults.injected) == (5, [Reset(), LostReply()])


def test_a_seed_fixes_the_faults_and_the_rate_holds():
    first, again, other = (drawn(Faults.at_rate(0.2, seed=seed), 5000) for seed in (1, 1, 2))
    assert first == again != other
    assert 900 < sum(fault is not None for fault in first) < 1100
    assert {fault.after_commit for fault in first if fault} == {True, False}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Faults(Reset),
        lambda: Faults([Reset()]),
        lambda: Faults.always("500"),
        lambda: Faults.at_rate(20, seed=1),
        lambda: Faults.at_rate(0.2, seed=1, among=[]),
        lambda: ServerError(404),
    ],
)
def test_a_mistaken_description_is_refused_at_once(mistake):
    with pytest.raises(ReachError):
        mistake()


@pytest.mark.parametrize(
    ("fault", "kind", "runs"),
    [
        (ServerError(), FaultKind.SERVER, 0),
        (ServerError(after_commit=True), FaultKind.SERVER, 1),
        (Throttle(retry_after_s=7), FaultKind.THROTTLED, 0),
        (Reset(), FaultKind.UNREACHABLE, 0),
        (LostReply(), FaultKind.UNREACHABLE, 1),
    ],
)
async def test_a_handler_fails_on_the_stated_side_of_its_work(fault, kind, runs):
    paid = []
    with pytest.raises(Fault) as raised:
        await faulty(lambda amount: paid.append(amount), Faults(fault))(amount=5)
    assert (raised.value.kind, len(paid)) == (kind, runs)
    throttled = kind is FaultKind.THROTTLED
    assert (raised.value.sent, raised.value.retry_after_s) == ((False, 7) if throttled else (True, None))


@pytest.mark.parametrize("after_commit", [False, True])
async def test_a_delay_follows_the_given_clock(clock, after_commit):
    done_at = []

    async def pay():
        done_at.append(clock.monotonic())
        return "paid"

    call = asyncio.create_task(faulty(pay, Faults(Delay(60, after_commit=after_commit)), clock=clock)())
    await clock.advance(59)
    assert not call.done()
    await clock.advance(1)
    assert (await call, done_at) == ("paid", [0 if after_commit else 60])


async def test_a_hung_handler_can_be_cancelled(clock):
    call = asyncio.create_task(faulty(dict, Faults(Hang()), clock=clock)())
    await clock.advance(86_400)
    assert call.cancel()


async def test_a_refusal_is_lost_like_any_other_reply():
    async def refuse():
        raise Refusal("no")

    handler = faulty(refuse, Faults(LostReply(), Delay(0, after_commit=True)))
    with pytest.raises(Fault):
        await handler()
    with pytest.raises(Refusal):
        await handler()


def test_the_wrapper_keeps_what_a_schema_is_made_from():
    def track(order_no: str, verbose: bool = False) -> dict:
        """Where a parcel is."""

    wrapped = faulty(track, Faults())
    assert (inspect.signature(wrapped), wrapped.__doc__) == (inspect.signature(track), track.__doc__)


def test_importing_the_package_loads_no_http_library():
    check = "import sys, agent_reach.testing; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
