import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.model.errors import ConfigError
from agent_reach.registry.documents import MAX_BYTES, parse_document, read_document


def data(text, name="a.yaml", **options):
    return parse_document(text, name, **options).data


@pytest.mark.parametrize(
    "word", ["no", "on", "Y", "00120", "+8613800000000", "2027-01-02", "12:30", "1_000", ".inf"]
)
def test_words_and_codes_stay_text(word):
    assert data(f"key: {word}") == {"key": word}


def test_numbers_booleans_and_null_have_their_types():
    text = "[0, -3, 7311223344556677889, 1.5, 1e3, 0x1F, true, FALSE, ~, '3', !!str 4]"
    assert repr(data(text)) == "[0, -3, 7311223344556677889, 1.5, 1000.0, 31, True, False, None, '3', '4']"


def test_keys_are_text():
    assert data("200: a\ntrue: b\n1.10: c") == {"200": "a", "true": "b", "1.10": "c"}


def test_own_keys_beat_merged_ones_and_aliases_are_copies():
    found = data("a: &a {x: 1, y: [1]}\nb: &b {x: 2, z: 2}\nc: {z: 3, <<: [*a, *b]}")
    assert found["c"] == {"x": 1, "y": [1], "z": 3}
    assert found["c"]["y"] is not found["a"]["y"]


@pytest.mark.parametrize(
    ("name", "text"), [("a.yaml", "#\nk: 1\nother: 0\nk: 2"), ("a.json", '{\n"k": 1,\n"other": 0,\n"k": 2}')]
)
def test_a_duplicate_key_names_both_lines_unless_lenient(name, text, faults):
    [problem] = faults(data, text, name)
    assert "`k`" in problem.message and "lines 2 and 4" in problem.message
    assert data(text, name, lenient=True)["k"] == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yaml", "a: 1\nb:\n  - x\n  - c: 2"), ("a.json", '{"a": "[\\"",\n"b": [\n"x",\n{"c": 2}]}')],
)
def test_a_place_is_the_line_of_the_key_or_of_what_holds_it(name, text):
    document = parse_document(text, name)
    assert str(document.place("b", 1, "c")) == f"{name}:4"
    assert document.place("b", "absent").line == 2


def test_several_documents_are_a_list():
    document = parse_document("---\na: 1\n---\n---\na: 2\n---\n", "a.yaml")
    assert document.data == [{"a": 1}, {"a": 2}]
    assert document.place(1, "a").line == 5


@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
def test_files_from_windows_and_empty_files(name):
    assert data('\ufeff{\r\n\t"a": "退款 ✓"\r\n}\r\n'.encode(), name) == {"a": "退款 ✓"}
    assert data(b"\xef\xbb\xbf\r\n", name) is None


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yaml", "a: 1\nb: 退款".encode("gbk"), "UTF-8"),
        ("a.yaml", "a:\n\tb: 1", "tabs"),
        ("a.yaml", "a:\xa01\nb: 2", "no-break"),
        ("a.yaml", "a：1\nb: 2", "full-width"),
        ("a.yaml", "\n```yaml\na: 1\n```", "```"),
        ("a.yaml", "a: 1\nb: *_list", "quotes"),
        ("a.yaml", "a: 1\nb: !!python/name:os.getcwd", "tag"),
        ("a.yaml", "a: 1\nb: \x07", "control character"),
        ("a.json", '{\n"a": 1,}', "trailing comma"),
    ],
)
def test_a_broken_file_names_the_line_and_the_cause(name, content, cause, faults):
    [problem] = faults(data, content, name)
    assert problem.place.line == 2 and cause in str(problem)


def test_nesting_and_aliases_are_limited(faults):
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    tower = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
    assert "Aliases expand" in faults(data, laughs)[0].message
    assert "alias" in faults(data, "a: &a [*a]")[0].message
    for name, text in [("a.yaml", tower), ("a.yaml", "a: " + "[" * 100_000), ("a.json", "[" * 100_000)]:
        assert "nested" in faults(data, text, name)[0].message


def test_a_huge_or_absent_file_is_refused(tmp_path, faults):
    path = tmp_path / "a.yaml"
    assert "cannot be read" in faults(read_document, path)[0].message
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert "larger" in faults(read_document, path)[0].message


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.text(), VALUES, max_size=3))
def test_what_is_written_is_read_back(value):
    assert data(json.dumps(value), "a.json") == value
    assert data(yaml.safe_dump(value, default_style='"')) == value


@given(st.text(' \n\t-:,[]{}&*!|>"#<?a1.', max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        document = parse_document(text, "a.yaml")
    except ConfigError as error:
        assert all(problem.remedy for problem in error.problems)
    else:
        assert document.place("a", 0).line >= 1
