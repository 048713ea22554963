import pytest

from agent_reach.config.root import Config
from agent_reach.selection.selector import Selector
from tests.support.ranking import need_model


async def opened(embedder):
    if embedder != "lexical":
        need_model()
    selector = Selector(Config(embedder=embedder))
    yield selector
    await selector.aclose()


@pytest.fixture(params=["lexical", None], ids=["lexical", "default"])
async def selector(request):
    async for each in opened(request.param):
        yield each


@pytest.fixture
async def lexical():
    async for each in opened("lexical"):
        yield each


@pytest.fixture
async def default():
    async for each in opened(None):
        yield each
