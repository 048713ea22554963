"""`reach demo`."""

from enum import StrEnum
from typing import Annotated

import typer

from agent_reach.cli.common import JsonOption


class Spoken(StrEnum):
    ZH = "zh"
    EN = "en"


def demo(
    language: Annotated[
        Spoken | None, typer.Option(case_sensitive=False, help="Play only this conversation.")
    ] = None,
    embedder: Annotated[
        str | None, typer.Option(help="As in reach.yaml. `lexical` skips the model and its download.")
    ] = None,
    with_console: Annotated[
        bool, typer.Option("--console", help="Play a day of requests, and serve the console over them.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --console. By default, a free one.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Watch a help desk at work, in Chinese and English. It needs no key and no configuration."""
    import asyncio

    if with_console:
        _serve_console(language, embedder, port)
        return

    from agent_reach.cli.common import console, print_json
    from agent_reach.demo.show import Show

    show = Show(embedder, None if as_json else console())
    played = [
        asyncio.run(show.run("zh" if each is Spoken.ZH else "en"))
        for each in Spoken
        if language in (None, each)
    ]
    if as_json:
        print_json(played)


def _serve_console(language: Spoken | None, embedder: str | None, port: int) -> None:
    import asyncio

    try:
        from agent_reach.demo.console import serve_console
    except ModuleNotFoundError as error:
        from agent_reach.model.errors import ReachError

        advice = 'Run: pip install "agent-reach-gateway[gateway]"'
        raise ReachError(f"The console needs {error.name}. {advice}") from None
    asyncio.run(serve_console("zh" if language is Spoken.ZH else "en", embedder, port, typer.echo))
