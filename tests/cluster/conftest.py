import pytest

from tests.cluster.deployment import deployed
from tests.support.servers import postgresql, postgresql_url, redis_server  # noqa: F401


@pytest.fixture
async def site(tmp_path, postgresql_url, redis_server):  # noqa: F811
    async with deployed(tmp_path, postgresql_url, redis_server.url) as deployment:
        yield deployment
