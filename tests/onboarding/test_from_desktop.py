import json
import os
import sys
from pathlib import Path

import pytest

from agent_reach.model.errors import ConfigError
from agent_reach.model.json import dumps
from agent_reach.onboarding.desktop import read_servers
from agent_reach.onboarding.summary import summary

SECRET = "hunter22"
SERVER = """
import os
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

assert os.environ["NOTES_TOKEN"] == "hunter22"
server = MCPServer("notes")
for name, reads in (("read", True), ("peek", True), ("erase", False)):
    server.tool(name, annotations=ToolAnnotations(read_only_hint=reads))(lambda: "")
server.run()
"""


def read(tmp_path, settings, encoding="utf-8"):
    path = tmp_path / "mcp.json"
    path.write_text(settings if isinstance(settings, str) else json.dumps(settings), encoding=encoding)
    return read_servers(path)


async def test_init_lists_a_servers_tools_and_leaves_its_secret_behind(project):
    Path("notes.py").write_text(SERVER)
    notes = {"command": sys.executable, "args": ["notes.py"], "env": {"NOTES_TOKEN": SECRET, "TZ": "UTC"}}
    servers = {"notes": notes | {"disabledTools": ["peek"]}, "gone": {"command": "no-such-program"}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    report = await project.init(mcp=Path("mcp.json"))
    assert (report.granted, sorted(report.withheld)) == (["notes.read"], ["notes.erase", "notes.peek"])
    assert project.data["sources"]["notes"]["mcp"]["env"] == {"NOTES_TOKEN": "${NOTES_TOKEN}", "TZ": "UTC"}
    assert report.variables == ["NOTES_TOKEN"]
    assert "no-such-program" in summary(report)
    assert SECRET not in project.text + summary(report)
    assert "NOTES_TOKEN" not in os.environ


async def test_importing_again_keeps_a_renamed_server(project):
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"gone": {"command": "no-such-program"}}}))
    await project.init(mcp=Path("mcp.json"))
    project.edit("gone", "mine")
    edited = project.text
    await project.import_(mcp=Path("mcp.json"))
    assert project.text == edited


def test_settings_as_an_editor_saves_them(tmp_path):
    settings = """// mine\r
    {"inputs": [], "servers": { /* old */
      "my.docs": {"type": "http", "url": "http://127.0.0.1:1/mcp",
        "headers": {"Authorization": "Bearer ${input:docs-key}"},},
      "old": {"type": "sse", "serverUrl": "http://127.0.0.1:1/events"},
      "文件": {"type": "stdio", "command": "fs", "args": ["${workspaceFolder}", "${env:HOME}", 8080, "a,]"]},
      "off": {"command": "x", "disabled": true},
      "broken": {"args": []},
    }}"""
    found = read(tmp_path, settings, "utf-8-sig")
    assert found.servers == {
        "my_docs": {"url": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "Bearer ${DOCS_KEY}"}},
        "old": {"url": "http://127.0.0.1:1/events", "transport": "sse"},
        "文件": {"command": ["fs", str(tmp_path), "${HOME}", "8080", "a,]"]},
    }
    assert [problem.message.split("`")[1] for problem in found.skipped] == ["off", "broken"]


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"GITHUB_PAT": SECRET}},
        {"env": {"ANYTHING": f"a1b2c3d4e5{SECRET}"}},
        {"env": {"DATABASE": f"postgresql://me:{SECRET}@db/shop"}},
        {"env": {"HEADERS": json.dumps({"Authorization": SECRET})}},
        {"env": {"API_KEY": f"${{KEY:-{SECRET}}}"}},
        {"args": ["--api-key", SECRET]},
        {"args": [f"--password={SECRET}"]},
        {"args": ["-e", f"DB_PASS={SECRET}"]},
        {"args": ["--header", f"Authorization: Bearer {SECRET}"]},
        {"args": [f"postgresql://me:{SECRET}@db/shop"]},
        {"args": ["--config", json.dumps({"apiKey": SECRET})]},
        {"command": f"serve --token {SECRET}"},
        {"command": None, "url": f"http://127.0.0.1:1/mcp?key={SECRET}"},
        {"command": None, "url": f"http://127.0.0.1:1/s/a1b2c3d4e5{SECRET}/mcp"},
        {"command": None, "url": "http://127.0.0.1:1/mcp", "headers": {"X-Api-Key": SECRET}},
    ],
)
def test_secrets_are_not_copied(tmp_path, entry):
    found = read(tmp_path, {"mcpServers": {"a": {"command": "x"} | entry}})
    assert SECRET not in dumps(found.servers)
    assert SECRET in dumps(found.secrets["a"])


def test_settings_that_are_no_secret_are_copied(tmp_path):
    env = {
        "LOG_LEVEL": "debug",
        "TOKEN_FILE": "/run/token",
        "API_URL": "http://127.0.0.1:1/v1",
        "ROOT": "C:\\资料",
    }
    command = [
        "npx",
        "-y",
        "@modelcontextprotocol/server-filesystem@2026.8.31",
        "--no-auth",
        "/home/li/My Files",
    ]
    found = read(tmp_path, {"mcpServers": {"a": {"command": command[0], "args": command[1:], "env": env}}})
    assert found.servers["a"] == {"command": command, "env": env}


def test_two_servers_do_not_share_a_variable_for_different_secrets(tmp_path):
    servers = {name: {"command": "x", "env": {"API_KEY": name}} for name in ("a", "b")}
    assert read(tmp_path, {"mcpServers": servers}).secrets == {"a": {"API_KEY": "a"}, "b": {"B_API_KEY": "b"}}


@pytest.mark.parametrize(("settings", "cause"), [("{}", "no MCP servers"), ('{\n"mcpServers": {', "json:2")])
def test_a_wrong_file_is_named(tmp_path, settings, cause):
    with pytest.raises(ConfigError, match=cause):
        read(tmp_path, settings)
