import asyncio
import gc
import threading
from contextlib import suppress

import pytest

from agent_reach import Refusal
from agent_reach.model.errors import Fault, FaultKind
from tests.support.backend import HANG, Backend, add, add_write, down, trace_of, until


def throttled(seconds):
    return lambda: Fault(FaultKind.THROTTLED, "429", sent=False, retry_after_s=seconds)


async def started(clock, calling):
    task = asyncio.ensure_future(calling)
    await clock.advance(0)
    return task


async def test_a_read_is_retried_once(reach, session, clock):
    backend = add(reach, "look", Backend(then=down))
    result = await clock.drive(session.call("look"))
    assert (result.error, len(backend.calls)) == ("unavailable", 2)
    assert [attempt["fault"] for attempt in (await trace_of(reach, result)).detail["attempts"]] == [
        "unreachable"
    ] * 2


async def test_a_retry_waits_as_long_as_the_backend_asks(reach, session, clock):
    backend = add(reach, "look", Backend(throttled(3)))
    calling = await started(clock, session.call("look"))
    await clock.advance(2.9)
    assert len(backend.calls) == 1
    await clock.advance(0.2)
    assert (await calling).status == "success"


async def test_a_long_retry_after_is_passed_on_instead_of_waited_for(reach, session):
    add(reach, "look", Backend(throttled(120)))
    result = await session.call("look")
    assert (result.error, result.retry_after_s) == ("rate_limited", 120)
    assert "120 s" in result.text


async def test_backoff_grows_and_is_jittered(make_reach, clock):
    reach, times = await make_reach(clock=clock), []

    @reach.read(retries=3)
    async def look():
        times.append(clock.monotonic())
        raise down()

    calling = await started(clock, reach.session(user="u1", allow=["*"]).call("look"))
    await clock.advance(2)
    await calling
    shares = [(times[n + 1] - times[n]) / (0.1 * 2**n) for n in range(3)]
    assert all(0.5 <= share <= 1.5 for share in shares)
    assert len({round(share, 6) for share in shares}) == 3


async def test_a_crash_tells_the_model_nothing_internal(reach, session, caplog):
    add(reach, "look", Backend(lambda: RuntimeError("no route to 10.0.0.5")), retries=0)
    result = await session.call("look")
    assert result.error == "handler_error"
    assert "10.0.0.5" not in result.text
    assert "RuntimeError: no route to 10.0.0.5" in caplog.text


@pytest.mark.parametrize("error", [SystemExit, asyncio.CancelledError, StopIteration, TimeoutError])
@pytest.mark.parametrize("in_thread", [False, True])
async def test_no_exception_of_a_handler_escapes(reach, session, error, in_thread):
    def blocking():
        raise error

    add(reach, "look", blocking if in_thread else Backend(error), retries=0)
    assert (await session.call("look")).error == "handler_error"


async def test_a_handler_that_ignores_cancellation_still_times_out(reach, session, clock):
    @reach.read(timeout_ms=100, retries=0)
    async def look():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    calling = await started(clock, session.call("look"))
    await clock.advance(0.16)
    assert calling.result().error == "timeout"


async def test_a_run_of_faults_opens_the_breaker_and_it_closes_by_itself(reach, session, clock):
    backend = add(reach, "look", Backend(then=down), retries=0)
    results = [await session.call("look") for _ in range(200)]
    assert len(backend.calls) == 5
    assert results[-1].retry_after_s == 15
    assert "15 s" in results[-1].text

    await clock.advance(15)
    await asyncio.gather(*(session.call("look") for _ in range(10)))
    assert len(backend.calls) == 6
    backend.then = {"ok": True}
    await clock.advance(15)
    assert [(await session.call("look")).status for _ in range(3)] == ["success"] * 3


async def test_more_than_half_of_a_minute_opens_the_breaker(reach, session):
    add(reach, "look", Backend(*[down, down, 1] * 4), retries=0)
    for _ in range(10):
        assert not reach.runtime.health["look"].report().breaker_open
        await session.call("look")
    assert reach.runtime.health["look"].report().breaker_open


@pytest.mark.parametrize("good_calls", [0, 50])
@pytest.mark.parametrize(
    ("error", "told"),
    [(lambda: Fault(FaultKind.SERVER, "500"), "unavailable"), (throttled(60), "rate_limited")],
)
async def test_a_burst_does_not_land_whole_on_a_failing_backend(
    reach, session, clock, good_calls, error, told
):
    reached = []

    @reach.read
    async def look(fails: bool):
        if fails:
            reached.append(1)
            await clock.sleep(0.01)
            raise error()

    await session.batch([("look", {"fails": False})] * good_calls)
    calling = await started(clock, session.batch([("look", {"fails": True})] * 200))
    await clock.advance(1)
    assert {result.error for result in await calling} == {told}
    assert len(reached) <= 20


async def test_a_burst_at_a_slow_but_healthy_backend_is_held_back_only_briefly(reach, session, clock):
    backend = add(reach, "look", Backend(1, then=HANG))
    await session.call("look")
    calling = await started(clock, session.batch([("look", {})] * 200))
    await clock.advance(0.1)
    assert len(backend.calls) == 201
    backend.release.set()
    assert all(result.ok for result in await calling)


