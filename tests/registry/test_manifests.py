import socket
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.model.capability import RESERVED_NAMES, Capability
from agent_reach.model.errors import ConfigError
from agent_reach.registry.registry import Registry
from tests.support.needs import shared_rows

TEXT = {"type": "string"}
ONE_REQUIRED = {"type": "object", "properties": {"id": TEXT}, "required": ["id"]}


def test_every_sample_loads_and_what_it_lacks_is_named(shared):
    registry = Registry(manifests=[shared("cases/manifests")])
    capabilities = registry.catalogue.capabilities
    assert {name: each.parameters.get("required") for name, each in capabilities.items()} == {
        "library.query_loan": None,
        "query_seats": ["show_id"],
        "query_device": ["device_id"],
        "member.query_points": ["member_id"],
    }
    assert registry.catalogue.routes["check_loan"].primary_paths[0] == "library.query_loan"
    lacking = "\n".join(map(str, registry.unresolved()))
    for word in ("service_token", "query_points_cache", "probe", "query_device", "nightly_copy.query"):
        assert word in lacking
    assert "human_handoff" not in lacking


@pytest.mark.parametrize("data_set", ["toole", "bfcl", "acebench_zh"])
def test_every_public_tool_registers_unchanged(data_set):
    tools = [
        {k: v for k, v in row.items() if k != "group"} for row in shared_rows(f"data/{data_set}/tools.jsonl")
    ]
    added = Registry().add(tools)
    assert [(each.name, each.parameters) for each in added] == [(t["name"], t["parameters"]) for t in tools]


@pytest.mark.parametrize(
    "manifest",
    [
        {"tool_name": "a.b", "parameters": ONE_REQUIRED},
        {"capability": {"domain": "a", "action": "b", "parameters": ONE_REQUIRED}},
        {"name": "a.b", "params": {"id": TEXT | {"required": True}}},
        {"name": "a.b", "parameters": {"properties": {"id": TEXT}}, "required": ["id"]},
        {"name": "a.b", "parameters": {"id": TEXT}, "required": "id"},
    ],
)
def test_spellings_mean_the_same_and_the_callers_dict_is_left_alone(manifest):
    before = deepcopy(manifest)
    assert Registry().add(manifest) == [Capability(name="a.b", parameters=ONE_REQUIRED)]
    assert manifest == before


def test_required_flags_are_gathered_at_every_depth():
    line = {"type": "object", "properties": {"id": TEXT | {"required": True}}}
    [added] = Registry().add(
        {"name": "a", "params": {"lines": {"type": "array", "items": line}, "one": line}}
    )
    properties = added.parameters["properties"]
    assert properties["lines"]["items"] == properties["one"] == ONE_REQUIRED


def test_a_later_change_to_the_callers_dict_does_not_reach_the_catalogue():
    schema = deepcopy(ONE_REQUIRED)
    [added] = Registry().add({"name": "a", "parameters": schema})
    schema["properties"]["id"]["type"] = "integer"
    assert added.parameters == ONE_REQUIRED


def test_all_faults_come_in_one_go_with_file_line_and_remedy(write, load, faults):
    write(
        "m/a.yaml",
        "- name: a\n  timout_ms: 5\n- name: b\n  parameters:\n    properties: {id: {type: str}}\n- name: c",
    )
    write("m/b.json", '{\n"name": "c"}')
    write("m/c.yml", "name: [")
    problems = faults(load, "manifests: m\nrolls: {}\ncapabilities:\n  x.y:\n    bnd: {}")
    found = {f"{each.place.file.rpartition('/')[2]}:{each.place.line}": each for each in problems}
    assert found.keys() == {"reach.yaml:2", "reach.yaml:5", "a.yaml:2", "a.yaml:5", "b.json:1", "c.yml:2"}
    assert all(each.remedy for each in problems)
    assert "`roles`" in found["reach.yaml:2"].remedy and "`bind`" in found["reach.yaml:5"].remedy
    assert "a.yaml:6" in found["b.json:1"].message


@pytest.mark.parametrize("schema", [{"type": "str"}, {"pattern": "("}, {"$ref": "#/$defs/absent"}])
def test_a_schema_that_cannot_be_used_is_refused_at_load(schema, faults):
    [problem] = faults(Registry().add, {"name": "a", "parameters": {"properties": {"id": schema}}})
    assert "JSON Schema" in problem.message


@pytest.mark.timeout(10, method="thread")
@pytest.mark.parametrize("keyword", ["$schema", "$ref"])
def test_loading_a_schema_fetches_nothing(keyword):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/schema"
        try:
            Registry().add({"name": "a", "parameters": ONE_REQUIRED | {keyword: address}})
        except ConfigError as error:
            assert "JSON Schema" in str(error)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", sorted(RESERVED_NAMES))
def test_reserved_names_are_refused(name, faults):
    assert name in faults(Registry().add, {"name": name})[0].message


@pytest.mark.parametrize("field", ["fallback", "requires"])
def test_a_circle_is_refused_and_changes_nothing(field, faults):
    registry = Registry()
    registry.add([{"name": "a", field: "b"}, {"name": "b", field: "c"}])
    before = registry.catalogue
    assert "circle" in faults(registry.add, [{"name": "d"}, {"name": "c", field: "a"}])[0].message
    assert registry.catalogue is before


