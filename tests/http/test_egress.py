import pytest

from agent_reach.config.root import Config
from agent_reach.egress import Egress
from agent_reach.model.errors import ConfigError
from tests.support.upstream import answer

KEYS = {"key": {"bearer": "secret-one", "header": {"X-Key": "secret-two"}, "query": {"key": "secret-three"}}}


def test_the_allowlist_is_the_configured_upstreams_and_what_is_listed():
    config = Config(
        egress=["A.example:8443", "b.example", "[::1]:81"],
        sources={"shop": {"openapi": "shop.yaml", "base_url": "https://店.example/v1"}},
        credentials={"c": {"oauth2": {"token_url": "http://id.example:9/t", "refresh_token": "r"}}},
    )
    egress = Egress(config)
    listed = {("a.example", 8443), ("b.example", 80), ("b.example", 443), ("::1", 81)}
    assert egress.pairs() == listed | {("店.example".encode("idna").decode(), 443), ("id.example", 9)}
    assert egress.permits("https://a.EXAMPLE:8443/x?y")
    refused = [
        "https://a.example/",
        "https://b.example@c.example/",
        "ftp://b.example:80",
        "http://b.example:x",
        "/x",
    ]
    assert not any(map(egress.permits, refused))


@pytest.mark.parametrize("entry", ["*.example.com:443", "example.com:http", ""])
def test_an_entry_that_would_allow_nothing_is_an_error(entry):
    with pytest.raises(ConfigError, match="egress"):
        Egress(Config(egress=[entry]))


@pytest.mark.parametrize("access_level", ["read", "write"])
@pytest.mark.parametrize("status", [302, 303, 307])
async def test_a_redirect_cannot_leave_the_allowlist(connect, upstream, other, status, access_level):
    upstream.on("/x", answer(status=status, Location=other.url))
    result = await (await connect(access_level=access_level))()
    may_have_run = access_level == "write" and status != 307
    assert result.status == ("outcome_unknown" if may_have_run else "failed")
    assert other.seen == []


async def test_an_argument_cannot_choose_another_port(connect, other):
    call = await connect(endpoint="http://127.0.0.1:{port}/x")
    assert (await call({"port": other.url.rpartition(":")[2]})).error == "unavailable"
    assert other.seen == []


async def test_credentials_follow_a_redirect_only_within_their_origin(connect, upstream, other):
    upstream.on("/x", answer(status=301, Location="y"))
    upstream.on("/y", answer(status=302, Location=f"{other.url}/file?sig=a%2Fb"))
    other.on("/file", answer(status=302, Location=f"{upstream.url}/z"))
    call = await connect(auth="key", config={"credentials": KEYS, "egress": [other.url]})
    assert (await call()).ok
    assert (upstream.seen[1].headers["X-Key"], upstream.seen[1].query) == ("secret-two", "key=secret-three")
    assert other.seen[0].target == "/file?sig=a%2Fb"
    assert "secret" not in repr([other.seen, upstream.at("/z")])


@pytest.mark.parametrize(
    ("status", "then", "expected", "sent"),
    [
        (307, 200, "success", ["POST", "POST"]),
        (303, 200, "success", ["POST", "GET"]),
        (303, 404, "outcome_unknown", ["POST", "GET"]),
        (303, 401, "outcome_unknown", ["POST", "GET"]),
        (302, 200, "outcome_unknown", ["POST"]),
    ],
)
async def test_a_redirect_never_repeats_a_write_that_may_have_run(
    connect, upstream, status, then, expected, sent
):
    upstream.on("/x", answer(status=status, Location="/y"))
    upstream.on("/y", answer({"id": 7}, then))
    result = await (await connect(access_level="write", retries=2))({"n": 1})
    assert (result.status, [seen.method for seen in upstream.seen]) == (expected, sent)
    assert all(seen.json == {"n": 1} for seen in upstream.seen if seen.method == "POST")


async def test_a_redirect_loop_ends(connect, upstream):
    upstream.on("/x", answer(status=302, Location="/x"))
    assert (await (await connect())()).error == "unavailable"
    assert len(upstream.seen) == 6


async def test_the_environments_proxy_is_used_except_on_loopback(connect, upstream, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    assert (await (await connect(endpoint="http://shop.invalid/x"))()).ok
    assert (await (await connect())()).ok
    assert ([seen.headers["Host"] for seen in other.seen], len(upstream.seen)) == (["shop.invalid"], 1)
