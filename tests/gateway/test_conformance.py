"""The official conformance suite and the Inspector, against the gateway."""

import asyncio
import json
from base64 import b64decode
from itertools import count

import pytest

from agent_reach.model.errors import Refusal
from agent_reach.model.result import Attachment
from tests.mcp.mocks import HttpMock, answer
from tests.support.backend import Backend, add, add_write
from tests.support.node import node_command

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="

TOOLS = ["tools-list", "dns-rebinding-protection"] + [
    f"tools-call-{kind}"
    for kind in ("simple-text", "image", "audio", "embedded-resource", "mixed-content", "error")
]
SCENARIOS = {
    "2025-11-25": ["server-initialize", "server-session-lifecycle", "ping", *TOOLS],
    "2026-07-28": [
        "server-stateless",
        "http-header-validation",
        *TOOLS,
    ],
}
NEED_A_TOOL_THAT_SAMPLES = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
}
"""The suite calls these not testable: no tool of the gateway depends on what the client can do."""


def add_fixtures(reach):
    add(reach, "test_simple_text", Backend(then="This is a simple text response for testing."))
    add(reach, "test_error_handling", Backend(then=lambda: Refusal("This tool always fails.")))
    add(reach, "test_logging_tool")
    add_write(reach, "test_streaming_elicitation", requires_confirmation={"by": "requester"})
    add(reach, "test_image_content", Backend(then=Attachment("image/png", b64decode(PIXEL))))
    add(reach, "test_audio_content", Backend(then=Attachment("audio/wav", b"RIFF")))
    add(reach, "test_embedded_resource", Backend(then=Attachment("application/pdf", b"%PDF", "a.pdf")))
    numbers = count()

    @reach.read("test_trigger_tool_change")
    async def change():
        """Adds a tool."""
        add(reach, f"added{next(numbers)}")


@pytest.fixture
async def mixed():
    """An upstream MCP server whose answer has text, an image and a file."""
    file = {"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": "JVBERg=="}
    content = [
        {"type": "text", "text": "See these."},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
        {"type": "resource", "resource": file},
    ]

    async def intercept(_, message):
        return answer(message, {"content": content}) if message.get("method") == "tools/call" else None

    upstream = HttpMock()
    upstream.intercept = intercept
    await upstream.start()
    yield {"mcp": {"url": upstream.url}}
    await upstream.stop()


async def run_node(*arguments, cwd):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *node_command(*arguments), cwd=cwd, stdout=pipe, stderr=pipe
    )
    output, errors = await process.communicate()
    return output.decode() or errors.decode()


@pytest.mark.parametrize("version", SCENARIOS)
async def test_the_lifecycle_and_tool_scenarios_pass(make_gateway, mixed, tmp_path, version):
    # The suite has no way to send a credential.
    gateway = await make_gateway(
        gateway={"authentication": False}, roles={"local": {"allow": "*"}}, sources={"up": mixed}
    )
    relayed = {"name": "test_multiple_content_types", "source": "up", "operation": "look"}
    gateway.reach.register(relayed | {"access_level": "read", "description": "Relayed"})
    add_fixtures(gateway.reach)
    options = (
        "--url",
        f"{gateway.url}/mcp",
        "--suite",
        "all",
        "--spec-version",
        version,
        "-o",
        tmp_path / "found",
    )
    await run_node("conformance", "server", *options, "--timeout", 10_000, cwd=tmp_path)
    for scenario in SCENARIOS[version]:
        (path,) = tmp_path.glob(f"found/server-{scenario}-2*/checks.json")
        checks = json.loads(path.read_text(encoding="utf-8"))
        failed = {check["id"] for check in checks if check["status"] in ("FAILURE", "WARNING")}
        assert failed <= NEED_A_TOOL_THAT_SAMPLES, scenario
        assert any(check["status"] == "SUCCESS" for check in checks), scenario


async def test_the_inspector_finds_and_calls_a_tool(gateway, key, tmp_path):
    for number in range(45):
        add(gateway.reach, f"order.report{number}")
    add(gateway.reach, "order.track", Backend(then={"at": "Wuxi"}), description="Where a parcel is")

    async def call(tool, argument):
        address = (
            "--cli",
            f"{gateway.url}/mcp",
            "--transport",
            "http",
            "--header",
            f"Authorization: Bearer {key}",
        )
        options = ("--method", "tools/call", "--tool-name", tool, "--tool-arg", argument)
        return json.loads(await run_node("mcp-inspector", *address, *options, cwd=tmp_path))[
            "structuredContent"
        ]

    best = (await call("find_tools", "query=where is my parcel"))["tools"][0]
    assert await call(best["call_with"], f"name={best['name']}") == {"at": "Wuxi"}
