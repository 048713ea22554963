"""`reach publish`. It writes to the state, so every process on that state follows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.reach import Reach
    from agent_reach.registry.documents import Document
    from agent_reach.stores.published import Change, Revision


def publish(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Manifests and routes, or folders of them.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what the files would change.")
    ] = False,
    disable: Annotated[str | None, typer.Option(metavar="NAME", help="Turn a capability off.")] = None,
    enable: Annotated[str | None, typer.Option(metavar="NAME", help="Turn it on again.")] = None,
    withdraw: Annotated[str | None, typer.Option(metavar="NAME", help="Remove what was published.")] = None,
    roll_back: Annotated[int | None, typer.Option(metavar="N", help="Go back to this revision.")] = None,
    history: Annotated[bool, typer.Option("--history", help="List the latest revisions.")] = False,
    show: Annotated[int | None, typer.Option(metavar="N", help="Show what a revision changed.")] = None,
    note: Annotated[str, typer.Option("--note", "-m", help="Why, for the history.")] = "",
    user: common.UserOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Change capabilities and routes with no restart.

    Example: reach publish refund.yaml -m "Raise the timeout"
    """
    from agent_reach.model.errors import ReachError

    asked = (files or None, disable, enable, withdraw, roll_back, history or None, show)
    if sum(each is not None for each in asked) != 1 or (dry_run and not files):
        raise typer.BadParameter(
            "Give files, or one of --disable, --enable, --withdraw, --roll-back, --history and --show. "
            "--dry-run is for files."
        )
    documents = _read(files or [])

    async def revise(reach: "Reach") -> "Revision":
        publisher, author = reach.runtime.publisher, common.typed(user or reach.config.local.user)
        why = common.typed(note)
        for name, change in (
            (disable, publisher.disable),
            (enable, publisher.enable),
            (withdraw, publisher.withdraw),
        ):
            if name is not None:
                return await change(common.typed(name), author=author, note=why)
        if roll_back is not None:
            return await publisher.roll_back(roll_back, author=author, note=why)
        if show is None:
            return await publisher.publish(documents, author=author, note=why)
        if shown := await publisher.revision(show):
            return shown
        raise ReachError(f"There is no revision {show}. `reach publish --history` lists them.")

    if history:
        _print_history(common.look(config, lambda reach: reach.runtime.publisher.revisions()), as_json)
    elif dry_run:
        _print_changes(common.look(config, lambda reach: reach.runtime.publisher.check(documents)), as_json)
    else:
        _print_revision(common.look(config, revise), as_json)


def _read(paths: list[Path]) -> "list[Document]":
    from agent_reach.registry.documents import read_document
    from agent_reach.registry.manifests import files_under

    return [read_document(file) for path in paths for file in files_under(path)]


def _print_changes(changes: "list[Change]", as_json: bool) -> None:
    if as_json:
        common.print_json(changes)
    else:
        typer.echo(
            common.printable("".join(change.diff() for change in changes).rstrip() or "Nothing changes.")
        )


def _print_revision(revision: "Revision", as_json: bool) -> None:
    if as_json:
        common.print_json(revision)
        return
    if revision.changes:
        typer.echo(common.printable(f"Revision {revision.number}: {revision.action}, by {revision.author}."))
    _print_changes(list(revision.changes), as_json)


def _print_history(revisions: "list[Revision]", as_json: bool) -> None:
    if as_json:
        common.print_json(revisions)
    elif not revisions:
        typer.echo("Nothing has been published.")
    else:
        rows: list[list[object]] = [
            [each.number, common.moment(each.at), each.author, each.action, _names(each), each.note]
            for each in revisions
        ]
        common.print_table(["revision", "at", "author", "action", "of", "note"], rows)


def _names(revision: "Revision") -> str:
    first, *others = revision.changes
    return f"{first.name} and {len(others)} more" if others else first.name
