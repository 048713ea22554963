import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.model.errors import ConfigError
from agent_reach.onboarding.editing import Editor, comment, flow
from agent_reach.registry.documents import parse_document

ALLOW = ["roles", "local", "allow"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "roles:\n  local:\n    allow:\n      - x\n"),
        ("roles: {}  # 角色\n", "roles:  # 角色\n  local:\n    allow:\n      - x\n"),
        ("roles: {local: {allow: [a,]}}", "roles: {local: {allow: [a, x,]}}"),
        ("roles: {local: {allow: []}}", "roles: {local: {allow: [x]}}"),
        ("roles: {local: {deny: b}}", "roles: {local: {deny: b, allow: [x]}}"),
        ("roles:\n local:\n  allow: a  # mine", "roles:\n local:\n  allow: [a, x]  # mine"),
        (
            "roles:\n local:\n  allow:\n  - a  # 我的\n\n# next\nk: 1",
            "roles:\n local:\n  allow:\n  - a  # 我的\n  - x\n\n# next\nk: 1",
        ),
        (
            "\ufeffroles:\r\n  local:\r\n    allow:\r\n",
            "\ufeffroles:\r\n  local:\r\n    allow:\r\n      - x\r\n",
        ),
        (
            "roles:\n  b:\n    deny: |\n      t\nk: 1\n",
            "roles:\n  b:\n    deny: |\n      t\n  local:\n    allow:\n      - x\nk: 1\n",
        ),
    ],
)
def test_an_edit_follows_the_layout_that_is_there(before, after):
    editor = Editor(before, "reach.yaml")
    editor.append(ALLOW, "x")
    assert editor.text == after


def test_an_edit_that_an_alias_would_carry_to_another_role_is_refused():
    before = "roles:\n  local:\n    allow: &shared [a]\n  guest:\n    allow: *shared\n"
    editor = Editor(before, "reach.yaml")
    with pytest.raises(ConfigError, match="anchors"):
        editor.append(ALLOW, "x")
    assert editor.text == before


@given(st.text() | st.sampled_from(["null", "1e3", "a: b", "x\u2028k: 1", "\x85", "*a", "k\n"]))
def test_any_text_stays_text(words):
    written = f"k: {flow([words])}  {comment(words)}\n"
    assert parse_document(written, "reach.yaml").data == {"k": [words]}
