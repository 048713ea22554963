"""The programs that `npm ci` installs in tests/node."""

from pathlib import Path

from tests.support.needs import need

_BIN = Path(__file__).resolve().parents[1] / "node" / "node_modules" / ".bin"


def node_command(program, *arguments):
    """The command line of an installed program, on the Node version installed with it."""
    node, script = _BIN / "node", _BIN / program
    need(node.exists() and script.exists(), f"no {program}; run `npm ci` in tests/node")
    return [str(node), str(script.resolve()), *map(str, arguments)]
