"""Two real gateways on one PostgreSQL and Redis, in front of one shop."""

import asyncio
from contextlib import ExitStack, asynccontextmanager

import aiohttp
import yaml

from agent_reach import Reach
from tests.support.gateway import Client, make_key, serve_process
from tests.support.upstream import running_upstream


def configuration(shop):
    def at(path, level, **more):
        return {"endpoint": f"{shop}/{path}", "access_level": level, **more}

    capabilities = {
        "shop.pay": at("pay", "write", rules=["args.amount <= 100"]),
        "shop.refund": at("refund", "write", requires_confirmation={"by": "supervisor"}),
        "shop.counted": at("counted", "read", rate_limit="30/hour", retries=0),
        "shop.narrow": at("narrow", "read", concurrency_limit=2, retries=0, timeout_ms=30_000),
        "shop.look": at("look", "read"),
        "admin.wipe": at("wipe", "write"),
    }
    roles = {"customer": {"allow": "shop.*"}, "supervisor": {}}
    return {
        "embedder": "lexical",
        "capabilities": capabilities,
        "roles": roles,
        "publishing": {"hosts": shop},
    }


class Deployment:
    def __init__(self, config, shop, http, stack):
        self.config, self.shop, self._http, self._stack = config, shop, http, stack
        self.gateways = []

    async def add_gateway(self):
        served = await asyncio.to_thread(self._stack.enter_context, serve_process(self.config))
        gateway = Client(served.url, self._http)
        gateway.process, gateway.log = served.process, served.log
        # As on a gateway that has been serving: each key has been seen.
        for key in (self.customer, self.supervisor):
            await gateway.get("/v1/approvals", key)
        self.gateways.append(gateway)

    def kill(self, gateway):
        gateway.process.kill()
        self.gateways.remove(gateway)


@asynccontextmanager
async def deployed(folder, state, redis):
    config, stack = folder / "reach.yaml", ExitStack()
    async with running_upstream() as shop, aiohttp.ClientSession() as http:
        config.write_text(yaml.safe_dump(configuration(shop.url) | {"state": state, "redis": redis}))
        deployment = Deployment(config, shop, http, stack)
        async with Reach.load(config) as reach:
            deployment.customer = await make_key(reach, "u1", "customer")
            deployment.supervisor = await make_key(reach, "s1", "supervisor")
            deployment.operator = await make_key(reach, "ops", admin=True)
        try:
            await asyncio.gather(deployment.add_gateway(), deployment.add_gateway())
            yield deployment
        finally:
            await asyncio.to_thread(stack.close)
