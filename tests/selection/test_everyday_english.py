import json

import pytest

from agent_reach import Reach
from agent_reach.selection.glossary import formal_words
from tests.support.ranking import best, catalogue_of, need_model


@pytest.mark.parametrize("embedder", ["lexical", None])
async def test_the_git_servers_log_comes_first_for_recent_commits(tmp_path, embedder):
    if embedder is None:
        need_model()
    config = {"sources": {"git": {"mcp": {"command": ["mcp-server-git"]}}}}
    file = tmp_path / "reach.yaml"
    file.write_text(json.dumps(config | ({"embedder": embedder} if embedder else {})), encoding="utf-8")
    expected = {
        "show the recent commits": "git.git_log",
        "can you show me the latest commits": "git.git_log",
        "show commit 3fa9c1": "git.git_show",
    }
    async with Reach.load(file) as reach:
        session = reach.session(user="u1", allow=["*"])
        assert {text: (await session.select(text)).names[0] for text in expected} == expected


@pytest.mark.parametrize("opening", ["show me the", "Could you please show my", "I'd like to find the"])
async def test_the_verb_that_opens_a_request_does_not_choose_the_tool(lexical, opening):
    shop = catalogue_of({"find": "Find a shop.", "show": "Show a picture.", "billing": "Lists invoices."})
    assert (await best(lexical, shop, f"{opening} invoices")).name == "billing"


async def test_everyday_english_finds_a_formal_description(lexical):
    shop = catalogue_of({"a": "Transfer money.", "b": "Refunds an order.", "c": "Back up the data."})
    match = await best(lexical, shop, "I want my money back", explain=True)
    assert match.name == "b"
    assert "everyday wording for: refund" in match.reasons


def test_everyday_english_is_not_found_inside_other_words():
    assert formal_words("a topic for wireless pasta") == []
