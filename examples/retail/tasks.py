"""The retail tasks of tau2-bench, each with its customer and the outcome of direct calls."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from examples.retail.service import RetailService, is_write
from examples.retail.store import Refused, Store


@dataclass(frozen=True)
class Action:
    tool: str
    arguments: dict

    @property
    def capability(self):
        return f"retail.{self.tool}"

    @property
    def is_write(self):
        return is_write(self.tool)


@dataclass(frozen=True)
class Task:
    id: str
    customer: str
    request: str
    """Why the customer calls."""
    actions: tuple[Action, ...]

    @property
    def tenant(self):
        """Each task starts from a fresh shop, so one task's write must not count as a repeat of another's."""
        return f"task-{self.id}"


@dataclass(frozen=True)
class Expected:
    answers: list[tuple[int, object]]
    """Each action's HTTP status and body."""
    changes: dict
    """As `Records.changes` gives them."""


class Retail:
    """The data in `folder`, which holds db.json and tasks.json."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self.database = json.loads((self._folder / "db.json").read_bytes())

    @cached_property
    def tasks(self):
        return [self._task(written) for written in json.loads((self._folder / "tasks.json").read_bytes())]

    def expected(self, task):
        service = RetailService(self.database)
        answers = [service.answer(action.tool, action.arguments) for action in task.actions]
        return Expected(answers, service.store.records.changes())

    def with_refund(self, task):
        """The task, ending in a goodwill refund: the one write that the database would show twice."""
        order_id = self.database["users"][task.customer]["orders"][0]
        return replace(
            task, actions=(*task.actions, Action("issue_refund", {"order_id": order_id, "amount": 5}))
        )

    def _task(self, written):
        actions = tuple(Action(a["name"], a["arguments"]) for a in written["evaluation_criteria"]["actions"])
        instructions = written["user_scenario"]["instructions"]
        customer = self._acted_on(actions) or self._introduced(instructions["known_info"])
        return Task(written["id"], customer, instructions["reason_for_call"], actions)

    def _acted_on(self, actions):
        store = Store(self.database)
        for action in actions:
            with suppress(Refused):
                if action.tool.startswith("find_user"):
                    return getattr(store, action.tool)(**action.arguments)["user_id"]
                if "order_id" in action.arguments:
                    return store.get_order_details(action.arguments["order_id"])["user_id"]
                if "user_id" in action.arguments:
                    return action.arguments["user_id"]
        return None

    def _introduced(self, known_info):
        words = set(re.findall(r"[^\W_]+", known_info.casefold()))
        (customer,) = (
            user_id
            for user_id, user in self.database["users"].items()
            if {*map(str.casefold, user["name"].values()), user["address"]["zip"]} <= words
        )
        return customer
