import pytest

from examples.retail.replay import Replay, configuration
from examples.retail.tasks import Retail
from tests.support.needs import shared_path


@pytest.fixture(scope="session")
def retail():
    return Retail(shared_path("data/tau_retail"))


@pytest.fixture
async def replay(retail):
    async with Replay(retail).running() as running:
        yield running


@pytest.fixture
async def reach(replay, make_reach, tmp_path):
    return await make_reach(**configuration(replay.url, tmp_path / "state.db"))
