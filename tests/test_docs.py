"""Every example in the docs runs: each page's Python in one namespace, in an empty folder."""

import ast
import re
from inspect import isawaitable
from pathlib import Path

import pytest

from agent_reach.config.root import Config
from agent_reach.registry.documents import parse_document

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    """Each with blank lines before it, so that an error names the page's own line."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, each.start(1)) + each[1] for each in found]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
async def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        ran = eval(compile(block, str(page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
        if isawaitable(ran):
            await ran


@each_page
def test_yaml_examples_are_valid_and_links_lead_somewhere(page):
    for block in blocks(page, "yaml"):
        data = parse_document(block, str(page)).data
        if block.lstrip().startswith("# reach.yaml"):
            Config.model_validate(data)
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists(), link
