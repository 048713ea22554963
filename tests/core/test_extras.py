import importlib
import re
import sys
import tomllib
from pathlib import Path

import pytest

from agent_reach import Reach, ReachError, extras
from agent_reach.cli import build

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


async def enter(**config):
    async with Reach(embedder="lexical", **config):
        pass


async def run(provider):
    model = {"provider": provider, "name": "m", "base_url": "http://127.0.0.1:1"}
    async with Reach(embedder="lexical", model=model) as reach:
        await reach.session(user="u1").run("hello")


def importing(module):
    return module, lambda: importlib.import_module(f"agent_reach.{module}")


# The extra, its library, our modules that import it, and a use that needs it.
USES = [
    ("gateway", "uvicorn", "gateway.server", lambda: build()(["serve"])),
    ("gateway", "uvicorn", "demo.console gateway.server", lambda: build()(["demo", "--console"])),
    ("gateway", "fastapi", *importing("gateway.app")),
    ("gateway", "prometheus_client", *importing("records.metrics")),
    ("cluster", "psycopg", "stores.postgresql", lambda: enter(state="postgresql://127.0.0.1:1/reach")),
    ("cluster", "redis", "stores.redis.link", lambda: enter(redis="redis://127.0.0.1:1")),
    ("models", "openai", "", lambda: run("openai")),
    ("models", "anthropic", "", lambda: run("anthropic")),
    ("pydantic-ai", "pydantic_ai", *importing("adapters.pydantic_ai")),
    ("openai-agents", "agents", *importing("adapters.openai_agents")),
    ("langchain", "langchain", *importing("adapters.langchain")),
    ("langchain", "langgraph", *importing("adapters.langgraph")),
]


def uninstall(monkeypatch, library, users):
    for name in {library, *(name for name in sys.modules if name.startswith(f"{library}."))}:
        monkeypatch.setitem(sys.modules, name, None)
    for user in users.split():
        monkeypatch.delitem(sys.modules, f"agent_reach.{user}", raising=False)
        monkeypatch.delattr(f"agent_reach.{user}", raising=False)


@pytest.mark.parametrize(("extra", "library", "users", "use"), USES, ids=[use[1] for use in USES])
async def test_a_missing_extra_gives_its_install_line(monkeypatch, tmp_path, extra, library, users, use):
    monkeypatch.chdir(tmp_path)
    Path("reach.yaml").write_text("embedder: lexical")
    uninstall(monkeypatch, library, users)
    with pytest.raises(ReachError, match=re.escape(f'pip install "{PROJECT["name"]}[{extra}]"')):
        await use()


def test_every_extra_has_such_a_line():
    assert {extra for extra, *_ in USES} == set(PROJECT["optional-dependencies"])


@pytest.mark.parametrize(
    ("python", "has_pip", "line"),
    [
        ("/env/python", True, '/env/python -m pip install "agent-reach-gateway[models]"'),
        ("/my env/python", False, 'uv pip install "agent-reach-gateway[models]" --python "/my env/python"'),
    ],
)
def test_the_line_installs_into_the_running_environment(monkeypatch, python, has_pip, line):
    monkeypatch.setattr(sys, "executable", python)
    monkeypatch.setattr(extras, "find_spec", lambda _: has_pip)
    assert str(extras.missing_extra("models", ImportError(name="openai"))).endswith(f"Run: {line}")
