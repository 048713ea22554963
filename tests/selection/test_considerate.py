import os
import sys
import threading

import pytest

from agent_reach.policy import roles
from agent_reach.routing import fields, readiness
from agent_reach.selection import considerate, offers
from agent_reach.selection.considerate import threads_for_batch
from tests.support.backend import add


@pytest.fixture
async def session(make_reach):
    reach = await make_reach()
    add(reach, "order.get")
    return reach.session(user="u1", allow=["*"])


@pytest.mark.parametrize(
    ("entry", "module", "name"),
    [
        ("select", roles, "Census"),
        ("select", offers, "fit"),
        ("route", roles, "Census"),
        ("route", fields, "Signature"),
        ("route", readiness, "fill"),
    ],
)
async def test_long_work_is_off_the_loop_and_gives_way_to_it(session, monkeypatch, entry, module, name):
    work, usual, seen = getattr(module, name), sys.getswitchinterval(), set()

    def watched(*args, **options):
        seen.add((threading.current_thread() is threading.main_thread(), sys.getswitchinterval() < usual))
        return work(*args, **options)

    monkeypatch.setattr(module, name, watched)
    await getattr(session, entry)("get my order")
    assert seen == {(False, True)}


@pytest.mark.parametrize(("cores", "idle", "serving"), [(1, 1, 1), (2, 2, 1), (4, 4, 3), (16, 4, 4)])
async def test_embedding_leaves_a_core_for_a_while_after_a_call(session, monkeypatch, cores, idle, serving):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    monkeypatch.setattr(considerate, "_sparing_batches", 0)
    await session.select("get my order")
    assert threads_for_batch() == idle
    await session.call("order.get")
    later = [threads_for_batch() for _ in range(100)]
    assert (later[0], later[-1]) == (serving, idle)
