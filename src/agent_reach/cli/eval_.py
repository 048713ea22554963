"""`reach eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_reach.cli import cases, common
from agent_reach.cli.cases import percent

if TYPE_CHECKING:
    from agent_reach.reach import Reach

_FEW = 10


def eval_(
    file: cases.FileArgument = None,
    from_traces: cases.TracesOption = 0,
    baseline: Annotated[
        Path | None, typer.Option(help="Exit 1 if a case that was right in it is wrong now.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Write this run as a baseline.")] = None,
    min_accuracy: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Exit 1 below this. By default 0.9, or none with --baseline or --save."
        ),
    ] = None,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    scene: common.SceneOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Measure the choice of capability on a regression set. Nothing is run.

    Example: reach eval cases.csv --baseline baseline.json
    """
    from agent_reach.evaluation.scoring import report
    from agent_reach.model.errors import ReachError
    from agent_reach.model.json import dumps
    from agent_reach.registry.documents import read_document

    before = baseline and read_document(baseline).data
    if baseline and not (isinstance(before, dict) and isinstance(before.get("results"), dict)):
        raise ReachError(f"{baseline} is not a baseline. Write one with --save.")

    async def work(reach: "Reach") -> dict[str, Any]:
        scored = await cases.scored(
            common.local_session(reach, user, tenant, role, scene=scene), file, from_traces
        )
        return report(scored, reach.config.routing.threshold, reach.config.routing.tie, before or None)

    found = common.look(config, work)
    common.print_json(found) if as_json else _print(found)
    if save:
        try:
            save.write_text(dumps(found), encoding="utf-8")
        except OSError as error:
            raise ReachError(f"The baseline cannot be written to {save}: {error.strerror}.") from None
    least = (0 if baseline or save else 0.9) if min_accuracy is None else min_accuracy
    if found["accuracy"] < least:
        typer.echo(f"Accuracy is below {percent(least)}; --min-accuracy sets that.", err=True)
    raise typer.Exit(bool(found["broken"]) or found["accuracy"] < least)


def _print(found: dict[str, Any]) -> None:
    typer.secho(f"{found['cases']} cases, accuracy {percent(found['accuracy'])}", bold=True)
    typer.echo(f"In scope: top-1 {percent(found['top_1'])}, recall@5 {percent(found['recall_at_5'])}")
    typer.echo(
        f"At threshold {found['threshold']:g}: {percent(found['served'])} served, "
        f"{percent(found['wrong'])} wrong, {percent(found['handed_off'])} asked about or handed off"
    )
    if found["confused"]:
        typer.echo()
        common.print_table(
            ["Expected", "Got", "Times"], [list(each.values()) for each in found["confused"][:_FEW]]
        )
    for key, title in (("fixed", "Now right"), ("broken", "Now wrong")):
        if found[key]:
            typer.echo()
            common.print_table(
                [title, "Before", "After"],
                [[each["query"], each["before"], each["after"]] for each in found[key]],
            )
