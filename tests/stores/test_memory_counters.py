from hypothesis import given
from hypothesis import strategies as st

from agent_reach.clock import Clock
from agent_reach.model.rates import parse_rate
from agent_reach.stores.counters import MemoryCounters, Quota


@given(st.integers(1, 40), st.lists(st.sampled_from([0, 0, 1, 2, 7, 60]), min_size=100, max_size=150))
async def test_the_window_is_exact_and_what_has_left_it_is_dropped(calls, pauses):
    clock, now, admitted = Clock(), 0, []
    clock.monotonic = lambda: now
    counters, quota = MemoryCounters(clock), Quota(("user", "u1"), parse_rate(f"{calls}/minute"))
    for pause in pauses:
        now += pause
        admitted = [at for at in admitted if at + 60 > now]
        exhausted = await counters.take([quota])
        if len(admitted) < calls:
            admitted.append(now)
            assert exhausted is None and len(counters._expiries[quota.key]) <= len(admitted) * 16 / 15 + 1
        else:
            assert exhausted.wait_s == admitted[0] + 60 - now
