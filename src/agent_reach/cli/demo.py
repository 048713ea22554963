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
    as_json: JsonOption = False,
) -> None:
    """Watch a help desk at work, in Chinese and English. It needs no key and no configuration."""
    import asyncio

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
