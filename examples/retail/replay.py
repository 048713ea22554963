"""Plays the tasks against the service, through whatever stands in front of it."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from agent_reach.testing.http import serving
from examples.retail.service import RetailService

CONFIG = Path(__file__).with_name("reach.yaml")


def configuration(url, state):
    """reach.yaml as keywords for `Reach`, pointed at a service that runs at `url`."""
    config = yaml.safe_load(CONFIG.read_text(encoding="utf-8"))
    config["sources"]["retail"]["base_url"] = url
    return config | {"root": str(CONFIG.parent), "state": str(state), "embedder": "lexical"}


def session_for(reach, task, role="customer"):
    return reach.session(user=task.customer, tenant=task.tenant, role=role, id=task.tenant)


class Replay:
    """A running service. Call `begin(task)`, play the task in any way, then ask `ended_right(task)`."""

    url: str

    def __init__(self, retail):
        self.retail = retail
        self.service = RetailService(retail.database)

    @asynccontextmanager
    async def running(self):
        async with serving(self.service.app()) as self.url:
            yield self

    def begin(self, task, *, alone=True):
        """Without `alone` only this customer's records are reset, so that others' tasks can run meanwhile."""
        self.service.store.records.reset(None if alone else task.customer)

    def ended_right(self, task, *, alone=True):
        changes = self.service.store.records.changes(None if alone else task.customer)
        return changes == self.retail.expected(task).changes

    async def play(self, task, session):
        """Make each reference call once."""
        self.begin(task)
        results = [await session.call(action.capability, action.arguments) for action in task.actions]
        answers = self.retail.expected(task).answers
        same = all(map(_answered_alike, task.actions, results, answers))
        return Played(results, completed=same and self.ended_right(task))


@dataclass(frozen=True)
class Played:
    results: list
    completed: bool
    """Every call was answered or refused as a direct one is, and the database ended the same."""


def _answered_alike(action, result, direct):
    status, body = direct
    if status == 200:
        return result.ok and result.data == body
    # `ownership` answers for a missing record as it does for someone else's.
    return result.error == "handler_error" or (
        result.error == "auth_denied" and status == 404 and not action.is_write
    )
