"""Measure how often the right tool is chosen, with the default configuration.

    uv run python -m benchmarks.accuracy [--held-out] [--embedder lexical] [SET ...]

The first 600 queries of each set are scored; the ranking was tuned on the others. With `--held-out`, each
set is scored by coefficients that are fitted afresh on the other sets alone.
"""

import argparse
import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from agent_reach.config.root import Config
from agent_reach.selection.budget import fit
from agent_reach.selection.selector import Selector
from benchmarks import calibrate
from benchmarks.sets import DEMO, DataSet, family, parts

THRESHOLD = 0.7
ALL = 100
TENANT = "shop"


@dataclass(frozen=True)
class Row:
    name: str
    examples: int
    learned: bool = False
    """The examples are taught to a running selector that started with none."""

    def __str__(self) -> str:
        count = {0: "cold", 10: "ten examples", ALL: "all examples"}[self.examples]
        return f"{self.name}, {count}{', learned' if self.learned else ''}"


ROWS = (
    Row("toole", 0),
    Row("bfcl", 0),
    Row("acebench_zh", 0),
    Row("toole_multi", 0),
    Row(DEMO, 0),
    Row("apis_en", 0),
    Row("apis_zh", 0),
    Row("toole", 10),
    Row("toole", 10, learned=True),
    Row("clinc150", 10),
    Row("intents_zh", 10),
    Row("clinc150", ALL),
    Row("intents_zh", ALL),
    Row(DEMO, ALL),
)
COLUMNS = ("top-1", "recall@5", "offered", "served at 95%", "right at 0.7", "served at 0.7")


class Outcome(NamedTuple):
    right: bool
    confidence: float
    recalled: float
    """The share of the right tools that are in the first five. NaN when none fits."""
    offered: float


async def measure(row: Row, config: Config) -> list[float]:
    outcomes = [each for data in parts(row.name) for each in await _outcomes(row, data, config)]
    right, confidence, recalled, offered = map(np.array, zip(*outcomes, strict=True))
    in_scope = np.isfinite(recalled).sum()
    routing = _routing(right, confidence, in_scope=in_scope)
    return [right.sum() / in_scope, np.nanmean(recalled), np.nanmean(offered), *routing]


async def _outcomes(row: Row, data: DataSet, config: Config) -> list[Outcome]:
    catalogue = data.catalogue(0 if row.learned else row.examples)
    asking = {"among": frozenset(catalogue.capabilities), "tenant": TENANT, "limit": 64}
    selector = Selector(config)
    if row.learned:
        await selector.rank(catalogue, "a request before anything was learned", **asking)
        selector.teach(TENANT, {tool["name"]: tool["examples"][: row.examples] for tool in data.tools})
    budget = config.defaults.tool_tokens
    outcomes = []
    for query in data.scored:
        ranking = await selector.rank(catalogue, query.text, **asking)
        names = [match.name for match in ranking.matches]
        shown = fit(
            catalogue, names[: ranking.offer], max_tokens=budget, language="en", builtins=(), hints={}
        )
        found = (_share_found(query.gold, each) for each in (names[:5], shown.names))
        outcomes.append(Outcome(names[0] in query.gold, ranking.matches[0].probability, *found))
    await selector.aclose()
    return outcomes


def _share_found(gold: Sequence[str], names: Sequence[str]) -> float:
    return len(set(gold) & set(names)) / len(set(gold)) if gold else np.nan


def _routing(right: np.ndarray, confidence: np.ndarray, *, in_scope: int) -> list[float]:
    hits = np.cumsum(right[np.argsort(-confidence, kind="stable")])
    precise = hits >= 0.95 * np.arange(1, len(hits) + 1)
    executed = right[confidence >= THRESHOLD]
    precision = executed.mean() if len(executed) else np.nan
    return [hits[precise].max(initial=0) / in_scope, precision, executed.sum() / in_scope]


def held_out(embedder: str | None) -> Callable[[str], AbstractContextManager]:
    """A context in which the product ranks with coefficients that never saw the named set."""
    found = {name: calibrate.weighted(name, calibrate.trials(name, embedder)) for name in calibrate.FITTED_ON}
    kind = "words" if embedder == "lexical" else "vectors"

    @cache
    def without(name: str) -> dict:
        others = [trial for other, each in found.items() if family(other) != name for trial in each]
        return {kind: calibrate.fit(others, kind)}

    return lambda name: patch("agent_reach.selection.search.shipped", return_value=without(family(name)))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", help="by default, all")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--embedder")
    options = parser.parse_args()
    coefficients = held_out(options.embedder) if options.held_out else nullcontext
    print(f"| Set | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    for row in ROWS:
        if row.name in options.sets or not options.sets:
            with coefficients(row.name):
                figures = await measure(row, Config(embedder=options.embedder))
            cells = ("–" if np.isnan(figure) else f"{100 * figure:.1f}" for figure in figures)
            print(f"| {row} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
