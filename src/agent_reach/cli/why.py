"""`reach why`. Whoever can run it holds the state itself, so it asks for no role."""

from collections.abc import AsyncIterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from agent_reach.cli import common, filters
from agent_reach.model.causes import Cause

if TYPE_CHECKING:
    from agent_reach.model.phrases import Language
    from agent_reach.reach import Reach
    from agent_reach.records.causes import Explanation
    from agent_reach.records.search import Query


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


class Tongue(StrEnum):
    EN = "en"
    ZH = "zh"


def why(
    value: Annotated[
        str | None, typer.Argument(help="The id of a trace, or any value such as an order number.")
    ] = None,
    user: filters.User = None,
    tenant: filters.Tenant = None,
    trace: Annotated[str | None, typer.Option(help="The id of a trace or a request.")] = None,
    session: filters.Session = None,
    capability: filters.Capability = None,
    status: Annotated[str | None, typer.Option(help="Only this status or error code.")] = None,
    cause: Annotated[Cause | None, typer.Option(help="Only this cause.", metavar="CAUSE")] = None,
    since: filters.Since = None,
    until: filters.Until = None,
    list_: Annotated[bool, typer.Option("--list", help="One line for each trace that matches.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many to list.")] = 20,
    export: Annotated[Format | None, typer.Option(help="Write all the traces that match.")] = None,
    language: Annotated[Tongue | None, typer.Option(help="By default, the configured one.")] = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Explain the latest request that went wrong, among those that match. The cause comes first.

    Example: reach why --user u1 --since yesterday
    """

    async def work(reach: "Reach") -> None:
        from agent_reach.records.orphans import Orphans

        await reach.runtime.part(Orphans).tick(grace_s=0)
        texts = {"user": user, "session": session, "capability": capability, "status": status, "value": value}
        query = await filters.query(reach, tenant, since, until, trace, cause=cause, **texts)
        spoken: Language = "zh" if (language or reach.config.language) == "zh" else "en"
        if export:
            await _export(reach, query, export)
        elif list_:
            await _list(reach, query, limit, spoken, as_json)
        else:
            await _explain(reach, query, spoken, as_json)

    common.look(config, work)


async def _explain(reach: "Reach", query: "Query", language: "Language", as_json: bool) -> None:
    from agent_reach.records.causes import Causes

    causes = reach.runtime.part(Causes)
    explanation = await causes.latest_wrong(query, language=language)
    if explanation is None:
        latest = await filters.matching(reach, query, limit=1)
        explanation = await causes.of(latest[0], language=language)
    if as_json:
        common.print_json(explanation)
    else:
        typer.echo(common.printable("\n".join(_lines(reach, explanation, language))))


def _lines(reach: "Reach", explanation: "Explanation", language: "Language") -> list[str]:
    from agent_reach.records.steps import heading

    lines = [explanation.headline, *filter(None, [explanation.advice]), ""]
    lines += heading(explanation.trace, filters.moment(reach, explanation.trace.at), language)
    for number, step in enumerate(explanation.steps, 1):
        indent, after_s = "    " * step.inner, step.at - explanation.steps[0].at
        lines += ["", f"{indent}{number}. {step.text}  [+{after_s:.3f} s, {step.duration_ms:.1f} ms]"]
        lines += [f"{indent}   {fact}" for fact in step.facts]
    return lines


async def _list(reach: "Reach", query: "Query", limit: int, language: "Language", as_json: bool) -> None:
    from agent_reach.records.steps import step_of
    from agent_reach.records.verdicts import verdict

    found = await filters.matching(reach, query, limit=limit)
    if as_json:
        common.print_json(found)
        return
    for trace in found:
        what = verdict(trace, language) if trace.cause else step_of(trace, language).text
        when = filters.moment(reach, trace.at)
        typer.echo(common.printable(f"{when}  {trace.id}  {trace.tenant}/{trace.user}  {what}"))


async def _export(reach: "Reach", query: "Query", form: Format) -> None:
    from agent_reach.records.export import as_csv, as_jsonl
    from agent_reach.records.search import Search

    found = reach.runtime.part(Search).each(query)
    lines: AsyncIterator[bytes] = as_csv(found) if form is Format.CSV else as_jsonl(found)
    async for line in lines:
        typer.echo(line, nl=False)
