"""The `reach` command, as a user runs it."""

import os
import subprocess
import sys


def reach_command(*arguments, cwd, env=None, check=None, encoding="utf-8"):
    """With `check`, the exit code must be that."""
    command = [sys.executable, "-m", "agent_reach", *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | {"COLUMNS": "200"} | (env or {}), capture_output=True
    )
    done.stdout, done.stderr = (
        text.decode(encoding, errors="replace") for text in (done.stdout, done.stderr)
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert check is None or done.returncode == check, done.stdout + done.stderr
    return done
