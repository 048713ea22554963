import pytest

from tests.support.servers import postgresql, postgresql_url, state  # noqa: F401

ROLES = {
    "customer": {"allow": ["order.*", "invoice.*", "refund.*"]},
    "masked": {"allow": ["order.*"], "hide": ["phone"]},
    "supervisor": {"allow": ["*"]},
}


@pytest.fixture
async def reach(make_reach, clock, state):  # noqa: F811
    """On each database in turn, and on the fake clock."""
    return await make_reach(state=state, clock=clock, resilience={"backoff_ms": 0}, roles=ROLES)


@pytest.fixture
def session(reach):
    return reach.session(user="u1", tenant="t1", role="customer", id="c1")
