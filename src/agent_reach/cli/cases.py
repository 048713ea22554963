"""What `reach eval` and `reach tune` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.evaluation.scoring import Scored
    from agent_reach.session import Session

FileArgument = Annotated[
    Path | None,
    typer.Argument(help="JSONL or CSV, with `query` and `gold`. By default, the cases added in the console."),
]
TracesOption = Annotated[
    int, typer.Option("--from-traces", min=0, help="Add cases from this many recent calls.")
]


async def scored(session: "Session", file: Path | None, from_traces: int) -> "list[Scored]":
    from rich.progress import track

    from agent_reach.evaluation.cases import RegressionCases, read_cases
    from agent_reach.evaluation.scoring import score
    from agent_reach.model.errors import ReachError

    runtime, tenant, console = session.runtime(), session.caller.tenant, common.console(stderr=True)
    kept = runtime.part(RegressionCases)
    cases = read_cases(file) if file else await kept.all(tenant)
    cases += await kept.from_traces(tenant, from_traces) if from_traces else []
    if not cases:
        raise ReachError("There are no cases. Name a JSONL or CSV file, or use --from-traces 1000.")
    quiet = not console.is_terminal
    return await score(
        runtime,
        session.scope,
        cases,
        lambda each: track(each, "Routing", console=console, transient=True, disable=quiet),
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
