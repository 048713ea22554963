import pytest
from openai import AsyncOpenAI

from tests.support.provider import KEY
from tests.support.shop import open_shop, provider, reach, session, shop  # noqa: F401


@pytest.fixture
async def client(provider):  # noqa: F811
    async with AsyncOpenAI(base_url=f"{provider.url}/v1", api_key=KEY) as opened:
        yield opened
