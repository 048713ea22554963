import pytest

from agent_reach.model.errors import Refusal


@pytest.fixture
def serve(make_reach):
    """`await serve(answer, **manifest)` is a session whose one capability, `shop.get`, gives that answer."""

    async def make(answer, *, hiding=None, config=None, **manifest):
        async def handler(**_):
            if isinstance(answer, Refusal):
                raise answer
            return answer

        roles = {"clerk": {"allow": ["*"], **(hiding or {})}}
        reach = await make_reach(**{"roles": roles} | (config or {}))
        reach.register({"name": "shop.get", "access_level": "read"} | manifest, handler)
        return reach.session(user="u1", role="clerk")

    return make


@pytest.fixture
def answered(serve):
    """The result of calling that capability."""

    async def call(answer, arguments=None, **options):
        return await (await serve(answer, **options)).call("shop.get", arguments or {})

    return call
