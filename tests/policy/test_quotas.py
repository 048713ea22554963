import asyncio
import tempfile
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach import Reach
from agent_reach.testing import FakeClock
from tests.support.backend import Backend, add, down


@pytest.mark.parametrize(
    ("quotas", "shares", "apart"),
    [
        ({"session": "2/minute"}, {}, {"id": "c2"}),
        ({"user": "2/minute"}, {"id": "c2"}, {"user": "u2"}),
        ({"tenant": "2/minute"}, {"user": "u2"}, {"tenant": "t2"}),
        ({"roles": {"clerk": "2/minute"}}, {"user": "u2"}, {"role": "boss"}),
    ],
)
async def test_a_quota_is_shared_by_those_it_names(make_reach, clock, quotas, shares, apart):
    reach = await make_reach(
        clock=clock, quotas=quotas, roles={"clerk": {"allow": "*"}, "boss": {"allow": "*"}}
    )
    add(reach, "look")
    identity = {"user": "u1", "tenant": "t1", "role": "clerk", "id": "c1"}
    for _ in range(2):
        await reach.session(**identity).call("look")
        await clock.advance(10)
    refused = await reach.session(**identity | shares).call("look")
    assert (refused.error, refused.retry_after_s, "40 s" in refused.text) == ("rate_limited", 40, True)
    assert (await reach.session(**identity | apart).call("look")).status == "success"
    await clock.advance(40)
    assert (await reach.session(**identity).call("look")).status == "success"


async def test_retries_fallbacks_and_denials_spend_no_more(make_reach):
    reach = await make_reach(quotas={"user": "2/minute"}, resilience={"backoff_ms": 0})
    add(reach, "live", Backend(then=down), fallback=["mirror"])
    add(reach, "mirror")
    add(reach, "secret")
    session = reach.session(user="u1", allow=["live", "mirror"])
    errors = [(await session.call(name)).error for name in ("secret", "live", "live", "live")]
    assert errors == ["auth_denied", None, None, "rate_limited"]


def run(scenario):
    with tempfile.TemporaryDirectory() as root:
        asyncio.run(scenario(root))


@settings(max_examples=30)
@given(
    st.integers(1, 5),
    st.integers(1, 5),
    st.lists(st.tuples(st.sampled_from([0, 0.25, 0.5, 1]), st.lists(st.sampled_from("abc"), max_size=8))),
)
def test_a_quota_is_never_overspent(per_user, in_all, bursts):
    async def scenario(root):
        clock, ran = FakeClock(), []
        reach = Reach(root=root, clock=clock, quotas={"user": f"{per_user}/second"})

        @reach.read(rate_limit=f"{in_all}/second", bind={"user": "user"})
        async def look(user: str):
            ran.append((clock.monotonic(), user))

        async with reach:
            for pause, users in bursts:
                await clock.advance(pause)
                await asyncio.gather(*(reach.session(user, allow=["*"]).call("look") for user in users))
        assert bool(ran) == any(users for _, users in bursts)
        for start, user in ran:
            window = [each for at, each in ran if start <= at < start + 1]
            assert len(window) <= in_all
            assert window.count(user) <= per_user

    run(scenario)


NAMES = ["a.get", "a.put", "b.get", "b.put"]
patterns = st.lists(st.sampled_from([*NAMES, "*", "a.*", "*.put", "c.*"]), max_size=3)


@settings(max_examples=60)
@given(patterns, patterns, patterns, patterns, st.none() | patterns)
def test_a_denied_call_never_executes(allow, allow_reads, deny, deny_writes, narrowed):
    def matches(name, patterns):
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    def permitted(name):
        write = name.endswith("put")
        allowed = matches(name, allow) or (not write and matches(name, allow_reads))
        denied = matches(name, deny) or (write and matches(name, deny_writes))
        return allowed and not denied and (narrowed is None or matches(name, narrowed))

    async def scenario(root):
        role = {"allow": [*allow, {"read": allow_reads}], "deny": [*deny, {"write": deny_writes}]}
        reach, backends = Reach(root=root, roles={"r": role}), {}
        for name in NAMES:
            # Each "a" fails and falls back to its "b", which must not be a way round the role.
            manifest = {"fallback": ["b" + name[1:]]} if name[0] == "a" else {}
            level = "write" if name.endswith("put") else "read"
            backends[name] = add(reach, name, Backend(then=down), access_level=level, retries=0, **manifest)
        async with reach:
            for name in NAMES:
                await reach.session("u1", role="r", allow=narrowed).call(name)
        assert {name for name in NAMES if backends[name].calls} == set(filter(permitted, NAMES))

    run(scenario)
