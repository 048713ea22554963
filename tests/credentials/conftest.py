import pytest

from agent_reach import Reach
from tests.support.upstream import running_upstream


@pytest.fixture
async def upstream():
    async with running_upstream() as server:
        yield server


@pytest.fixture
def reach_with(upstream, tmp_path):
    """A `Reach`, not yet entered, whose read `me` and write `pay` use this credential."""

    def make(credential, *, manifest=None, **config):
        shared = {"auth": "shop", "retries": 0} | (manifest or {})
        capabilities = {
            name: {"endpoint": f"{upstream.url}/{name}", "access_level": level, **shared}
            for name, level in (("me", "read"), ("pay", "write"))
        }
        credentials = {"shop": credential} if credential else {}
        return Reach(
            root=tmp_path, embedder="lexical", credentials=credentials, capabilities=capabilities, **config
        )

    return make
