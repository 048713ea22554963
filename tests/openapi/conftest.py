import json

import pytest

from tests.support.upstream import running_upstream


@pytest.fixture
async def upstream():
    async with running_upstream() as running:
        yield running


@pytest.fixture
def imported(make_reach, upstream, tmp_path):
    """`await imported(document)` is a `Reach` with the source `api`, served by `upstream`."""

    async def make(document, *, config=None, **source):
        (tmp_path / "api.json").write_text(json.dumps(document), encoding="utf-8")
        source = {"openapi": "api.json", "base_url": upstream.url} | source
        return await make_reach(sources={"api": source}, **(config or {}))

    return make
