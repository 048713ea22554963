"""A long file is read again by its items, and must give what a fresh start would."""

import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_reach.model.errors import ConfigError
from agent_reach.registry import manifest_files
from agent_reach.registry.manifest_files import Saved
from agent_reach.registry.pieces import json_pieces
from agent_reach.registry.registry import Registry

MANIFESTS = [{"name": f"m{n}", "description": f"第 {n} 个"} for n in range(6)]
ROUTES = [{"intent": "go", "primary_paths": ["m0"]}]
WRITINGS = {
    "list.json": json.dumps(MANIFESTS, indent=1),
    "lists.json": json.dumps({"tools": MANIFESTS, "routes": ROUTES}, indent=1),
    "list.yaml": yaml.safe_dump(MANIFESTS),
    "lists.yaml": yaml.safe_dump({"capabilities": MANIFESTS, "routes": ROUTES}),
    "saved.yaml": "\ufeff# Ours\r\n---\r\ntools:\r\n"
    + "".join(f"  - name: m{n}\r\n    description: 第 {n} 个\r\n\r\n" for n in range(6)),
    "anchors.yaml": "- &first {name: m0, owner: us}\n"
    + "".join(f"- name: m{n}\n" for n in range(1, 5))
    + "- <<: *first\n  name: m5\n- name: m6\n  description: |\n    Text",
}
LINES = [
    *(
        "- name: new",
        "  - name: new",
        "- name: m1",
        "-",
        "- [{name: a}, {name: b}]",
        "- capability: {name: c}",
    ),
    *('  description: "open', '  closed"', "  owner: &first them", "  owner: *first", "  tags: [", "  ]"),
    *(
        "  description: |+",
        "",
        "# note",
        "---",
        "...",
        "routes:",
        "tools:",
        "\r- name: odd",
        "- &first {name: x}",
    ),
    *('{"name": "new"},', '"tools": [],', '"owner": "a",', '"name": "twice",', "],", "null,"),
]


@pytest.fixture(autouse=True)
def every_file_is_long(monkeypatch):
    monkeypatch.setattr(manifest_files, "_LONG_BYTES", 0)


def outcome(read):
    try:
        catalogue = read().catalogue
    except ConfigError as error:
        return str(error)
    named = catalogue.capabilities | catalogue.routes
    return {name: (each.model_dump_json(), catalogue.places[name]) for name, each in named.items()}


@pytest.mark.parametrize("name", WRITINGS)
def test_an_edit_parses_little_but_the_item_that_changed(name, write, load, monkeypatch):
    file = write(name, WRITINGS[name])
    registry, checked = load(f"manifests: {name}"), []
    before, real = registry.catalogue.capabilities, manifest_files.definitions_in
    monkeypatch.setattr(
        manifest_files,
        "definitions_in",
        lambda data, *more, **keys: checked.append(data) or real(data, *more, **keys),
    )
    write(name, file.read_bytes().decode().replace("m2", "renamed"))
    registry.reload()
    after = registry.catalogue.capabilities
    assert after.keys() ^ before.keys() == {"m2", "renamed"} and after["m1"] is before["m1"]
    names = {each.get("name") for each in checked}
    assert "renamed" in names and names.isdisjoint({"m1", "m3", "m4"})


@pytest.mark.parametrize("name", WRITINGS)
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 40), st.none() | st.sampled_from(LINES)), max_size=2), max_size=3
    )
)
def test_any_edits_give_what_reading_it_whole_gives(name, tmp_path, load, monkeypatch, saves):
    file, lines = tmp_path / name, WRITINGS[name].split("\n")
    file.write_bytes(WRITINGS[name].encode())
    registry = load(f"manifests: {name}")
    for edits in saves:
        for at, line in edits:
            at %= len(lines)
            lines[at : at + (line is None)] = [] if line is None else [line]
        file.write_bytes("\n".join(lines).encode())
        with monkeypatch.context() as patch:
            patch.setattr(manifest_files, "_LONG_BYTES", 10**9)
            whole = outcome(lambda: Registry.load(tmp_path / "reach.yaml"))
        assert outcome(lambda: registry.reload() or registry) == whole


def test_an_item_inside_a_string_is_text_though_it_was_once_an_item(write, load):
    write("m.yaml", "- name: a\n- name: b\n- name: c\n- name: d\n")
    registry = load("manifests: m.yaml")
    write("m.yaml", '- name: a\n  owner: "x\n- name: b\n- name: c"\n- name: d\n')
    registry.reload()
    capabilities = registry.catalogue.capabilities
    assert (sorted(capabilities), capabilities["a"].owner) == (["a", "d"], "x - name: b - name: c")


def test_a_changed_anchor_reaches_its_unchanged_aliases(write, load):
    write("m.yaml", WRITINGS["anchors.yaml"])
    registry = load("manifests: m.yaml")
    write("m.yaml", WRITINGS["anchors.yaml"].replace("owner: us", "owner: them"))
    registry.reload()
    assert registry.catalogue.capabilities["m5"].owner == "them"


def test_a_zero_that_becomes_false_is_a_change(write, load):
    text = "name: a\nparameters: {type: object, properties: {n: {const: 0}}}"
    write("m.yaml", text)
    registry = load("manifests: m.yaml")
    write("m.yaml", text.replace("0", "false"))
    registry.reload()
    assert registry.catalogue.capabilities["a"].parameters["properties"]["n"]["const"] is False


def test_a_changed_variable_reaches_unchanged_text(write, load, monkeypatch):
    write("m.yaml", "- {name: a, endpoint: '${SHOP:-http://old}/a'}\n- name: b")
    registry = load("manifests: m.yaml")
    monkeypatch.setenv("SHOP", "http://new")
    registry.reload()
    assert registry.catalogue.capabilities["a"].endpoint == "http://new/a"


def test_one_saved_file_is_taken_as_it_was_saved_and_no_other_is_read(write, load):
    file, other = write("m/a.yaml", "name: a"), write("m/b.yaml", "name: b")
    registry = load("manifests: m")
    other.write_text("name: [")
    registry.reload(Saved(file, b"name: c"))
    assert registry.catalogue.capabilities.keys() == {"b", "c"}


ENTRIES = {
    "*": [{"owner": "all"}, {"retries": 3}],
    "m*": [{"owner": "some"}],
    "m1": [{"owner": "one"}, {"fallback": "m2"}, {"description": "Defined here too."}],
    "m2": [{"fallback": "m1"}],
    "own": [{"executor": "builtins:dict"}, {"owner": "nobody"}],
}
SECTIONS = st.lists(st.sampled_from([(key, each) for key in ENTRIES for each in ENTRIES[key]]), max_size=4)


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.lists(st.tuples(SECTIONS, st.sampled_from(["m.json", None])), max_size=3))
def test_any_edits_of_the_configuration_give_what_a_start_gives(write, load, saves):
    write("m.json", WRITINGS["list.json"])
    registry = load("manifests: m.json")
    for entries, manifests in saves:
        text = yaml.safe_dump({"manifests": manifests, "capabilities": dict(entries)}, sort_keys=False)
        path, before = write("reach.yaml", text), registry.catalogue
        fresh = outcome(lambda path=path: Registry.load(path))
        reloaded = outcome(lambda: registry.reload() or registry)
        if isinstance(fresh, str):
            assert "circle" in reloaded and registry.catalogue is before
        else:
            assert reloaded == fresh


def test_json_that_is_no_list_of_manifests_is_not_searched_once_for_each_key():
    class Unsearchable(bytes):
        replace = None

    assert json_pieces(Unsearchable(b'{"tools": [], "one": 1, "two": 2}'), ()) is None
