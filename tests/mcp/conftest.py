import asyncio

import pytest
from typer.testing import CliRunner

from agent_reach import Reach
from agent_reach.cli import build
from tests.mcp.mocks import HttpMock, StdioMock


@pytest.fixture
def stdio(tmp_path):
    return StdioMock(tmp_path / "server")


@pytest.fixture
async def make_http():
    mocks = []

    async def make():
        mocks.append(HttpMock())
        await mocks[-1].start()
        return mocks[-1]

    yield make
    for mock in mocks:
        await mock.stop()


@pytest.fixture
async def http(make_http):
    return await make_http()


@pytest.fixture
def reach_for(tmp_path):
    """`async with reach_for(source)` has that source as `up`. All share one state."""

    def make(source, **config):
        return Reach(root=tmp_path, embedder="lexical", sources={"up": source}, **config)

    return make


@pytest.fixture
def run_reach(tmp_path):
    """`await run_reach(*arguments)` runs the command, with its own event loop, on the test's reach.yaml."""

    async def run(*arguments):
        config = ["--config", str(tmp_path / "reach.yaml")]
        return await asyncio.to_thread(CliRunner().invoke, build(), [*arguments, *config])

    return run
