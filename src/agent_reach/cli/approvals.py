"""`reach approvals`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.model.result import Result
    from agent_reach.reach import Reach
    from agent_reach.stores.approvals import Approval

app = typer.Typer(
    help="List and decide the calls that wait for a person.\n\n"
    "Example: reach approvals approve ID --user s1 --role supervisor",
    no_args_is_help=True,
)

Id = Annotated[str, typer.Argument(help="The approval's id.")]
_SHOWN = ("id", "state", "tenant", "user", "capability", "arguments", "cause", "reason", "approvers")


@app.command("list")
def list_(
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """List what this user may approve."""
    pending = common.look(config, lambda reach: common.local_session(reach, user, tenant, role).approvals())
    shown = [_fields(approval) for approval in pending]
    if as_json:
        common.print_json(shown)
    elif not shown:
        typer.echo("Nothing waits for this user. --user, --role and --tenant say who is approving.")
    else:
        common.print_records(shown, ("id", "user", "capability", "arguments", "expires_at"))


@app.command()
def show(
    id: Id,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Show one: its arguments, why it needs approval, and what was decided."""

    async def work(reach: "Reach") -> "Approval | None":
        return await reach.runtime.inbox.approval(common.local_session(reach, user, tenant, role).caller, id)

    if (approval := common.look(config, work)) is None:
        typer.echo("This user has no approval with that id. Check --user, --role and --tenant.", err=True)
        raise typer.Exit(1)
    fields = _fields(approval)
    if as_json:
        common.print_json(fields)
    else:
        common.print_records([fields], tuple(fields))


@app.command()
def approve(
    id: Id,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Approve one, and run it. A job is waited for, since it may be running in this process."""

    async def work(reach: "Reach") -> "Result":
        session, jobs = common.local_session(reach, user, tenant, role), reach.runtime.jobs
        result = await session.approve(id)
        while result.status == "running" and not result.duplicate and await jobs.find(result.id):
            await reach.runtime.clock.sleep(0.25)
            result = await session.result(id)
        return result

    result = common.run(config, work)
    common.print_result(result, as_json)


@app.command()
def reject(
    id: Id,
    reason: Annotated[str, typer.Option(help="The model and the user are told this.")] = "",
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Reject one. Exits 1 if it had already been approved."""
    note = common.typed(reason)
    result = common.run(
        config, lambda reach: common.local_session(reach, user, tenant, role).reject(id, note)
    )
    if result.approved_by:
        typer.echo(f"Too late: {common.printable(result.approved_by)} has approved it.", err=True)
        raise typer.Exit(1)
    common.print_result(result, as_json, expected="rejected")


def _fields(approval: "Approval") -> dict[str, Any]:
    times = {"at": approval.at, "expires_at": approval.expires_at, "decided_at": approval.decided_at}
    fields = {name: getattr(approval, name) for name in (*_SHOWN, "decided_by", "note")}
    return fields | {name: at and common.moment(at) for name, at in times.items()}
