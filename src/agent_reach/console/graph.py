"""A route or a chain of fallbacks, laid out from left to right, or downward for a phone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

from agent_reach.model.capability import Capability
from agent_reach.model.route import Route

_WIDTH, _HEIGHT = 188, 46
_BETWEEN_STEPS, _BETWEEN_PEERS, _ARROW = 40, 12, 7


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    part: str
    """`intent`, `requires`, `primary` or `fallback`."""
    x: int
    y: int


@dataclass(frozen=True, slots=True)
class Edge:
    """As SVG paths."""

    line: str
    arrow: str
    target: Node


@dataclass(frozen=True, slots=True)
class Drawing:
    nodes: list[Node]
    edges: list[Edge]
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Graph:
    title: str
    steps: list[tuple[str, list[str]]]
    """Each is a part, and the peers that play it."""

    def drawing(self, *, upright: bool) -> Drawing:
        most = max(len(names) for _, names in self.steps)
        length, breadth = (_HEIGHT, _WIDTH) if upright else (_WIDTH, _HEIGHT)

        def node(name: str, part: str, step: int, peer: float) -> Node:
            along, across = step * (length + _BETWEEN_STEPS), int(peer * (breadth + _BETWEEN_PEERS))
            return Node(name, part, across, along) if upright else Node(name, part, along, across)

        steps = [
            [node(name, part, step, peer + (most - len(names)) / 2) for peer, name in enumerate(names)]
            for step, (part, names) in enumerate(self.steps)
        ]
        nodes = [each for step in steps for each in step]
        edges = [(_down if upright else _across)(*pair) for pair in _pairs(steps)]
        return Drawing(nodes, edges, max(n.x for n in nodes) + _WIDTH, max(n.y for n in nodes) + _HEIGHT)


def of_route(route: Route, shown: frozenset[str]) -> Graph:
    paths = _steps(shown, ("primary", route.primary_paths), fallbacks=route.fallback_paths)
    return Graph(route.intent, [("intent", [route.intent]), *paths])


def of_capability(capability: Capability, shown: frozenset[str]) -> Graph:
    first = (("requires", capability.requires), ("primary", (capability.name,)))
    return Graph(capability.name, _steps(shown, *first, fallbacks=capability.fallback))


def _steps(
    shown: frozenset[str], *first: tuple[str, tuple[str, ...]], fallbacks: tuple[str, ...]
) -> list[tuple[str, list[str]]]:
    steps = (*first, *(("fallback", (name,)) for name in fallbacks))
    return [(part, kept) for part, names in steps if (kept := [name for name in names if name in shown])]


def _pairs(steps: list[list[Node]]) -> Iterator[tuple[Node, Node]]:
    for sources, targets in pairwise(steps):
        yield from product(sources, targets)


def _across(source: Node, target: Node) -> Edge:
    x, y, end_x, end_y = (
        source.x + _WIDTH,
        source.y + _HEIGHT // 2,
        target.x - _ARROW,
        target.y + _HEIGHT // 2,
    )
    bend = (x + end_x) // 2
    return Edge(
        f"M{x} {y}C{bend} {y} {bend} {end_y} {end_x} {end_y}", f"M{end_x} {end_y - 4}v8l6 -4z", target
    )


def _down(source: Node, target: Node) -> Edge:
    x, y, end_x, end_y = source.x + _WIDTH // 2, source.y + _HEIGHT, target.x + _WIDTH // 2, target.y - _ARROW
    bend = (y + end_y) // 2
    return Edge(
        f"M{x} {y}C{x} {bend} {end_x} {bend} {end_x} {end_y}", f"M{end_x - 4} {end_y}h8l-4 6z", target
    )
