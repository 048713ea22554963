"""One question to the configured model, with no tools."""

from typing import TYPE_CHECKING

from agent_reach.agent.provider import Provider

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime


async def complete(runtime: "Runtime", prompt: str) -> str:
    """Raises `ReachError`, naming the remedy, where no model is configured or it gives no reply."""
    reply = await runtime.part(Provider).ask([{"role": "user", "content": prompt}])
    return reply.text
