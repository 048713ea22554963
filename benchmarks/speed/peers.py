"""Each peer has an environment of its own, apart from the product's dependencies."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = {
    "fastmcp": ["fastmcp==4.2.12", "uvloop", "httptools"],
    "ratel": ["ratel-ai==0.12.0"],
    "contextforge": ["mcp-contextforge-gateway==1.0.7.post20260921", "uvloop", "httptools"],
}


def python_of(peer):
    folder = user_cache_path("agent-reach-peers") / peer
    subprocess.run(
        ["uv", "venv", "--quiet", "--allow-existing", "--python", "3.11", folder], check=True, cwd=ROOT.parent
    )
    subprocess.run(
        ["uv", "pip", "install", "--quiet", "--python", folder, *PACKAGES[peer]], check=True, cwd=ROOT.parent
    )
    return folder / "bin/python"


def side(python, module, *arguments, env=None):
    command = [python, "-m", f"benchmarks.speed.{module}", *map(str, arguments)]
    return json.loads(
        subprocess.check_output(command, cwd=ROOT, env=os.environ | (env or {})).splitlines()[-1]
    )


@contextmanager
def server(*command, cwd=ROOT, env=None):
    """`command` gets a free port as its last argument. Yields the address and the process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen(
        [*map(str, command), str(port)], cwd=cwd, env=os.environ | (env or {}), stdout=subprocess.DEVNULL
    )
    try:
        while not _listens(port):
            assert process.poll() is None, f"{command} ended"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.terminate()
        process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
