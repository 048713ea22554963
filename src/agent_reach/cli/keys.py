"""`reach keys`. Whoever can run it holds the state itself, so it asks for no credential."""

import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.reach import Reach
    from agent_reach.stores.keys import KeyStore

app = typer.Typer(
    help="Make, list and revoke API keys.\n\nExample: reach keys create --user u1 --role customer",
    no_args_is_help=True,
)

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"([1-9]\d{0,4})\s*([smhd])", text.strip().lower())):
        raise typer.BadParameter("Write a number and s, m, h or d, such as 90d.")
    return int(found[1]) * _UNITS_S[found[2]]


@app.command()
def create(
    user: Annotated[str | None, typer.Option(help="Whose key it is. By default, `local`.")] = None,
    role: Annotated[
        str | None, typer.Option(help="Its role. A key for another user than `local` has none by default.")
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Its tenant.")] = None,
    allow: Annotated[list[str] | None, typer.Option(help="Narrow it to this capability pattern.")] = None,
    claim: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, for `bind` and rules.")] = None,
    name: Annotated[str | None, typer.Option(help="A note on what it is for.")] = None,
    expires: Annotated[
        float | None, typer.Option(parser=_seconds, metavar="TIME", help="Such as 12h or 90d.")
    ] = None,
    admin: Annotated[bool, typer.Option("--admin", help="Give it the right to administer.")] = False,
    act_for_users: Annotated[
        bool, typer.Option("--act-for-users", help="Let it name any user of its tenant in Reach-User.")
    ] = False,
    acting_role: Annotated[
        list[str] | None, typer.Option(help="A further role that it may name in Reach-Role.")
    ] = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Print a new key. It is shown only this once."""
    from agent_reach.stores.keys import Rights

    reach = common.load(config)
    local = reach.config.local
    if user is None and role is None and not allow:
        role = local.role
    if role is None and not allow and not admin:
        raise typer.BadParameter("With no --role, --allow or --admin, the key could do nothing.")
    if acting_role and not act_for_users:
        raise typer.BadParameter("--acting-role goes with --act-for-users.")
    if not all("=" in each for each in claim or ()):
        raise typer.BadParameter("Write each --claim as NAME=VALUE.")
    user, tenant = common.typed(local.user if user is None else user), common.typed(tenant or local.tenant)
    caller = reach.session(user, tenant, role and common.typed(role), allow=allow or None).caller
    roles = tuple(map(common.typed, acting_role or ()))
    for each in filter(None, (caller.role, *roles)):
        _check_role(reach, caller.tenant, each)
    claims = dict(common.typed(each).split("=", 1) for each in claim or ())
    rights = Rights(caller.role, caller.allow, claims, admin, act_for_users, roles)
    note = name and common.typed(name)
    secret, key = _with_store(reach, lambda s: s.create(user, tenant, rights, name=note, ttl_s=expires))
    if as_json:
        common.print_json({"key": secret} | key.shown(reach.runtime.clock.now()))
    else:
        typer.echo(secret)


@app.command("list")
def list_(config: common.ConfigOption = common.DEFAULT_CONFIG, as_json: common.JsonOption = False) -> None:
    """List the keys, without their secrets."""
    reach = common.load(config)
    keys = [key.shown(reach.runtime.clock.now()) for key in _with_store(reach, lambda store: store.all())]
    if as_json:
        common.print_json(keys)
    elif keys:
        columns = ["id", "user", "tenant", "role", "state", "name"]
        rows = [[key[name] for name in columns] + _remarks(key) for key in keys]
        common.print_table([*columns, "rights", "expires"], rows)
    else:
        typer.echo("There are no keys. Make one with `reach keys create`.")


@app.command()
def revoke(
    id: Annotated[str, typer.Argument(help="The key's id, or the key itself.")],
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Stop a key. Running gateways refuse it within a second."""
    from agent_reach.model.errors import ReachError
    from agent_reach.stores.keys import PREFIX

    reach, key_id = common.load(config), common.typed(id).strip().removeprefix(PREFIX).partition("_")[0]
    key = _with_store(reach, lambda store: store.revoke(key_id))
    if key is None:
        raise ReachError("No key has that id. `reach keys list` shows them.")
    if as_json:
        common.print_json(key.shown(reach.runtime.clock.now()))
    else:
        typer.echo(f"Revoked {key.id}, the key of {key.user}.")


def _check_role(reach: "Reach", tenant: str, role: str) -> None:
    """A mistyped role would give a key that is refused everything, with nothing to say why."""
    from agent_reach.model.errors import ReachError
    from agent_reach.model.rules import SUPERVISOR

    capabilities = reach.capabilities.values()
    approvers = {name for each in capabilities if each.confirmation for name in each.confirmation.by}
    if role not in (SUPERVISOR, *approvers) and reach.runtime.roles.defined(tenant, role) is None:
        known = ", ".join(reach.config.roles) or "none"
        raise ReachError(f"There is no role {role!r} (defined: {known}). Use one, or add it under `roles`.")


def _remarks(key: dict[str, Any]) -> list[object]:
    rights = ", ".join(name for name in ("admin", "acts_for_users") if key[name])
    return [rights, key["expires_at"] and common.moment(key["expires_at"])]


def _with_store(reach: "Reach", work: Callable[["KeyStore"], Awaitable[common.T]]) -> common.T:
    """Only the state is opened: no upstream has to be running, or is started."""
    import asyncio

    from agent_reach.stores.keys import KeyStore

    async def opened() -> common.T:
        database = reach.runtime.database
        await database.open()
        try:
            return await work(KeyStore(database, reach.runtime.clock))
        finally:
            await database.aclose()

    return asyncio.run(opened())
