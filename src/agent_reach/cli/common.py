"""What the commands share: options, opening a `Reach`, and printing."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from agent_reach.model.result import Result
    from agent_reach.reach import Reach
    from agent_reach.session import Session

T = TypeVar("T")

DEFAULT_CONFIG = Path("reach.yaml")

ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", envvar="REACH_CONFIG", help="The configuration file.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
UserOption = Annotated[str | None, typer.Option(help="Act as this user. By default, `local`.")]
TenantOption = Annotated[str | None, typer.Option(help="Act in this tenant.")]
RoleOption = Annotated[str | None, typer.Option(help="Act with this role. By default, `local`.")]
SceneOption = Annotated[str | None, typer.Option(help="Only what is offered in this scene.")]
SessionOption = Annotated[
    str | None, typer.Option("--session", help="Carry on the conversation with this id.")
]


def load(config: Path) -> "Reach":
    from agent_reach.model.errors import ReachError
    from agent_reach.reach import Reach

    if not config.exists():
        raise ReachError(f"There is no {config}. Write one with `reach init`, or name another with --config.")
    return Reach.load(config)


def run(config: Path, work: Callable[["Reach"], Awaitable[T]]) -> T:
    """Open the configured `Reach`, do `work` with it and close it."""
    import asyncio

    async def opened() -> T:
        async with load(config) as reach:
            return await work(reach)

    return asyncio.run(opened())


def look(config: Path, work: Callable[["Reach"], Awaitable[T]]) -> T:
    """The same for a command that calls nothing. It takes up no other process's approved calls or jobs."""

    async def without_chores(reach: "Reach") -> T:
        await reach.runtime.background.aclose()
        return await work(reach)

    return run(config, without_chores)


def local_session(
    reach: "Reach", user: str | None, tenant: str | None, role: str | None, **options: Any
) -> "Session":
    local = reach.config.local
    return reach.session(user or local.user, tenant or local.tenant, role or local.role, **options)


def console(*, stderr: bool = False) -> "Console":
    """Markup is off, so that users' text stays text. Style with `rich.text.Text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: object) -> str:
    """Without the control characters by which a backend's text could steer a terminal."""
    return "".join(
        c if (c >= " " and not "\x7f" <= c <= "\x9f") or c in "\n\t" else "\ufffd" for c in str(text)
    )


def print_json(value: object) -> None:
    """Always UTF-8, as JSON is, whatever the terminal's encoding."""
    import msgspec

    from agent_reach.model.json import dumps, plain

    typer.echo(msgspec.json.format(dumps(plain(value)), indent=2).encode())


def print_table(columns: list[str], rows: list[list[object]]) -> None:
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(printable("" if cell is None else cell) for cell in row))
    console().print(table)


def print_records(records: list[dict[str, Any]], fields: tuple[str, ...]) -> None:
    """One field to a line, so that an id is never folded and can be copied."""
    from agent_reach.model.json import dumps

    for record in records:
        for name in fields:
            if (value := record[name]) is not None:
                typer.echo(printable(f"{name:<11}{value if isinstance(value, str) else dumps(value)}"))
        typer.echo()


def moment(at: float) -> str:
    from datetime import datetime

    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")


def print_result(result: "Result", as_json: bool, *, expected: str | None = None) -> None:
    """Exits 1 for an error other than `expected`, and 3 for an unknown outcome, which must not be retried."""
    if as_json:
        print_json(result)
    else:
        if result.status != "success":
            typer.echo(f"[{result.error or result.status}] {result.id}", err=True)
        typer.echo(printable(result.text))
    if expected is None or result.error != expected:
        raise typer.Exit({"failed": 1, "outcome_unknown": 3}.get(result.status, 0))


def typed(argument: str) -> str:
    """An argument as it was typed. Under the C locale, Python passes UTF-8 on as escaped bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")
