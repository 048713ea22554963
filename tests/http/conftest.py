import pytest

from tests.support.upstream import running_upstream


@pytest.fixture
async def upstream():
    async with running_upstream() as server:
        yield server


@pytest.fixture
async def other():
    async with running_upstream() as server:
        yield server


@pytest.fixture
def connect(make_reach, upstream):
    """`await connect("/path", **manifest)` is a function that calls that capability, by default a read."""

    async def make(path="/x", *, config=None, **manifest):
        manifest = {"endpoint": upstream.url + path, "access_level": "read", "retries": 0} | manifest
        reach = await make_reach(capabilities={"api.op": manifest}, **config or {})
        session = reach.session(user="u1", allow=["*"])
        return lambda arguments=None: session.call("api.op", arguments or {})

    return make
