"""`reach result`."""

from typing import TYPE_CHECKING, Annotated

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.model.result import Result
    from agent_reach.reach import Reach


def result(
    id: Annotated[str, typer.Argument(help="The id that a call gave.")],
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop it, if it is a job.")] = False,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Show how an approval, a job or a write stands now.

    Example: reach result 6b3779e0c1…
    """

    async def work(reach: "Reach") -> "Result":
        session = common.local_session(reach, user, tenant, role)
        return await (session.cancel(id) if cancel else session.result(id))

    common.print_result(common.run(config, work), as_json)
