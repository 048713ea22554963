"""Starts the program of a stdio server."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from agent_reach.config.mcp import McpServer
from agent_reach.executors.workers.child import Child, scrubbed_environment
from agent_reach.model.errors import Fault, FaultKind


def launch(server: McpServer, root: Path) -> Child:
    argv, folder, env = command_line(server, root)
    try:
        return Child(argv, env=env, cwd=folder)
    except (OSError, ValueError) as error:
        raise _cannot(f"the command `{argv[0]}` could not be started: {error}") from error


def command_line(server: McpServer, root: Path) -> tuple[list[str], Path, dict[str, str]]:
    """The arguments, folder and environment to start it with."""
    folder = (root / Path(server.cwd or ".").expanduser()).absolute()
    if not folder.is_dir():
        raise _cannot(f"its `cwd`, {folder}, is not a folder")
    env = scrubbed_environment() | server.env
    # A server installed beside Agent-Reach is found even when that environment is not activated.
    search = os.pathsep.join([*os.get_exec_path(env), sysconfig.get_path("scripts")])

    def find(program: str) -> str | None:
        # `which` also finds `npx.cmd` for `npx` on Windows, which starting a process does not.
        has_folder = Path(program).name != program
        return shutil.which(str(folder / Path(program).expanduser()) if has_folder else program, path=search)

    words = server.command
    if isinstance(words, str):
        words = (words,) if find(words) else _split(words)
    program = find(words[0])
    if program is None:
        raise _cannot(f"the command `{words[0]}` was not found; install it, or give its full path")
    return [program, *words[1:], *server.args], folder, env


def _split(line: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)) or (line,)
    except ValueError as error:
        raise _cannot("its `command` has an unclosed quotation mark; write it as a list") from error


def _cannot(reason: str) -> Fault:
    return Fault(FaultKind.MISCONFIGURED, reason, sent=False)
