import pytest

from tests.support.servers import postgresql, postgresql_url, state  # noqa: F401


@pytest.fixture
async def reach(make_reach, clock):
    """On the fake clock, and with no wait between retries."""
    return await make_reach(clock=clock, resilience={"backoff_ms": 0}, roles={"supervisor": {}})


@pytest.fixture
def session(reach):
    return reach.session(user="u1", allow=["*"], id="c1")
