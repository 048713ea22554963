"""The options by which `reach why` and `reach replay` pick traces."""

import re
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.model.trace import Trace
    from agent_reach.reach import Reach
    from agent_reach.records.search import Query

_WHEN = "such as 30m, 2h, 7d, today, yesterday, 2026-03-01 or 2026-03-01T14:30"
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_DAYS_AGO = {"today": 0, "今天": 0, "yesterday": 1, "昨天": 1}

User = Annotated[str | None, typer.Option(help="Only this user's.")]
Tenant = Annotated[str | None, typer.Option(help="Only this tenant's. By default, every tenant's.")]
Session = Annotated[str | None, typer.Option(help="Only this conversation's.")]
Capability = Annotated[str | None, typer.Option(help="Only this capability's.")]
Since = Annotated[str | None, typer.Option(help=f"From this time, {_WHEN}.")]
Until = Annotated[str | None, typer.Option(help="Up to this time. A day counts whole.")]


async def query(
    reach: "Reach", tenant: str | None, since: str | None, until: str | None, id: str | None, **fields: Any
) -> "Query":
    from dataclasses import replace

    from agent_reach.records.search import ALL_TENANTS, Query, Search

    given = Query(
        tenant=ALL_TENANTS if tenant is None else common.typed(tenant),
        since=None if since is None else _time(reach, common.typed(since), "--since"),
        until=None if until is None else _time(reach, common.typed(until), "--until"),
        **{name: common.typed(text) for name, text in fields.items() if text is not None},  # type: ignore[arg-type]
    )
    # An id is looked up directly, where any other value has to be searched for.
    if named := id or given.value:
        rest = given if id else replace(given, value=None)
        for by_id in (replace(rest, id=named), replace(rest, request=named)):
            if (await reach.runtime.part(Search).find(by_id, limit=1)).traces:
                return by_id
    return replace(given, id=id)


async def matching(reach: "Reach", query: "Query", *, limit: int) -> "list[Trace]":
    from agent_reach.model.errors import ReachError
    from agent_reach.records.search import Search

    found = (await reach.runtime.part(Search).find(query, limit=limit)).traces
    if not found:
        raise ReachError("No recorded request matches. `reach why --list` shows the latest.")
    return found


def moment(reach: "Reach", at: float) -> str:
    from agent_reach.arguments.stage import zone

    return datetime.fromtimestamp(at, zone(reach.config.timezone)).isoformat(timespec="seconds")


def _time(reach: "Reach", text: str, option: str) -> float:
    """In the configured time zone, unless it names its own."""
    from agent_reach.arguments.stage import zone

    now = datetime.fromtimestamp(reach.runtime.clock.now(), zone(reach.config.timezone))
    text = text.strip()
    if ago := re.fullmatch(r"(\d{1,9}) ?([smhd])", text.lower()):
        return now.timestamp() - int(ago[1]) * _UNITS_S[ago[2]]
    try:
        days_ago = _DAYS_AGO.get(text.lower())
        if days_ago is None:
            when = datetime.fromisoformat(text.upper())
        else:
            when = datetime.combine(now - timedelta(days_ago), time())
        if option == "--until" and (days_ago is not None or len(text) <= len("2026-03-01")):
            when += timedelta(days=1)
        return when.replace(tzinfo=when.tzinfo or now.tzinfo).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"give a time {_WHEN}", param_hint=option) from None
