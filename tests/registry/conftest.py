from textwrap import dedent

import pytest

from agent_reach.model.errors import ConfigError
from agent_reach.registry.registry import Registry


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def load(write):
    return lambda text: Registry.load(write("reach.yaml", text))


@pytest.fixture
def faults():
    """`faults(function, *arguments)` are the problems with which that call is refused."""

    def faults(function, *arguments, **keywords):
        with pytest.raises(ConfigError) as refused:
            function(*arguments, **keywords)
        return refused.value.problems

    return faults
