"""Charts on a canvas of 100 by 100, which the page stretches. Their labels are text outside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import floor, log10

from agent_reach.model.trace import Trace


@dataclass(frozen=True, slots=True)
class Mark:
    x: float
    y: float | None
    """None where nothing was measured."""
    at: float
    value: float | None


@dataclass(frozen=True, slots=True)
class Chart:
    low: float
    high: float
    target_y: float
    marks: list[Mark]

    @property
    def step(self) -> float:
        return 100 / len(self.marks)

    @property
    def runs(self) -> list[list[Mark]]:
        """A line is broken where nothing was measured, so that it claims nothing about that time."""
        runs = groupby(self.marks, lambda mark: mark.y is not None)
        return [list(run) for measured, run in runs if measured]


def chart(
    points: Sequence[tuple[float, float | None]], target: float, *, ceiling: float | None = None
) -> Chart:
    """The scale holds the target too. It rises from zero, or hangs from a `ceiling` such as 100%."""
    values = [target, *(value for _, value in points if value is not None)]
    if ceiling is None:
        low, high = 0.0, _round_above(max(values))
    else:
        low, high = max(ceiling - _round_above(ceiling - min(values)), 0), ceiling

    def y(value: float) -> float:
        return round((high - value) / (high - low) * 100, 2)

    marks = [
        Mark(round((index + 0.5) * 100 / len(points), 2), None if value is None else y(value), at, value)
        for index, (at, value) in enumerate(points)
    ]
    return Chart(low, high, y(target), marks)


def _round_above(value: float) -> float:
    unit = 10.0 ** floor(log10(value)) if value > 0 else 0.1
    return next(unit * times for times in (1, 2, 3, 4, 6, 8, 10) if unit * times >= value)


@dataclass(frozen=True, slots=True)
class Span:
    trace: Trace
    depth: int
    x: float
    width: float


def timeline(traces: Sequence[Trace]) -> list[Span]:
    """Time in which nothing ran is left out, or an hour's wait for approval would flatten all the rest."""
    ordered = sorted(traces, key=lambda trace: trace.at)
    starts, depths = [], dict[str, int]()
    busy_ms, busy_until = 0.0, 0.0
    for trace in ordered:
        start = trace.at * 1000
        starts.append(busy_ms - max(busy_until - start, 0))
        busy_ms = max(busy_ms, starts[-1] + trace.duration_ms)
        busy_until = max(busy_until, start + trace.duration_ms)
        depths[trace.id] = depths.get(trace.detail.get("parent") or trace.request, -1) + 1
    scale = 99 / (busy_ms or 1)
    return [
        Span(trace, depths[trace.id], round(start * scale, 2), round(max(trace.duration_ms * scale, 1), 2))
        for trace, start in zip(ordered, starts, strict=True)
    ]
