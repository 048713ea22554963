import json
from base64 import b64encode
from email import message_from_bytes
from email.policy import HTTP
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.executors.http.plan import RequestPlan
from agent_reach.executors.http.unsendable import Unsendable
from agent_reach.model.capability import Capability

LIST, OBJECT = ["blue", "black"], {"R": 100, "G": 200}


def built(arguments, path="/x", **manifest):
    capability = Capability(name="op", endpoint=f"http://127.0.0.1{path}", **manifest)
    assert Capability.model_validate(capability.manifest()) == capability
    return RequestPlan(capability).build(arguments)


async def test_each_query_parameter_is_written_in_its_own_style(connect, upstream):
    request = {
        "a": {"style": "form", "explode": False},
        "c": {"style": "pipeDelimited", "explode": False},
        "f": {"style": "deepObject", "explode": True},
    }
    call = await connect(request=request)
    await call({"a": [1, 2], "b": [1, 2], "c": [1, 2], "f": {"st": "open"}})
    assert (upstream.seen[0].method, upstream.seen[0].query) == ("GET", "a=1,2&b=1&b=2&c=1|2&f[st]=open")


@pytest.mark.parametrize(
    ("location", "style", "explode", "value", "expected"),
    [
        ("path", "simple", False, LIST, "/blue,black"),
        ("path", "simple", False, OBJECT, "/R,100,G,200"),
        ("path", "simple", True, OBJECT, "/R=100,G=200"),
        ("path", "label", False, "blue", "/.blue"),
        ("path", "label", False, LIST, "/.blue,black"),
        ("path", "label", True, LIST, "/.blue.black"),
        ("path", "label", True, OBJECT, "/.R=100.G=200"),
        ("path", "matrix", False, "", "/;color"),
        ("path", "matrix", False, LIST, "/;color=blue,black"),
        ("path", "matrix", True, LIST, "/;color=blue;color=black"),
        ("path", "matrix", True, OBJECT, "/;R=100;G=200"),
        ("path", "pipeDelimited", None, LIST, "/blue%7Cblack"),
        ("query", "form", False, OBJECT, "/?color=R,100,G,200"),
        ("query", "form", False, ["a,b", "c"], "/?color=a%2Cb,c"),
        ("query", None, None, OBJECT, "/?R=100&G=200"),
        ("query", None, None, True, "/?color=true"),
        ("query", None, None, 2.0, "/?color=2"),
        ("query", None, None, None, "/"),
        ("query", "spaceDelimited", None, LIST, "/?color=blue%20black"),
        ("query", "tabDelimited", None, LIST, "/?color=blue%09black"),
        ("query", "deepObject", None, {"a": [{"b": 1}]}, "/?color%5Ba%5D%5B0%5D%5Bb%5D=1"),
    ],
)
def test_styles(location, style, explode, value, expected):
    placement = {"in": location, "name": "color", "style": style, "explode": explode}
    request = built({"c": value}, "/{color}" if location == "path" else "/", request={"c": placement})
    assert request.url == f"http://127.0.0.1{expected}"


async def test_arguments_reach_every_place_under_the_backends_names(connect, upstream):
    request = {
        "order_no": {"in": "path", "name": "orderNo"},
        "where": {"in": "query", "content_type": "application/json"},
        "tags": {"in": "header", "name": "X-Tags"},
        "theme": "cookie",
        "note": {"name": "remark"},
        "headers": {"accept": "application/vnd.shop+json"},
    }
    call = await connect("/订单/{orderNo}?v=2#part", access_level="write", request=request)
    arguments = {
        "order_no": "O 1",
        "where": {"a": 1},
        "tags": LIST,
        "theme": "a; b=c",
        "note": "杯子",
        "n": None,
    }
    assert (await call(arguments)).ok
    [seen] = upstream.seen
    assert (seen.method, unquote(seen.path), seen.query) == ("POST", "/订单/O 1", 'v=2&where={"a":1}')
    assert (seen.headers["X-Tags"], seen.headers["Cookie"]) == ("blue,black", "theme=a%3B%20b%3Dc")
    assert seen.headers.getall("Accept") == ["application/vnd.shop+json"]
    assert (seen.headers["Content-Type"], seen.json) == ("application/json", {"remark": "杯子", "n": None})


@pytest.mark.parametrize("sent", [7311223344556677889, "7311223344556677889"])
async def test_a_19_digit_id_keeps_its_digits(connect, upstream, sent):
    upstream.on("/orders/7311223344556677889", {"id": 7311223344556677889, "wider": 2**70})
    call = await connect(
        "/orders/{id}", parameters={"type": "object", "properties": {"id": {"type": "integer"}}}
    )
    result = await call({"id": sent})
    assert result.data == {"id": 7311223344556677889, "wider": 2**70}
    assert "7311223344556677889" in result.text


