"""Things that tests need from outside the repository."""

import json
import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("REACH_SHARED") or Path(__file__).resolve().parents[3] / "shared")


def need(available, reason):
    """Skip the test without it, except in CI, where everything must run."""
    if available:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI lacks something that this test needs: {reason}")
    pytest.skip(reason)


def shared_path(relative):
    path = SHARED / relative
    need(path.exists(), f"no {relative} in ../shared (REACH_SHARED names another folder)")
    return path


def shared_rows(relative):
    with shared_path(relative).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
