import pytest

from agent_reach.registry.registry import Registry
from agent_reach.registry.variables import unset_variables


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("SET", "s3cret-value")
    monkeypatch.delenv("UNSET", raising=False)


def test_an_empty_file_or_section_means_the_defaults(load, tmp_path):
    assert load("").config == load("roles:\nmanifests:").config
    assert load("").config.root == tmp_path


def test_keywords_are_checked_like_the_file(faults):
    [problem] = faults(lambda: Registry(roles={"a": {"allow": [{"raed": "*"}]}}))
    assert "`read`" in problem.remedy and problem.place.file == __file__


def test_a_root_that_is_no_path_is_explained(faults):
    assert "`root`" in faults(Registry, root=5)[0].message


def test_variables_and_defaults_expand(write, load):
    write("a.yaml", "name: a\nendpoint: http://127.0.0.1/${SET}\nresult: {template: '${total}'}")
    registry = load("manifests: a.yaml\nstate: ${UNSET:-other.db}\nfeatures: $${SET}")
    assert (registry.config.state, registry.config.features) == ("other.db", ("${SET}",))
    capability = registry.catalogue.capabilities["a"]
    assert (capability.endpoint, capability.result.template) == ("http://127.0.0.1/s3cret-value", "${total}")


def test_a_missing_variable_is_named_with_its_line(load, faults):
    [problem] = faults(load, "#\nstate: ${UNSET}")
    assert "UNSET" in problem.message and problem.place.line == 2


def test_a_credentials_missing_variable_stops_nothing_else(load):
    registry = load("credentials:\n  shop: {bearer: '${UNSET}'}")
    [problem] = registry.unresolved()
    assert "UNSET" in problem.message and problem.place.line == 2
    assert unset_variables("Bearer ${UNSET}") == ["UNSET"]


@pytest.mark.parametrize("line", ["timezone: ${SET}", "manifests: ${SET}", "defaults: {retries: '${SET}'}"])
def test_no_error_prints_a_variables_value(line, load, faults):
    [problem] = faults(load, line)
    assert "s3cret" not in str(problem)


def test_imported_and_published_text_never_reads_the_environment():
    registry = Registry(sources={"shop": {"openapi": "shop.yaml"}})
    registry.set_source("shop", [{"name": "shop.a", "endpoint": "http://127.0.0.1/${SET}"}])
    registry.set_published([{"name": "b", "endpoint": "http://127.0.0.1/${SET}"}])
    assert [each.endpoint[-6:] for each in registry.catalogue.capabilities.values()] == ["${SET}"] * 2
