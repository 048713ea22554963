import asyncio

import pytest
from typer.testing import CliRunner

from agent_reach.cli import build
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


@pytest.fixture
def command(tmp_path):
    """`await command(*arguments)` runs `reach`, with its own event loop, on the test's reach.yaml."""
    config = tmp_path / "reach.yaml"
    config.write_text("state: state.db\nembedder: lexical\ntimezone: Asia/Shanghai\n", encoding="utf-8")

    async def run(*arguments):
        return await asyncio.to_thread(CliRunner().invoke, build(), [*arguments, "--config", str(config)])

    return run
