"""The `reach` command. Each module here is one command, and imports what it needs only when it runs."""

import io
import logging
import sys
from importlib import import_module

import typer

_COMMANDS = (
    "demo",
    "init",
    "import_",
    "check",
    "find",
    "call",
    "route",
    "chat",
    "result",
    "approvals",
    "writes",
    "sources",
    "serve",
    "keys",
    "publish",
    "state",
    "why",
    "replay",
    "eval_",
    "tune",
    "examples",
)


def build() -> typer.Typer:
    """A module holds either a function of its own name or, for a group of commands, `app`."""
    app = typer.Typer(
        help="Agent-Reach stands between a language model and your systems. Start with `reach demo`.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in _COMMANDS:
        module = import_module(f"{__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name.rstrip("_"))(getattr(module, name))
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    try:
        build()(prog_name="reach")
    except Exception as error:
        from agent_reach.model.errors import ReachError

        if not isinstance(error, ReachError):
            raise
        typer.echo(str(error), err=True)
        sys.exit(1)
