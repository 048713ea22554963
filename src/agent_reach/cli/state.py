"""`reach state`. It opens the database alone, and starts no source."""

from typing import Annotated

import typer

from agent_reach.cli import common

app = typer.Typer(
    help="Copy or upgrade the state.\n\nExample: reach state copy postgresql://reach@db/reach",
    no_args_is_help=True,
)


@app.command()
def copy(
    target: Annotated[str, typer.Argument(envvar="REACH_TARGET", help="An empty PostgreSQL database.")],
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Copy the SQLite state into PostgreSQL. First stop whatever uses it."""
    import asyncio

    from agent_reach.stores.copying import copy_state
    from agent_reach.stores.database import Database

    reach = common.load(config)
    database = Database(target, reach.config.root)
    rows = asyncio.run(copy_state(reach.runtime.database, database))
    if as_json:
        common.print_json(rows)
    else:
        common.print_table(["table", "rows"], [[name, count] for name, count in rows.items()])
        typer.echo(f"Copied to {database}. Now set `state` to that address.")


@app.command()
def upgrade(config: common.ConfigOption = common.DEFAULT_CONFIG, as_json: common.JsonOption = False) -> None:
    """Create the state, or bring it to this program's schema. Every start does the same."""
    import asyncio

    from agent_reach.stores.schema import known_versions

    database = common.load(config).runtime.database

    async def opened() -> None:
        await database.open()
        await database.aclose()

    asyncio.run(opened())
    before, after = database.found_version, known_versions()[-1]
    if as_json:
        common.print_json({"state": str(database), "before": before, "after": after})
    elif before == after:
        typer.echo(f"{database} already has schema {after}.")
    else:
        typer.echo(f"{database} now has schema {after}. It had {before or 'none'}.")
