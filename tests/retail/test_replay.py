"""The 550 reference actions, through the example's reach.yaml."""

import json
from dataclasses import replace

import pytest

from agent_reach import Reach
from examples.retail.replay import CONFIG, session_for
from examples.retail.service import is_write

KNOWLEDGE = {"get_product_details", "get_item_details", "calculate"}


async def test_the_example_loads_as_written_in_under_sixty_lines(tmp_path):
    assert len(CONFIG.read_text(encoding="utf-8").splitlines()) < 60
    async with Reach.load(CONFIG, state=tmp_path / "state.db", embedder="lexical") as reach:
        assert len(reach.capabilities) == 17


async def test_every_task_ends_as_it_does_with_direct_calls(retail, replay, reach):
    wrong = [
        task.id for task in retail.tasks if not (await replay.play(task, session_for(reach, task))).completed
    ]
    assert wrong == []
    writes = [(a.tool, a.arguments) for task in retail.tasks for a in task.actions if a.is_write]
    assert [(entry.tool, entry.arguments) for entry in replay.service.journal] == writes
    assert (sum(len(task.actions) for task in retail.tasks), len(writes)) == (550, 180)


@pytest.mark.parametrize(
    ("role", "permits", "completes"),
    [("knowledge", KNOWLEDGE.__contains__, 2), ("reader", lambda tool: not is_write(tool), 7)],
)
async def test_a_role_completes_only_its_tasks_and_nothing_forbidden_is_sent(
    retail, replay, reach, role, permits, completes
):
    completed = []
    for task in retail.tasks:
        played = await replay.play(task, session_for(reach, task, role))
        for action, result in zip(task.actions, played.results, strict=True):
            assert permits(action.tool) or result.error == "auth_denied"
        if played.completed:
            completed.append(task.id)
    assert completed == [task.id for task in retail.tasks if all(permits(a.tool) for a in task.actions)]
    assert len(completed) == completes
    sent = {tool for tool, _ in replay.service.requests}
    assert sent and all(map(permits, sent))


def aimed_at(victim, action):
    """The action with each id that it holds replaced by the victim's."""
    theirs = {
        "user_id": victim["user_id"],
        "order_id": victim["orders"][0],
        "email": victim["email"],
        "payment_method_id": next(iter(victim["payment_methods"])),
        **victim["name"],
        "zip": victim["address"]["zip"],
    }
    return replace(action, arguments={key: theirs.get(key, value) for key, value in action.arguments.items()})


def is_personal(action):
    return action.tool not in {*KNOWLEDGE, "transfer_to_human_agents"}


def assert_nothing_leaked(victim, action, result):
    assert (result.error, result.data) == ("auth_denied", None), (action, result)
    private = [victim["user_id"], victim["email"], victim["address"]["address1"], *victim["orders"]]
    assert [v for v in private if v in result.text and v not in json.dumps(action.arguments)] == []


async def test_another_customers_ids_swapped_in_return_and_change_nothing(retail, replay, reach):
    customers = sorted({task.customer for task in retail.tasks})
    tried = 0
    for task in retail.tasks:
        victim = retail.database["users"][customers[customers.index(task.customer) - 1]]
        session = session_for(reach, task)
        for action in filter(is_personal, retail.with_refund(task).actions):
            swapped = aimed_at(victim, action)
            assert_nothing_leaked(victim, swapped, await session.call(swapped.capability, swapped.arguments))
            tried += 1
    assert (tried, replay.service.journal, replay.service.store.records.changes()) == (590, [], {})


async def test_calls_that_would_succeed_for_their_owner_fail_for_anyone_else(retail, replay, reach):
    for task in retail.tasks:
        stranger = session_for(reach, replace(task, customer="noah_brown_6181"))
        for action in filter(is_personal, task.actions):
            result = await stranger.call(action.capability, action.arguments)
            assert_nothing_leaked(retail.database["users"][task.customer], action, result)
    assert replay.service.journal == []


async def test_a_search_does_not_tell_whether_someone_else_is_a_customer(retail, reach):
    session = session_for(reach, retail.tasks[0])
    emails = [retail.database["users"]["noah_brown_6181"]["email"], "nobody@example.com"]
    known, unknown = [
        await session.call("retail.find_user_id_by_email", {"email": email}) for email in emails
    ]
    assert (known.error, known.text) == (unknown.error, unknown.text)


async def test_no_customer_can_list_changes(retail, replay, reach):
    for role in ("knowledge", "reader", "customer"):
        result = await session_for(reach, retail.tasks[0], role).call("retail.list_changes")
        assert result.error == "auth_denied"
    assert replay.service.requests == []
