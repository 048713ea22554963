from itertools import count

import pytest


class Tool:
    """A registered capability whose handler records what reaches it."""

    def __init__(self, reach, name, manifest):
        self.reach, self.name, self.received = reach, name, []

        async def handler(**arguments):
            self.received.append(arguments)
            return {"done": True}

        reach.register({"name": name, "description": "A tool.", "access_level": "read"} | manifest, handler)

    async def call(self, sent, **session):
        session = {"user": "u1", "tenant": "t1", "allow": ["*"]} | session
        return await self.reach.session(**session).call(self.name, sent)

    async def gets(self, sent, **session):
        result = await self.call(sent, **session)
        assert result.status == "success", result.text
        return self.received[-1]

    async def refuses(self, sent, error="invalid_params", **session):
        before = len(self.received)
        result = await self.call(sent, **session)
        assert result.error == error, result.text
        assert len(self.received) == before
        return result.text


@pytest.fixture
async def reach(make_reach, clock):
    """It is noon on Friday 15 January 2027."""
    return await make_reach(clock=clock, timezone="Asia/Shanghai")


@pytest.fixture
def tool(reach):
    """`tool(properties, required, **manifest)`; `parameters=` is a whole schema, `on=` another Reach."""
    numbers = count()

    def make(properties=None, required=(), *, on=reach, **manifest):
        parameters = {"type": "object", "properties": properties or {}, "required": list(required)}
        return Tool(on, f"test.tool_{next(numbers)}", {"parameters": parameters} | manifest)

    return make
