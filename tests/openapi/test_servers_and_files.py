import asyncio
import json

import pytest

from agent_reach.model.errors import ConfigError
from tests.openapi.building import TEXT, api, call, operation, record, swagger
from tests.support.upstream import DROP, answer, running_upstream

PING = {"/ping": {"get": operation("ping")}}
ORIGIN = "http://127.0.0.1:1"


def served(url, paths=PING, **rest):
    return api(paths, servers=[{"url": url} | rest])


def posting(**references):
    return {
        f"/{name}": {"post": operation(name, body={"$ref": target})} for name, target in references.items()
    }


def said(reach):
    return "\n".join(map(str, reach.problems()))


@pytest.fixture
async def elsewhere():
    async with running_upstream() as running:
        yield running


@pytest.mark.parametrize(
    ("document", "base_url", "endpoint"),
    [
        (served("https://shop.invalid/v2/"), ORIGIN, f"{ORIGIN}/v2/ping"),
        (served("https://shop.invalid/v2"), f"{ORIGIN}/", f"{ORIGIN}/v2/ping"),
        (served("https://shop.invalid/v2"), f"{ORIGIN}/v2", f"{ORIGIN}/v2/ping"),
        (served("https://shop.invalid/v2"), f"{ORIGIN}/proxy/", f"{ORIGIN}/proxy/ping"),
        (served("https://shop.invalid/v2"), f"{ORIGIN}/.", f"{ORIGIN}/ping"),
        (served("/v2"), ORIGIN, f"{ORIGIN}/v2/ping"),
        (served("https://{tenant}.invalid/v2"), ORIGIN, f"{ORIGIN}/v2/ping"),
        (
            served("http://127.0.0.1:{p}/{v}", variables={"p": {"default": 1}, "v": {"default": "v3"}}),
            None,
            f"{ORIGIN}/v3/ping",
        ),
        (swagger(PING, host="127.0.0.1:1", basePath="/api", schemes=["http"]), None, f"{ORIGIN}/api/ping"),
        (swagger(PING, basePath="/api"), ORIGIN, f"{ORIGIN}/api/ping"),
        (served(ORIGIN, {"@shop.invalid": PING["/ping"]}), None, f"{ORIGIN}/@shop.invalid"),
    ],
)
async def test_the_server_and_its_base_path(imported, document, base_url, endpoint):
    reach = await imported(document, base_url=base_url)
    assert reach.capabilities["api.ping"].endpoint == endpoint


async def test_a_description_with_no_server_loads_and_asks_for_one(imported):
    reach = await imported(api(PING), base_url=None)
    assert "base_url" in said(reach)
    assert (await call(reach, "ping")).status == "failed"


async def test_an_operations_own_server_never_leaves_the_sources_origin(imported, upstream, elsewhere):
    paths = {
        "/near": {"get": operation("near", servers=[{"url": f"{upstream.url}/v2"}])},
        "/far": {"servers": [{"url": f"{elsewhere.url}/v1"}], "get": operation("far")},
    }
    reach = await imported(served(f"{upstream.url}/v1", paths), base_url=None)
    assert list(reach.capabilities) == ["api.near"]
    assert "GET /far" in said(reach)

    reach = await imported(served(f"{ORIGIN}/v1", paths), base_url=f"{upstream.url}/proxy/v1")
    await call(reach, "near")
    await call(reach, "far")
    assert [seen.path for seen in upstream.seen] == ["/proxy/v2/near", "/proxy/v1/far"]
    assert not elsewhere.seen


async def test_references_reach_neighbouring_files_and_no_others(make_reach, tmp_path):
    folder = tmp_path / "我的 api"
    (folder / "parts").mkdir(parents=True)
    (tmp_path / "outside.json").write_text(json.dumps(record(a=TEXT)))
    (folder / "link.json").symlink_to(tmp_path / "outside.json")
    (folder / "parts/order.yaml").write_text(
        "Order: {properties: {next: {$ref: '#/Order'}, sku: {$ref: '../api.json#/components/schemas/Sku'}}}"
    )
    paths = posting(
        inside="parts/order.yaml#/Order", up="../outside.json", link="link.json", gone="gone.json"
    )
    (folder / "api.json").write_text(json.dumps(api(paths, {"Sku": TEXT})))
    reach = await make_reach(sources={"api": {"openapi": "我的 api/api.json", "base_url": ORIGIN}})
    assert list(reach.capabilities) == ["api.inside"]
    assert reach.capabilities["api.inside"].parameters["properties"]["sku"] == TEXT
    assert said(reach).count("outside the description's folder") == 2


