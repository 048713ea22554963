import http.server
import threading

import pytest

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


async def test_every_fault_is_listed_with_what_is_expected(tool):
    status = {"enum": ["shipped", "cancelled"]}
    find = tool({"order_no": STRING, "status": status, "page": INTEGER | {"minimum": 1}}, ["order_no"])
    text = await find.refuses({"orderNo": "O-1", "status": "shiped", "page": 0})
    assert 'orderNo: there is no such name. Did you mean "order_no"?' in text
    assert 'status: expected one of "shipped", "cancelled", but got "shiped". Did you mean "shipped"?' in text
    assert "page: expected an integer (at least 1), but got 0" in text
    assert "order_no: is required" in text


async def test_an_unnamed_argument_is_refused_unless_the_schema_is_open(tool):
    closed = {"type": "object", "properties": {"a": INTEGER}}
    await tool(parameters=closed).refuses({"b": 1})
    await tool(parameters={"type": "object", "additionalProperties": False}).refuses({"b": 1})
    for parameters in (
        {"type": "object"},
        closed | {"additionalProperties": True},
        closed | {"additionalProperties": {}},
        closed | {"patternProperties": {"^b": INTEGER}},
        closed | {"anyOf": [{"properties": {"b": INTEGER}}]},
        closed | {"if": {"required": ["a"]}, "else": {"properties": {"b": INTEGER}}},
    ):
        assert await tool(parameters=parameters).gets({"b": 1}) == {"b": 1}


async def test_a_message_stays_short(tool):
    city = {"enum": [f"city-{number}" for number in range(5000)]}
    travel = tool({"cities": {"type": "array", "items": city}})
    text = await travel.refuses({"cities": ["x" * 1000] * 2000})
    assert len(text) < 3000
    assert "x" * 100 not in text
    assert "more faults" in text
    assert len(await travel.refuses({f"{number}" + "y" * 500: 1 for number in range(2000)})) < 3000


@pytest.mark.parametrize(
    ("rule", "sent", "said"),
    [
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1}, "b: is required"),
        ({"if": {"required": ["a"]}, "then": {"required": ["b"]}}, {"a": 1}, "b: is required"),
        ({"if": {"required": ["a"]}, "then": {"properties": {"b": {"maximum": 5}}}}, {"a": 1, "b": 6}, "5"),
        ({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, {}, "Or else: b: is required"),
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": 1, "b": 1}, "more than one"),
        ({"not": {"required": ["a", "b"]}}, {"a": 1, "b": 1}, 'not {"required":["a","b"]}'),
        ({"minProperties": 1}, {}, "at least 1 fields"),
    ],
)
async def test_conditions_across_fields_are_explained(tool, rule, sent, said):
    parameters = {"type": "object", "properties": {"a": INTEGER, "b": INTEGER}} | rule
    assert said in await tool(parameters=parameters).refuses(sent)


@pytest.mark.parametrize("stated", [{}, {"$schema": "http://json-schema.org/draft-04/schema#"}])
async def test_older_drafts_are_enforced_whether_or_not_they_say_so(tool, stated):
    properties = {
        "qty": {"type": "integer", "minimum": 0, "exclusiveMinimum": True},
        "pair": {"type": "array", "items": [STRING, {"$ref": "#/definitions/n"}]},
    }
    old = tool(
        parameters={"type": "object", "properties": properties, "definitions": {"n": INTEGER}} | stated
    )
    assert await old.gets({"qty": "1", "pair": ["1", "1"]}) == {"qty": 1, "pair": ["1", 1]}
    assert "more than 0" in await old.refuses({"qty": 0})


async def test_only_dates_among_formats_are_asserted(tool):
    either = {"oneOf": [STRING | {"format": "email"}, STRING | {"format": "uri"}]}
    properties = {"at": STRING | {"format": "time"}, "to": either, "format": {"enum": [{"format": "csv"}]}}
    draft_7 = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": properties,
    }
    sent = {"at": "10:00", "to": "a@example.com", "format": {"format": "csv"}}
    assert await tool(parameters=draft_7).gets(sent) == sent


async def test_patterns_cannot_run_away(tool):
    for pattern in ("^(a+)+$", r"^(a+)+\1$", "(?=.*b)a"):
        match = tool({"text": STRING | {"pattern": pattern}})
        for length in (60, 2_000_000):
            assert "matching" in await match.refuses({"text": "a" * length + "!"})


async def test_patterns_as_javascript_reads_them(tool):
    match = tool(
        {"name": STRING | {"pattern": r"^(?!\d)[\w-.]+$"}, "code": STRING | {"pattern": r"^\d-[a]$"}}
    )
    assert await match.gets({"name": "a-b.c", "code": "1-a"}) == {"name": "a-b.c", "code": "1-a"}
    await match.refuses({"name": "1a"})


async def test_a_schema_that_cannot_be_compiled_fails_alone_and_fetches_nothing(tool):
    fetched = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            remote = {"$ref": f"http://127.0.0.1:{server.server_port}/schema.json"}
            for broken in (remote, {"$ref": "#/$defs/gone"}, {"pattern": "("}):
                text = await tool({"a": broken}, source="imported").refuses({}, "unavailable")
                assert "invalid parameter schema" in text
                assert "127.0.0.1" not in text
        finally:
            server.shutdown()
    assert fetched == []
    assert await tool({"a": INTEGER}).gets({"a": 1}) == {"a": 1}
