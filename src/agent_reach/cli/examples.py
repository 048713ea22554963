"""`reach examples`."""

from typing import TYPE_CHECKING, Annotated

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.reach import Reach
    from agent_reach.selection.learned import Example

app = typer.Typer(
    help="Draft, review and erase a tenant's examples.\n\nExample: reach examples draft 'order.*'",
    no_args_is_help=True,
)

Ids = Annotated[list[str] | None, typer.Argument(help="Examples' ids.")]


@app.command()
def draft(
    pattern: Annotated[str, typer.Argument(help="The capabilities to draft for.")] = "*",
    count: Annotated[int, typer.Option(min=1, max=50, help="How many for each.")] = 10,
    tenant: common.TenantOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Have the configured model write examples. They count once you accept them."""

    async def work(reach: "Reach") -> "list[Example]":
        from rich.progress import track

        from agent_reach.evaluation import drafts
        from agent_reach.model.errors import ReachError
        from agent_reach.model.patterns import matcher

        if not (names := list(filter(matcher([pattern]), reach.capabilities))):
            raise ReachError(f"`{pattern}` matches no capability. `reach check` lists them.")
        console, drafted = common.console(stderr=True), []
        for name in track(
            names, "Drafting", console=console, transient=True, disable=not console.is_terminal
        ):
            drafted += await drafts.draft(
                reach.runtime, _tenant(reach, tenant), reach.capabilities[name], count
            )
        return drafted

    _print(common.look(config, work), as_json)


@app.command("list")
def list_(
    capability: Annotated[str | None, typer.Argument(help="Only this capability's.")] = None,
    tenant: common.TenantOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """List those that were learned, drafted or accepted."""
    _print(
        common.look(config, lambda reach: reach.runtime.examples.all(_tenant(reach, tenant), capability)),
        as_json,
    )


@app.command()
def accept(
    ids: Ids = None,
    drafts: Annotated[bool, typer.Option("--drafts", help="Accept every draft.")] = False,
    tenant: common.TenantOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
) -> None:
    """Mark examples as reviewed, so that they count for everyone in the tenant."""

    async def work(reach: "Reach") -> int:
        examples, owner = reach.runtime.examples, _tenant(reach, tenant)
        drafted = [
            each.id
            for each in await examples.all(owner)
            if drafts and each.user is None and not each.reviewed
        ]
        return await examples.accept(owner, {*(ids or ()), *drafted})

    _counted("Accepted", common.look(config, work))


@app.command()
def erase(
    ids: Ids = None,
    user: Annotated[str | None, typer.Option(help="Erase all that was learned from this user.")] = None,
    tenant: common.TenantOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
) -> None:
    """Erase examples."""
    chosen = set(ids or ())
    _counted(
        "Erased",
        common.look(
            config, lambda reach: reach.runtime.examples.erase(_tenant(reach, tenant), ids=chosen, user=user)
        ),
    )


def _tenant(reach: "Reach", tenant: str | None) -> str:
    return tenant or reach.config.local.tenant


def _print(examples: "list[Example]", as_json: bool) -> None:
    if as_json:
        return common.print_json(examples)
    rows: list[list[object]] = [
        [each.id, each.capability, "reviewed" if each.reviewed else each.user or "draft", each.text]
        for each in examples
    ]
    return common.print_table(["Id", "Capability", "From", "Text"], rows)


def _counted(verb: str, count: int) -> None:
    typer.echo(f"{verb}: {count}." if count else "No example matches. `reach examples list` shows their ids.")
    raise typer.Exit(not count)