async def test_a_fetched_description_stays_on_its_origin(make_reach, upstream, elsewhere, tmp_path):
    (tmp_path / "local.json").write_text(json.dumps(record(a=TEXT)))
    paths = posting(
        near="parts.json", far=f"{elsewhere.url}/a.json", local=(tmp_path / "local.json").as_uri()
    )
    upstream.on("/docs/api.json", served("../v1", paths))
    upstream.on("/docs/parts.json", record(a=TEXT))
    reach = await make_reach(
        sources={"api": {"openapi": f"{upstream.url}/docs/api.json"}}, egress=[elsewhere.url]
    )
    assert list(reach.capabilities) == ["api.near"]
    await call(reach, "near", {"a": "x"})
    assert upstream.at("/v1/near")
    assert not elsewhere.seen


@pytest.mark.parametrize("outage", [DROP, answer(b"<html>", 503), answer(b"<html>sign in</html>")])
async def test_the_last_copy_serves_while_the_address_is_down(make_reach, upstream, outage):
    upstream.on("/api.json", api(posting(add="parts.json")), outage)
    upstream.on("/parts.json", record(a=TEXT))
    sources = {"api": {"openapi": f"{upstream.url}/api.json?key=SECRET"}}
    assert not (await make_reach(sources=sources)).problems()
    reach = await make_reach(sources=sources)
    assert (await call(reach, "add", {"a": "x"})).status == "success"
    assert "last fetched" in said(reach)
    assert "SECRET" not in said(reach)


async def test_a_silent_address_is_given_up_on(make_reach, upstream):
    upstream.on("/api.json", lambda seen: asyncio.Event().wait())
    reach = await make_reach(sources={"api": {"openapi": f"{upstream.url}/api.json", "timeout_ms": 50}})
    assert not reach.capabilities
    assert "no answer" in said(reach)


async def test_a_changed_description_cannot_move_the_calls(make_reach, upstream, elsewhere):
    upstream.on("/api.json", served("/v1"), served(elsewhere.url))
    sources = {"api": {"openapi": f"{upstream.url}/api.json"}}
    await make_reach(sources=sources)
    reach = await make_reach(sources=sources)
    await call(reach, "ping")
    assert upstream.at("/v1/ping")
    assert not elsewhere.seen
    assert f"base_url: {elsewhere.url}" in said(reach)


async def test_a_fetched_description_never_chooses_where_a_credential_goes(make_reach, upstream, elsewhere):
    upstream.on("/api.json", served(elsewhere.url))
    source = {"openapi": f"{upstream.url}/api.json", "auth": "key"}
    reach = await make_reach(sources={"api": source}, credentials={"key": {"bearer": "T1"}})
    assert not reach.capabilities
    assert "base_url" in said(reach)


async def test_a_protected_description_is_fetched_with_the_sources_credential(make_reach, upstream):
    upstream.on(
        "/api.json", lambda seen: api(PING) if "Authorization" in seen.headers else answer(status=401)
    )
    source = {"openapi": f"{upstream.url}/api.json", "auth": "key"}
    reach = await make_reach(sources={"api": source}, credentials={"key": {"bearer": "T1"}})
    assert list(reach.capabilities) == ["api.ping"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
async def test_files_are_read_as_utf_8(make_reach, tmp_path, encoding):
    text = "openapi: 3.0.0\npaths:\n  /a:\n    get: {operationId: a, summary: 退款 ✓, responses: {200: {}}}\n"
    (tmp_path / "api.yaml").write_text(text, encoding=encoding, newline="\r\n")
    reach = await make_reach(sources={"api": {"openapi": "api.yaml", "base_url": ORIGIN}})
    assert reach.capabilities["api.a"].description == "退款 ✓"


async def test_a_file_that_is_no_description_is_named(imported):
    with pytest.raises(ConfigError, match=r"api\.json.*not a Swagger 2 or OpenAPI 3"):
        await imported({"mcpServers": {}})
