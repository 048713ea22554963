"""Prompt tokens over the retail tasks, against sending every tool and whole results. See docs/agents.md.

python -m benchmarks.context [--embedder lexical] [--compaction-tokens N]
"""

import argparse
import asyncio
from collections import Counter
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_reach import Reach
from agent_reach.formats.exports import export
from agent_reach.model.json import dumps, loads
from agent_reach.selection.tokens import count_tokens
from benchmarks import sets
from examples.retail.replay import Replay, configuration
from examples.retail.tasks import Retail
from tests.support.provider import Provider, call

OTHER_TOOLS = 65
ROUNDS = 20
BUILTINS = ("find_tools", "read_result")
_SHORTEST_VALUE = 4
"""A shorter one is found in any result by chance."""

_tokens = lru_cache(maxsize=4096)(count_tokens)


class ReferenceModel:
    """Makes a task's reference calls, one to a round, and uses nothing that it cannot see.

    It searches for a tool that it was not given, by the words of the tool's name. It reads again for a value
    that was in an earlier result and is no longer in the prompt.
    """

    def __init__(self, retail, task, counts=None):
        self._actions = task.actions
        self._answers = [dumps(body) for _, body in retail.expected(task).answers]
        self._counts = Counter() if counts is None else counts
        self._counted = set()
        self._reads = {}

    def reply(self, request):
        results = [text for name, text in request.steps if name not in BUILTINS]
        if len(results) == len(self._actions):
            return "Done."
        action = self._actions[len(results)]
        if (name := f"retail__{action.tool}") not in request.tools:
            self._counts["find_tools"] += 1
            return call("find_tools", {"query": action.tool.replace("_", " ")})
        return self._read_again(request, results, action) or call(name, action.arguments)

    def _read_again(self, request, results, action):
        step, prompt = len(results), dumps([request.said, request.results])
        sources = {
            value: max(found)
            for value in _values(action.arguments)
            if (found := [at for at in range(step) if dumps(value) in self._answers[at]])
        }
        missing = {value: at for value, at in sources.items() if value not in prompt}
        if step not in self._counted:
            self._counted.add(step)
            self._counts.update(
                {"values needed": len(sources), "values in view": len(sources) - len(missing)}
            )
        for value, at in missing.items():
            read = self._reads.setdefault(step, set())
            if at in read:
                raise AssertionError(f"{value} is more than one read away")
            read.add(at)
            self._counts["read_result"] += 1
            return call("read_result", {"handle": loads(results[at])["handle"]})
        return None


def _values(arguments):
    flat = (item for each in arguments.values() for item in (each if isinstance(each, list) else [each]))
    return sorted({each for each in flat if isinstance(each, str) and len(each) >= _SHORTEST_VALUE})


def prompt_tokens(tools, messages):
    return sum(_tokens(dumps(part)) for part in (*tools, *messages))


def plain_tokens(retail, task, tools, opening):
    """The same calls, with every tool in each request and every result whole."""
    total = size = prompt_tokens(tools, opening)
    for number, (action, (_, body)) in enumerate(
        zip(task.actions, retail.expected(task).answers, strict=True)
    ):
        function = {"name": f"retail__{action.tool}", "arguments": dumps(action.arguments)}
        made = {"id": f"call_{number}", "type": "function", "function": function}
        asked = {"role": "assistant", "content": None, "tool_calls": [made]}
        size += prompt_tokens(
            [], [asked, {"role": "tool", "tool_call_id": made["id"], "content": dumps(body)}]
        )
        total += size
    return total


async def measure(retail, state, embedder="lexical", **model):
    counts = Counter()
    async with Replay(retail).running() as replay, Provider().running() as provider:
        config = configuration(replay.url, state) | {
            "model": provider.config(**model),
            "task": {"rounds": ROUNDS},
        }
        config["embedder"], config["roles"]["customer"]["allow"] = embedder, ["*"]
        reach = Reach(**config)
        for tool in sets.load("bfcl").tools[:OTHER_TOOLS]:
            manifest = {key: tool[key] for key in ("name", "description", "parameters")}
            reach.register(manifest | {"access_level": "read"}, lambda **_: None)
        async with reach:
            catalogue = reach.runtime.catalogue()
            permitted = [
                each for each in catalogue.capabilities.values() if each.name != "retail.list_changes"
            ]
            every_tool = export(catalogue, permitted, "openai")
            for task in retail.tasks:
                replay.begin(task)
                provider.requests.clear()
                provider.script(ReferenceModel(retail, task, counts).reply)
                session = reach.session(user=task.customer, tenant=task.tenant, role="customer")
                outcome = await session.run(task.request)
                bodies = [request.body for request in provider.requests]
                counts["tasks right"] += outcome.status == "answered" and replay.ended_right(task)
                counts["requests"] += len(bodies)
                counts["tasks compacted"] += any(
                    text.startswith('{"snapshot"') for text in provider.requests[-1].results
                )
                counts["tokens"] += sum(prompt_tokens(body["tools"], body["messages"]) for body in bodies)
                counts["plain tokens"] += plain_tokens(retail, task, every_tool, bodies[0]["messages"])
    counts.update(tasks=len(retail.tasks), tools=len(every_tool), read_result=0)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedder", help="By default, the default models.")
    parser.add_argument("--compaction-tokens", type=int, default=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    with TemporaryDirectory() as folder:
        counts = asyncio.run(
            measure(Retail(sets.SHARED / "tau_retail"), Path(folder) / "state.db", **options)
        )
    for name, value in sorted(counts.items()):
        print(f"{name:<16}{value:>12,}")
    print(f"{'share of plain':<16}{counts['tokens'] / counts['plain tokens']:>12.1%}")
    print(f"{'share in view':<16}{counts['values in view'] / counts['values needed']:>12.1%}")


if __name__ == "__main__":
    main()
