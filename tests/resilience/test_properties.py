import asyncio
import tempfile

from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach import Reach, Refusal
from agent_reach.testing import FakeClock
from tests.support.backend import add, down, lost

seconds = st.sampled_from([0, 0.01, 0.2, 1, 30])
steps = st.lists(st.tuples(seconds, st.sampled_from([None, down, lost, RuntimeError, lambda: Refusal("no")])))
paths = st.fixed_dictionaries(
    {
        "timeout_ms": st.sampled_from([50, 500, 10_000]),
        "retries": st.integers(0, 3),
        "concurrency_limit": st.integers(1, 3),
        "cache_ttl_ms": st.sampled_from([0, 1000]),
    }
)
callers = st.lists(
    st.tuples(st.sampled_from([1, 100, 700, 3000]), st.integers(0, 2), st.none() | seconds),
    min_size=1,
    max_size=12,
)


@settings(max_examples=60)
@given(steps, paths, paths, callers)
def test_no_call_outlasts_its_deadline_and_no_slot_leaks(script, first, second, callers):
    async def scenario(root):
        clock, busy = FakeClock(), {"first": 0, "second": 0}
        reach = Reach(root=root, clock=clock, resilience={"queue_limit": 4})

        def backend(name, limit):
            async def handler():
                delay, error = script.pop() if script else (0.2, None)
                busy[name] += 1
                overfull.append(busy[name] > limit)
                try:
                    await clock.sleep(delay)
                finally:
                    busy[name] -= 1
                if error:
                    raise error()
                return 1

            return handler

        overfull = []
        add(reach, "first", backend("first", first["concurrency_limit"]), fallback=["second"], **first)
        add(reach, "second", backend("second", second["concurrency_limit"]), **second)

        async def overrun_s(deadline_ms, priority, cancel_after):
            if cancel_after is not None:
                clock.call_later(cancel_after, asyncio.current_task().cancel)
            await reach.session(user="u1", allow=["*"], priority=priority).call(
                "first", deadline_ms=deadline_ms
            )
            return clock.monotonic() - deadline_ms / 1000

        async with reach:
            calling = asyncio.gather(*(overrun_s(*caller) for caller in callers), return_exceptions=True)
            await clock.advance(3.1)
            assert calling.done()
            assert all(isinstance(each, asyncio.CancelledError) or each <= 0.031 for each in calling.result())
            assert not any(overfull)
            assert all(bulkhead.taken == 0 for bulkhead in reach.runtime.attempts.bulkheads.values())
            assert all(endpoint.in_flight == 0 for endpoint in reach.runtime.health.values())

    with tempfile.TemporaryDirectory() as root:
        asyncio.run(scenario(root))