async def test_only_the_first_of_several_batches_is_held_back(reach, session, clock):
    reached = []

    @reach.read
    async def look():
        reached.append(1)
        await clock.sleep(0.2)

    sent_at_once = []
    for pause_s in (0, 0, 0, 5):
        await clock.advance(pause_s)
        reached.clear()
        calling = await started(clock, session.batch([("look", {})] * 40))
        sent_at_once.append(len(reached))
        await clock.advance(0.5)
        await calling
    assert sent_at_once == [16, 40, 40, 16]


async def test_being_held_back_does_not_cost_a_slow_call_its_deadline(reach, session, clock):
    @reach.read
    async def look():
        await clock.sleep(1.7)
        return 1

    calls = asyncio.gather(*(session.call("look", deadline_ms=2000) for _ in range(20)))
    await clock.advance(2)
    assert {result.status for result in await calls} == {"success"}


@pytest.mark.parametrize("error", [lambda: Refusal("no such order"), KeyError, throttled(0)])
async def test_refusals_bad_input_and_throttling_never_open_the_breaker(reach, session, error):
    add(reach, "look", Backend(*[error] * 30), retries=0)
    for _ in range(30):
        await session.call("look")
    assert reach.runtime.health["look"].healthy
    assert (await session.call("look")).status == "success"


async def test_throttling_lowers_the_score_and_slows_the_sender(reach, session, clock):
    backend = add(reach, "look", Backend(*[1] * 10, throttled(2)), retries=0)
    for _ in range(11):
        await session.call("look")
    assert reach.runtime.health["look"].score < 1
    calling = await started(clock, session.call("look"))
    assert len(backend.calls) == 11
    await clock.advance(2)
    assert (await calling).status == "success"


async def test_health_needs_volume_and_forgets(reach, session, clock):
    add(reach, "look", Backend(*[1, down] * 10), retries=0)
    health = reach.runtime.health["look"]
    for count in range(20):
        assert health.healthy is (count < 10)
        await session.call("look")
    assert health.report().score == 0.5
    await clock.advance(300)
    assert health.report().healthy


async def test_a_hurried_caller_does_not_open_the_breaker(reach, session, clock):
    add(reach, "look", Backend(then=HANG))
    for _ in range(10):
        calling = await started(clock, session.call("look", deadline_ms=5))
        await clock.advance(0.005)
        assert (await calling).error == "timeout"
    assert not reach.runtime.health["look"].report().breaker_open


async def test_the_queue_is_bounded_and_served_by_priority(make_reach, clock):
    reach = await make_reach(clock=clock, resilience={"queue_limit": 2})
    backend = add(reach, "look", Backend(HANG), concurrency_limit=1)
    calls = [
        await started(clock, reach.session(user="u1", allow=["*"], priority=priority).call("look", {"n": n}))
        for n, priority in enumerate([0, 0, 0, 5, 0])
    ]
    backend.release.set()
    errors = [result.error for result in await asyncio.gather(*calls)]
    assert errors == [None, None, "rate_limited", None, "rate_limited"]
    assert [call["n"] for call in backend.calls] == [0, 3, 1]


async def test_a_timed_out_thread_keeps_its_slot(reach, session, clock):
    finish, entered = threading.Event(), []

    @reach.read(timeout_ms=100, retries=0, concurrency_limit=1)
    def look():
        entered.append(1)
        finish.wait()
        return 1

    for _ in range(2):
        calling = await started(clock, session.call("look"))
        await until(lambda: entered)
        await clock.advance(0.11)
        assert (await calling).error == "timeout"
    assert len(entered) == 1
    finish.set()
    assert (await session.call("look")).status == "success"


async def test_hung_threads_starve_no_other_capability(reach, session, clock):
    finish = threading.Event()
    add(reach, "hung", lambda: finish.wait())
    add(reach, "well", lambda: 1)
    hung = await started(clock, asyncio.gather(*(session.call("hung") for _ in range(200))))
    await clock.advance(1)
    assert (await session.call("well")).status == "success"
    finish.set()
    await hung


async def test_a_batch_runs_reads_together_and_writes_in_order(reach, session, clock):
    look, move = add(reach, "look", Backend(HANG, HANG)), add_write(reach, "move")
    calls = [
        ("look", {"n": 1}),
        ("look", {"n": 2}),
        ("move", {"n": 3}),
        ("move", {"n": 4}),
        ("look", {"n": 5}),
    ]
    batch = await started(clock, session.batch(calls))
    assert (len(look.calls), move.calls) == (2, [])
    look.release.set()
    assert [result.status for result in await batch] == ["success"] * 5
    assert move.calls == [{"n": 3}, {"n": 4}]


async def test_a_fault_is_freed_without_the_collector(reach, session, clock):
    def faults():
        return sum(issubclass(type(each), Fault) for each in gc.get_objects())

    add(reach, "look", Backend(down, down, down, then=HANG), retries=0, timeout_ms=100)
    gc.collect()
    gc.disable()
    try:
        before = faults()
        errors = [(await clock.drive(session.call("look"))).error for _ in range(10)]
        assert errors == ["unavailable"] * 3 + ["timeout"] * 2 + ["unavailable"] * 5
        assert faults() == before
    finally:
        gc.enable()
