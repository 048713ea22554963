import pytest

from tests.console.office import CONFIG, Office
from tests.support.gateway import serving


@pytest.fixture
async def office(make_reach):
    async with serving(await make_reach(**CONFIG)) as gateway:
        yield Office(gateway)
