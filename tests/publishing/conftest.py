import pytest

from tests.support.servers import postgresql, postgresql_url, state  # noqa: F401
from tests.support.upstream import running_upstream


@pytest.fixture
async def shop():
    async with running_upstream() as upstream:
        yield upstream


@pytest.fixture
def look(shop):
    """`look(**changes)` is the manifest of a read on the shop."""
    usual = {
        "name": "shop.look",
        "description": "Look.",
        "access_level": "read",
        "endpoint": f"{shop.url}/v1",
    }
    return lambda **changes: usual | changes
