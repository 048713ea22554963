"""Regression cases: from a file, from those kept in the state, or from traces."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from agent_reach.model.errors import ConfigError, Place, Problem
from agent_reach.model.json import Json, digest, loads
from agent_reach.model.result import ANSWERED
from agent_reach.registry.documents import parse_document, read_text
from agent_reach.selection.learned import REGRESSION_CASE
from agent_reach.stores.tables.traces import traces

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime

_QUERY = ("query", "utterance", "request", "question", "text", "问题", "请求", "话术", "用户问题")
_GOLD = ("gold", "expected", "capability", "tool", "intent", "label", "期望", "工具", "意图", "期望工具")
_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 20
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")
"""Round a set that was copied from a chat."""


@dataclass(frozen=True, slots=True)
class Case:
    query: str
    gold: tuple[str, ...]
    """Any of these capabilities or intents is right. With none, the request is out of scope."""
    place: Place | None = None


def read_cases(path: Path) -> list[Case]:
    """JSON Lines, a JSON list, or CSV with a header. Raises `ConfigError` with every bad line."""
    text, problems = read_text(path), list[Problem]()
    text = _FENCE.sub("", text)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    cases = []
    for line, row in (_json_rows if is_json else _csv_rows)(text, path, problems):
        place = Place(str(path), line)
        named = {str(key).strip().lower(): value for key, value in row.items()}
        query, gold = (next((named[key] for key in keys if key in named), ...) for keys in (_QUERY, _GOLD))
        if not isinstance(query, str) or not query.strip() or not isinstance(gold, str | list | None):
            remedy = "Give it a `query`, and a `gold` that is empty if no capability fits."
            problems.append(Problem("This is not a whole case.", remedy, place))
        else:
            cases.append(Case(query.strip(), _names(gold), place))
    if not cases and not problems:
        problems.append(Problem("There are no cases in this file.", "Add one to a line.", Place(str(path))))
    if problems:
        raise ConfigError(problems)
    return cases


def _names(gold: Json) -> tuple[str, ...]:
    names = gold if isinstance(gold, list) else re.split(r"[,;|，；、\n]", gold or "")
    return tuple(filter(None, (str(name).strip() for name in names)))


def _json_rows(text: str, path: Path, problems: list[Problem]) -> Iterator[tuple[int, Json]]:
    if text.lstrip().startswith("["):
        document = parse_document(text, str(path))
        for index, row in enumerate(document.data if isinstance(document.data, list) else ()):
            yield document.place(index).line or 1, row if isinstance(row, dict) else {}
        return
    for line, written in enumerate(io.StringIO(text, newline=None), 1):
        try:
            row = loads(written) if written.strip() else None
        except (ValueError, RecursionError):
            row = ""
        if isinstance(row, dict):
            yield line, row
        elif row is not None:
            problems.append(
                Problem(
                    "This is not a JSON object.", "Write one whole object to a line.", Place(str(path), line)
                )
            )


def _csv_rows(text: str, path: Path, problems: list[Problem]) -> Iterator[tuple[int, Json]]:
    """The header is the first row, under any separator, that names both columns."""
    try:
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            header = next(
                (row for _, row in zip(range(_MOST_TITLE_ROWS), reader, strict=False) if _is_header(row)),
                None,
            )
            if header is None:
                continue
            for row in reader:
                if any(cell.strip() for cell in row[len(header) :]):
                    remedy = f"Put quotes round a request that has `{separator}` in it."
                    problems.append(
                        Problem(
                            "This row has more cells than the header.",
                            remedy,
                            Place(str(path), reader.line_num),
                        )
                    )
                elif any(cell.strip() for cell in row) and not _is_header(row):
                    yield reader.line_num, dict.fromkeys(header, "") | dict(zip(header, row, strict=False))
            return
        fault = "No header row names the columns."
    except csv.Error as error:
        fault = f"This is not CSV: {error}."
    problems.append(Problem(fault, "Save it as CSV that starts with the row `query,gold`.", Place(str(path))))


def _is_header(row: list[str]) -> bool:
    cells = {cell.strip().lower() for cell in row}
    return not cells.isdisjoint(_QUERY) and not cells.isdisjoint(_GOLD)


class RegressionCases:
    """A tenant's own cases, which the console adds to."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime

    async def add(
        self, tenant: str, query: str, gold: str | list[str] | None, *, user: str | None = None
    ) -> None:
        """`user` is whose words they are."""
        case = {"query": query, "gold": _names([gold] if isinstance(gold, str) else gold), "user": user}
        await self._runtime.values.put(REGRESSION_CASE, digest(tenant) + digest(query), case)

    async def all(self, tenant: str) -> list[Case]:
        stored = await self._runtime.values.items(REGRESSION_CASE, digest(tenant))
        return [Case(each["query"], tuple(each["gold"])) for each in stored.values()]

    async def from_traces(self, tenant: str, limit: int) -> list[Case]:
        """Each recent utterance, with the capabilities that were then called successfully."""
        runtime, columns = self._runtime, traces.c
        await runtime.recorder.flush()
        answered = (columns.kind == "call", columns.status.in_(ANSWERED), columns.utterance.is_not(None))
        gold: dict[str, dict[str, None]] = {}
        for trace in await runtime.recorder.store.where(columns.tenant == tenant, *answered, limit=limit):
            if (
                trace.utterance
                and trace.capability
                and "purpose" not in trace.detail
                and trace.capability in runtime.catalogue().capabilities
            ):
                gold.setdefault(trace.utterance, {})[trace.capability] = None
        return [Case(query, tuple(names)) for query, names in gold.items()]