def test_a_folder_gives_each_file_once_and_passes_over_the_rest(write, load):
    write("能力 清单/deep/A.YAML", "name: a")
    write("能力 清单/empty.yaml", "")
    write("能力 清单/._A.yaml", "name: a")
    write("能力 清单/notes.txt", "name: b")
    registry = load("manifests: [能力 清单, 能力 清单/deep/A.YAML, .]")
    assert list(registry.catalogue.capabilities) == ["a"]


def test_a_revision_follows_the_definition_alone():
    manifests = [
        {"name": "a", "owner": "us"},
        {"owner": "us", "tool_name": "a"},
        {"name": "a", "owner": "them"},
    ]
    one, same, other = (Registry().add(manifest)[0].revision for manifest in manifests)
    assert one == same != other


def test_a_handler_serves_one_capability(faults):
    registry = Registry()
    assert "one" in faults(registry.add, [{"name": "a"}, {"name": "b"}], print)[0].message
    registry.add({"name": "a"}, print)
    assert registry.catalogue.handlers == {"a": print}
    assert registry.unresolved() == []


def test_unstated_access_is_a_write_and_is_noticed():
    registry = Registry()
    [get, _] = registry.add([{"name": "get_order"}, {"name": "other", "access_level": "write"}])
    [notice] = registry.notices()
    assert get.is_write and "get_order" in notice.message and "other" not in notice.message


def test_a_lookup_must_be_a_read():
    registry = Registry()
    registry.add({"name": "pay", "reconcile": "find", "requires": "absent"}, print)
    registry.add({"name": "find"}, print)
    first, second = registry.unresolved()
    assert "absent" in first.message and "not a read" in second.message


KEYS = st.sampled_from(
    [
        "name",
        "tool_name",
        "domain",
        "action",
        "capability",
        "params",
        "parameters",
        "required",
        "properties",
        "type",
        "items",
        "bind",
        "rules",
    ]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 1, "", "a", "object"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_manifest_or_entry_is_taken_or_explained(fields):
    try:
        registry = Registry()
        registry.add({"name": "a"} | fields)
        registry.unresolved()
        registry = Registry(capabilities={"*": fields})
        registry.add({"name": "a", "parameters": ONE_REQUIRED})
        assert list(registry.catalogue.capabilities) == ["a"]
    except ConfigError as error:
        assert all(problem.remedy and problem.place for problem in error.problems)


def test_a_listed_file_takes_one_handler_and_keeps_it_through_a_reload(write, load, faults):
    path = write("manifests/a.yaml", "name: a")
    registry = load("manifests: manifests")
    assert "already defined" in str(faults(registry.add, write("other.yaml", "name: a"), dict)[0])
    registry.add(path, dict)
    assert "already defined" in str(faults(registry.add, path, list)[0])
    write("manifests/a.yaml", "name: a\nowner: retail")
    registry.reload()
    assert registry.catalogue.handlers == {"a": dict}
    assert registry.catalogue.capabilities["a"].owner == "retail"


def test_every_broken_reference_is_named_and_only_the_first_get_a_suggestion():
    registry = Registry()
    registry.add(
        [{"name": f"a.tool{n}", "executor": "json:loads", "requires": f"b.tool{n}"} for n in range(300)]
    )
    problems = registry.unresolved()
    assert len(problems) == 300
    assert sum("Did you mean" in each.remedy for each in problems) == 100
    assert "a.tool0?" not in problems[0].remedy


def test_an_executor_without_a_module_is_named_and_nothing_is_imported(write, tmp_path):
    write("present_here.py", "raise SystemExit")
    executors = {"a": "present_here:run", "b": "absent_here.run", "c": "run", "d": "os.path:join"}
    registry = Registry(root=tmp_path, capabilities={k: {"executor": v} for k, v in executors.items()})
    absent, malformed = registry.unresolved()
    assert "no module absent_here" in absent.message and "module:function" in malformed.remedy


def test_a_schema_past_the_limit_is_refused_and_spoils_no_other_of_its_source(faults):
    huge = {"name": "up.a", "parameters": {"type": "object", "description": "x" * (2 << 20)}}
    registry = Registry(sources={"up": {"openapi": "up.yaml"}})
    assert "2 MiB" in faults(registry.add, huge)[0].message
    [problem] = registry.set_source("up", [huge, {"name": "up.b"}])
    assert "2 MiB" in problem.message and list(registry.catalogue.capabilities) == ["up.b"]


def test_a_header_takes_variables_unless_it_is_a_credential(monkeypatch, faults):
    monkeypatch.setenv("SHOP_VALUE", "east-1")
    [added] = Registry().add({"name": "a", "request": {"headers": {"X-Region": "${SHOP_VALUE}"}}})
    assert added.request.headers == {"X-Region": "east-1"}
    [problem] = faults(Registry().add, {"name": "a", "request": {"headers": {"X-Api-Key": "${SHOP_VALUE}"}}})
    assert "`credentials`" in problem.remedy and "east-1" not in str(problem)