@pytest.mark.parametrize(
    ("request_map", "arguments", "body", "content_type"),
    [
        ({}, {}, None, None),
        ({"body_required": True}, {}, b"{}", "application/json"),
        ({"b": "whole_body"}, {}, None, None),
        ({"b": "whole_body", "content_type": "application/x+json"}, {"b": [1]}, b"[1]", "application/x+json"),
        ({"b": "whole_body"}, {"u": 1, "b": {"u": 2, "v": 3}}, b'{"u":1,"v":3}', "application/json"),
        ({"b": "whole_body", "content_type": "text/plain"}, {"b": "杯"}, "杯".encode(), "text/plain"),
        ({"b": {"in": "whole_body", "file": "base64"}}, {"b": "AP8="}, b"\0\xff", "application/octet-stream"),
        (
            {"content_type": "application/x-www-form-urlencoded", "m": {"style": "deepObject"}},
            {"a": [1, 2], "m": {"k": "x&y"}},
            b"a=1&a=2&m%5Bk%5D=x%26y",
            "application/x-www-form-urlencoded",
        ),
        (
            {"content_type": "application/x-www-form-urlencoded; charset=GBK"},
            {"a": "杯"},
            b"a=%B1%AD",
            "application/x-www-form-urlencoded; charset=GBK",
        ),
    ],
)
def test_bodies(request_map, arguments, body, content_type):
    request = built(arguments, request=request_map)
    assert (request.body, request.headers.get("Content-Type")) == (body, content_type)


def test_multipart_holds_files_fields_and_json():
    files = {"photo": {"file": "base64", "content_type": "image/png, image/gif"}, "notes": {"file": "text"}}
    arguments = {
        "photo": b64encode(b"\x89PNG").decode(),
        "notes": ["一", "二"],
        'a"\r\nb': 1,
        "meta": {"k": 1},
    }
    request = built(arguments, request={"content_type": "multipart/form-data", **files})
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = [
        (p.get_param("name", header="Content-Disposition"), p.get_filename(), p.get_payload(decode=True))
        for p in message_from_bytes(head + request.body, policy=HTTP).iter_parts()
    ]
    assert parts == [
        ("photo", "photo.png", b"\x89PNG"),
        ("notes", "notes.bin", "一".encode()),
        ("notes", "notes.bin", "二".encode()),
        ("a%22%0D%0Ab", None, b"1"),
        ("meta", None, b'{"k":1}'),
    ]


@given(st.text(), st.text(), st.booleans())
def test_any_text_stays_one_segment_and_one_value(segment, value, allow_reserved):
    try:
        request = built(
            {"id": segment, "q": value},
            "/a/{id}/b",
            method="GET",
            request={"q": {"allow_reserved": allow_reserved}},
        )
    except Unsendable:
        assert not segment or "." in segment
        return
    url = urlsplit(request.url)
    assert [unquote(part) for part in url.path.split("/")] == ["", "a", segment, "b"]
    assert parse_qsl(url.query, keep_blank_values=True) == [("q", value)]
    assert not url.fragment


async def test_a_value_that_cannot_stay_in_its_place_is_refused_before_sending(connect, upstream):
    request = {"h": "header", "f": {"in": "whole_body", "file": "base64"}}
    call = await connect("/orders/{id}", access_level="write", request=request)
    segments = [{"id": bad} for bad in ("..", ".", "", "../admin", "a/../b", "..\\a", "..;x", None)]
    for arguments in [*segments, {}, {"id": "1", "h": "a\r\nX-Admin: 1"}, {"id": "1", "f": "not base64!"}]:
        assert (await call(arguments)).error == "invalid_params", arguments
    assert upstream.seen == []
    await call({"id": "a/b?c#d"})
    assert upstream.seen[0].target == "/orders/a%2Fb%3Fc%23d"


async def test_a_slash_cannot_lead_to_another_operation(make_reach, upstream):
    paths = {"order.get": "/orders/{id}", "order.invoice": "/orders/{no}/invoice"}
    capabilities = {
        name: {"endpoint": upstream.url + path, "access_level": "read"} for name, path in paths.items()
    }
    session = (await make_reach(capabilities=capabilities)).session(user="u1", allow=["order.get"])
    assert (await session.call("order.get", {"id": "7/invoice"})).error == "invalid_params"
    assert upstream.seen == []
    assert (await session.call("order.get", {"id": "2027/7"})).ok


@pytest.mark.parametrize(
    "arguments", [{"filter": {"userId": "u2"}}, {"userId": "u2"}, {"filter": {"v": "1"}}]
)
async def test_no_argument_takes_the_name_of_a_bound_or_fixed_one(connect, upstream, arguments):
    call = await connect(
        "/x?v=2",
        parameters={
            "type": "object",
            "properties": {"user_id": {}, "filter": {}},
            "additionalProperties": True,
        },
        bind={"user_id": "user"},
        request={"user_id": {"name": "userId"}},
    )
    assert (await call(arguments)).error == "invalid_params"
    assert upstream.seen == []


async def test_no_argument_sets_a_header_that_is_not_its_own(connect, upstream):
    names = [
        "Host",
        "authorization",
        "x-api-key",
        "idempotency-key",
        "Content-Length",
        "X-HTTP-Method-Override",
    ]
    call = await connect(
        access_level="write",
        auth="key",
        idempotency_header="Idempotency-Key",
        request=dict.fromkeys(names, "header"),
        config={"credentials": {"key": {"header": {"X-Api-Key": "operator-key"}}}},
    )
    result = await call(dict.fromkeys(names, "from-the-model"))
    headers = upstream.seen[0].headers
    assert "from-the-model" not in json.dumps(list(headers.values()))
    assert result.ok and headers["X-Api-Key"] == "operator-key" and headers["Idempotency-Key"]


async def test_a_mistake_in_the_manifest_sends_nothing(connect, upstream):
    call = await connect(access_level="write", request={"content_type": "text/plain", "a": "body"})
    assert (await call({"a": 1})).error == "unavailable"
    assert upstream.seen == []
