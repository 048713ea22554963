"""Measure what a running system learns from confirmed uses, against the same examples in its manifests.

    uv run python -m benchmarks.learning [--embedder lexical] [SET]

It starts cold. Ten users then each make one request for each tool, call it, and confirm the result.
"""

import argparse
import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_reach import Reach
from benchmarks.sets import DataSet, load

USES = 10


async def measure(data: DataSet, folder: Path, embedder: str | None) -> dict[str, tuple[float, float]]:
    """Top-1 and recall@5 when cold, after the uses, and with the examples given at the start."""
    async with _reach(data, folder / "cold.db", embedder, examples=0) as reach:
        found = {"cold": await _accuracy(reach, data)}
        await asyncio.gather(*(_use_every_tool(reach, data, user) for user in range(USES)))
        found["learned"] = await _accuracy(reach, data)
    async with _reach(data, folder / "given.db", embedder, examples=USES) as reach:
        return found | {"given": await _accuracy(reach, data)}


def _reach(data: DataSet, state: Path, embedder: str | None, *, examples: int) -> Reach:
    reach = Reach(state=str(state), embedder=embedder)
    for tool in data.tools:
        manifest = {"name": tool["name"], "description": tool["description"], "access_level": "read"}
        reach.register(manifest | {"examples": tool["examples"][:examples]}, _answer)
    return reach


async def _answer() -> str:
    return "done"


async def _use_every_tool(reach: Reach, data: DataSet, user: int) -> None:
    session = reach.session(f"u{user}", allow=["*"])
    for tool in data.tools:
        for request in tool["examples"][user : user + 1]:
            session.turn(request)
            await session.learn(await session.call(tool["name"]))


async def _accuracy(reach: Reach, data: DataSet) -> tuple[float, float]:
    session, queries = reach.session("newcomer", allow=["*"]), [each for each in data.scored if each.gold]
    first = recalled = 0.0
    for query in queries:
        names = (await session.select(query.text, limit=5)).names
        first += names[0] in query.gold
        recalled += len(set(names) & set(query.gold)) / len(set(query.gold))
    return first / len(queries), recalled / len(queries)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", nargs="?", default="toole")
    parser.add_argument("--embedder")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        found = await measure(load(options.set), Path(folder), options.embedder)
    for name, (first, recalled) in found.items():
        print(f"{name}: top-1 {100 * first:.1f}, recall@5 {100 * recalled:.1f}")


if __name__ == "__main__":
    asyncio.run(main())
