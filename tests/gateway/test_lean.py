import subprocess
import sys

LEAN = """
import asyncio, sys
from agent_reach import Reach
from agent_reach.gateway.serving import lean_app
from agent_reach.sources.mcp.sdk import import_with_sdk

app = lean_app(Reach(embedder="lexical"))
from agent_reach.gateway.server import Server
Server(app).config.load()
import_with_sdk("agent_reach.gateway.mcp.http")
_, trim = app.chores[-1]
asyncio.run(trim())
assert not {"pydantic.v1", "uvicorn.main", "watchfiles"} & sys.modules.keys()

import pydantic.v1, uvicorn
from mcp_types._types import client_request_adapter as adapter

assert uvicorn.__version__ and uvicorn.run and "/v1/call" in app.openapi()["paths"]
assert not adapter.pydantic_complete and adapter.validate_python({"method": "ping"}).method == "ping"
assert pydantic.TypeAdapter(int | str).pydantic_complete
"""


def test_a_served_gateway_leaves_out_what_it_never_uses_and_that_still_loads(tmp_path):
    run = subprocess.run([sys.executable, "-c", LEAN], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
