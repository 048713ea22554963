"""The tutorial's own commands and YAML, as written."""

import json
import shlex
import socket
import threading

import pytest
import uvicorn
import yaml

from examples.orders.app import app
from tests.support.command import reach_command
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs/tutorial.md"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        yield listening.getsockname()[1]
        server.should_exit = True
        thread.join()


def test_the_tutorial_works_as_written(port, tmp_path):
    lines = "".join(blocks(PAGE, "sh")).replace(":8000", f":{port}").splitlines()
    commands = iter(shlex.split(line)[1:] for line in lines if line.startswith("reach ") and "&" not in line)
    config = tmp_path / "reach.yaml"

    def run(check=0):
        done = reach_command(*next(commands), cwd=tmp_path, check=check)
        return done.stdout + done.stderr

    run()
    config.write_text(config.read_text("utf-8") + "\nembedder: lexical\n", "utf-8")
    assert run().startswith("1. shop.get_order")
    assert "shipped" in run()
    assert "shop.list_orders lets the model choose `user_id`" in run()

    written, added = yaml.safe_load(config.read_text("utf-8")), yaml.safe_load(blocks(PAGE, "yaml")[0])
    config.write_text(json.dumps(written | added | {"roles": written["roles"] | added["roles"]}))
    assert "150" in run()
    assert "pending_approval" in run()
    approval = run().split()[1]
    approve = ("approvals", "approve", approval, "--user", "s1", "--role", "supervisor")
    assert "151" in reach_command(*approve, cwd=tmp_path, check=0).stdout

    assert "auth_denied" in run(check=1)
    assert "denied" in run().splitlines()[0].lower()
    assert "mcpServers" in run()
    assert len(run().split()) == 1
    assert next(commands, None) is None
