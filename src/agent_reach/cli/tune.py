"""`reach tune`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_reach.cli import cases, common
from agent_reach.cli.cases import percent

if TYPE_CHECKING:
    from agent_reach.reach import Reach

_WIDTH = 22
_ENOUGH_CASES = 100


def tune(
    file: cases.FileArgument = None,
    from_traces: cases.TracesOption = 0,
    wrong_costs: Annotated[
        float, typer.Option(min=1, help="How many handoffs one wrong answer is as bad as.")
    ] = 4,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    scene: common.SceneOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Plot wrong answers against handoffs at each threshold, and recommend one.

    Example: reach tune cases.csv --wrong-costs 10
    """
    from agent_reach.evaluation.scoring import tuning

    async def work(reach: "Reach") -> dict[str, Any]:
        scored = await cases.scored(
            common.local_session(reach, user, tenant, role, scene=scene), file, from_traces
        )
        settings = reach.config.routing
        return tuning(scored, settings.tie, wrong_costs) | {
            "current": settings.threshold,
            "cases": len(scored),
        }

    found = common.look(config, work)
    if as_json:
        common.print_json(found)
        return
    typer.echo(f"{'Wrong answers':>{_WIDTH + 7}}  Threshold  Handoffs")
    for point in found["curve"]:
        wrong, handed_off = ("#" * round(point[key] * _WIDTH) for key in ("wrong", "handed_off"))
        typer.secho(f"{percent(point['wrong']):>6} {wrong:>{_WIDTH}}", fg="red", nl=False)
        chosen = point["threshold"] == found["recommended"]
        typer.secho(
            (f"[{point['threshold']:.2f}]" if chosen else f"{point['threshold']:.2f}").center(13),
            bold=chosen,
            nl=False,
        )
        typer.secho(f"{handed_off:<{_WIDTH}} {percent(point['handed_off']):>6}", fg="cyan")
    typer.echo(
        f"\nRecommended: `routing: {{threshold: {found['recommended']:g}}}`. It is {found['current']:g} now."
    )
    if found["cases"] < _ENOUGH_CASES:
        typer.echo(
            f"That rests on {found['cases']} cases. Use {_ENOUGH_CASES} or more, some of them out of scope."
        )
