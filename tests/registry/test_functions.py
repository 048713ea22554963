from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Annotated, Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from agent_reach.registry.registry import Registry

if TYPE_CHECKING:
    from collections.abc import Sized


class Speed(Enum):
    FAST = "fast"


@dataclass
class Line:
    title: str


class Department(BaseModel):
    name: str
    subs: list["Department"] = []

    @field_validator("name")
    @classmethod
    def _named(cls, name):
        if name == "?":
            raise ValueError("give the real name")
        return name


def added(function, **fields):
    registry = Registry()
    return registry.add_function(function, "a.b", **fields), registry.catalogue.handlers["a.b"]


def test_the_schema_comes_from_hints_and_docstring():
    def find(
        q: str, size: Annotated[int, Field(gt=0)] = 5, by: Literal["a", "b"] = "a", page: int | None = None
    ):
        """Find orders.

        Args:
            q: What to look for.
        """

    capability, _ = added(find)
    properties = capability.parameters["properties"]
    assert capability.description == "Find orders."
    assert capability.parameters["required"] == ["q"]
    assert properties["q"] == {"type": "string", "description": "What to look for."}
    assert properties["size"] == {"type": "integer", "exclusiveMinimum": 0, "default": 5}
    assert properties["by"]["enum"] == ["a", "b"]


def test_json_becomes_the_annotated_types():
    def ship(day: date, price: Decimal, speed: Speed, lines: list[Line], schema: int = 1, **more):
        return day, price, speed, lines, schema, more

    capability, handler = added(ship)
    assert capability.parameters["properties"]["lines"]["items"]["properties"] == {
        "title": {"type": "string"}
    }
    assert not iscoroutinefunction(handler)
    found = handler(day="2027-01-02", price=0.1, speed="fast", lines=[{"title": "cup"}], x=2)
    assert found == (date(2027, 1, 2), Decimal("0.1"), Speed.FAST, [Line("cup")], 1, {"x": 2})


async def test_only_a_function_that_takes_more_is_given_more(make_reach):
    reach = await make_reach()
    reach.read("open")(lambda q, **more: more)
    reach.read("closed")(lambda: "done")
    session = reach.session(user="u1", allow=["*"])
    assert (await session.call("open", {"q": 1, "x": 2})).data == {"x": 2}
    assert (await session.call("closed", {"x": 2})).error == "invalid_params"


def test_bound_parameters_are_not_shown_at_any_depth():
    def ship(user_id: str, line: Line): ...

    shown = added(ship, bind={"user_id": "user", "line.title": "tenant"})[0].shown_parameters
    assert list(shown["properties"]) == ["line"] and not shown["properties"]["line"]["properties"]


def test_a_function_of_plain_json_is_its_own_handler():
    def find(q: str, tags: list[str] | None = None): ...

    assert added(find)[1] is find


async def test_an_object_with_an_async_call_is_awaited():
    class Finder:
        async def __call__(self, day: date):
            return day

    handler = added(Finder())[1]
    assert iscoroutinefunction(handler) and await handler(day="2027-01-02") == date(2027, 1, 2)


def test_what_a_partial_fixes_is_not_a_parameter():
    def find(q: str, day: date, token: str):
        """Find orders."""
        return token

    capability, handler = added(partial(find, token="s3cret"))
    assert list(capability.parameters["properties"]) == ["q", "day"]
    assert capability.description == "Find orders."
    assert handler(q="x", day="2027-01-02") == "s3cret"


def test_a_return_type_may_exist_for_type_checkers_alone():
    def find(day: "date") -> "Sized": ...

    assert added(find)[0].parameters["properties"]["day"]["format"] == "date"


def test_a_parameter_that_json_cannot_give_is_explained(faults):
    def find(connection: Registry): ...

    [problem] = faults(added, find)
    assert "find" in problem.message and problem.place.file == __file__


@pytest.mark.parametrize(("name", "status"), [("sales", "success"), ("?", "failed")])
async def test_a_validators_objection_comes_before_the_function_runs(make_reach, name, status):
    reach, ran = await make_reach(), []

    @reach.write("department.create")
    def create(department: Department):
        ran.append(department.subs[0].name)
        return {"id": 1}

    session = reach.session(user="u1", allow=["*"])
    result = await session.call("department.create", {"department": {"name": "a", "subs": [{"name": name}]}})
    assert result.status == status
    assert ran == ["sales"] if result.ok else not ran and "give the real name" in result.text
