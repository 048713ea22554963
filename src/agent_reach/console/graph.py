"""A route or a chain of fallbacks, laid out from left to right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from agent_reach.model.capability import Capability
from agent_reach.model.route import Route

WIDTH, HEIGHT = 188, 46
_ACROSS, _DOWN = WIDTH + 44, HEIGHT + 12


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    part: str
    """`intent`, `requires`, `primary` or `fallback`."""
    x: int
    y: int


@dataclass(frozen=True, slots=True)
class Graph:
    title: str
    nodes: list[Node]
    edges: list[tuple[str, Node]]
    """An SVG path, and the node that it leads to."""
    width: int
    height: int


def of_route(route: Route, shown: frozenset[str]) -> Graph:
    primary = [name for name in route.primary_paths if name in shown]
    fallbacks = [("fallback", [name]) for name in route.fallback_paths if name in shown]
    return _laid_out(route.intent, [("intent", [route.intent]), ("primary", primary), *fallbacks])


def of_capability(capability: Capability, shown: frozenset[str]) -> Graph:
    requires = [name for name in capability.requires if name in shown]
    fallbacks = [("fallback", [name]) for name in capability.fallback if name in shown]
    return _laid_out(capability.name, [("requires", requires), ("primary", [capability.name]), *fallbacks])


def _laid_out(title: str, steps: Sequence[tuple[str, list[str]]]) -> Graph:
    steps = [step for step in steps if step[1]]
    rows = max(len(names) for _, names in steps)
    columns = [
        [
            Node(name, part, across * _ACROSS, (rows - len(names) + 2 * down) * _DOWN // 2)
            for down, name in enumerate(names)
        ]
        for across, (part, names) in enumerate(steps)
    ]
    nodes = [node for column in columns for node in column]
    return Graph(title, nodes, list(_edges(columns)), nodes[-1].x + WIDTH, (rows - 1) * _DOWN + HEIGHT)


def _edges(columns: list[list[Node]]) -> Iterator[tuple[str, Node]]:
    for sources, targets in pairwise(columns):
        for source, target in product(sources, targets):
            start, start_y, end_y = source.x + WIDTH, source.y + HEIGHT // 2, target.y + HEIGHT // 2
            middle = (start + target.x) // 2 - 3
            yield f"M{start} {start_y}C{middle} {start_y} {middle} {end_y} {target.x - 7} {end_y}", target
