"""`reach chat`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.agent.outcome import RunOutcome
    from agent_reach.sync import SyncSession

_EXIT_CODES = {"unfinished": 1, "waiting": 3}


def chat(
    message: Annotated[str | None, typer.Argument(help="Say only this, and exit.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on what --session was waiting for, and exit.")
    ] = False,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    scene: common.SceneOption = None,
    session_id: common.SessionOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Talk to the configured model, which can use your capabilities.

    Each line is a turn, and an empty line carries on a task that waits for approval. Ctrl-D ends the chat.

    With a message or --resume, exits 1 when the task is unfinished and 3 when it is waiting.
    """
    from agent_reach.agent.provider import Provider
    from agent_reach.sync import SyncReach, SyncSession

    if resume and (message or not session_id):
        raise typer.BadParameter("--resume needs --session, and no message")
    # The core has a thread of its own, so jobs and notices go on while this one waits for input.
    with SyncReach(common.load(config)) as reach:
        reach.wait(reach.runtime.part(Provider).open())
        session = SyncSession(
            common.local_session(reach.reach, user, tenant, role, scene=scene, id=session_id), reach
        )
        if message is not None or resume:
            outcome = session.run(message and common.typed(message))
            _show(session, outcome, as_json)
            raise typer.Exit(_EXIT_CODES.get(outcome.status, 0))
        typer.echo(common.printable(f"Session {session.id}. Ctrl-D ends the chat."), err=True)
        waiting = session_id is not None
        while (line := _read("> ")) is not None:
            if line or waiting:
                outcome = session.run(line)
                while _confirm(session, outcome):
                    outcome = session.resume()
                _show(session, outcome, as_json)
                waiting = bool(outcome.pending)


def _read(prompt: str) -> str | None:
    typer.echo(prompt, nl=False, err=True)
    line = sys.stdin.readline()
    return common.typed(line).strip() if line else None


def _confirm(session: "SyncSession", outcome: "RunOutcome") -> bool:
    """Ask about the calls that the user may approve themselves. True if any was decided."""
    from agent_reach.model.json import dumps

    own = [each for each in session.approvals() if each.id in outcome.pending] if outcome.pending else []
    for approval in own:
        answer = _read(common.printable(f"Run {approval.capability} {dumps(approval.arguments)}? [y/N] "))
        if answer is None:
            return False
        if answer.casefold() in ("y", "yes", "是", "确认"):
            session.approve(approval.id)
        else:
            session.reject(approval.id)
    return bool(own)


def _show(session: "SyncSession", outcome: "RunOutcome", as_json: bool) -> None:
    from agent_reach.model.json import plain

    if as_json:
        common.print_json(plain(outcome) | {"session": session.id})
        return
    for result in outcome.results:
        typer.echo(
            common.printable(f"[{result.error or result.status}] {result.served_by or result.id}"), err=True
        )
    typer.echo(common.printable(outcome.text))
    if outcome.pending:
        advice = f"`reach approvals` decides it. Then: reach chat --session {session.id} --resume"
        typer.echo(common.printable(advice), err=True)
