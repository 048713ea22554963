"""What a model is shown: its tools, and what is left of earlier steps."""

import json
from copy import deepcopy

from agent_reach.agent.compaction import compact
from agent_reach.model.json import dumps
from agent_reach.selection.tokens import count_tokens
from tests.support.provider import call


def step(result, call_id="call_0"):
    made = {"id": call_id, "type": "function", "function": {"name": "order__history", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": call_id, "content": dumps(result)},
    ]


def long_result(number):
    return {"order_id": f"W{number:07}", "events": [f"event {n} took place as planned" for n in range(60)]}


def test_compaction_comes_seldom_and_leaves_the_latest_rounds_whole():
    messages, changes = [{"role": "user", "content": "hello"}], 0
    for number in range(30):
        messages += step(long_result(number))
        before = deepcopy(messages)
        compacted = compact(messages)
        assert messages == before and compacted[-4:] == before[-4:] and compact(compacted) == compacted
        changes += compacted != messages
        messages = compacted
    results = [message["content"] for message in messages if message["role"] == "tool"]
    assert 1 <= changes <= 5 and len(results) == 30
    assert all(f"W{number:07}" in text for number, text in enumerate(results))
    assert count_tokens(results[0]) <= 170


def test_a_warning_outlives_compaction():
    partial = {"result": long_result(1), "notes": ["This is only part of the answer."]}
    snapshot = json.loads(compact(step(partial), keep_rounds=0, min_saving_tokens=1)[1]["content"])
    assert (snapshot["snapshot"]["order_id"], snapshot["notes"]) == ("W0000001", partial["notes"])


async def test_the_rest_of_a_compacted_step_is_one_read_away_for_its_user(open_shop, shop, provider):
    reach = await open_shop(model=provider.config(compaction_tokens=500))
    session = shop.customer(reach)
    provider.script(*(call("order__history", {"order_no": str(number)}) for number in range(3)), "Done.")
    outcome = await session.run("order history")
    oldest, *latest = map(json.loads, provider.requests[-1].results)
    assert latest == [result.data for result in outcome.results[1:]]
    read = {"handle": oldest["handle"]}
    assert (await session.call("read_result", read)).data == {"result": outcome.results[0].data}
    assert not (await shop.customer(reach, user="u2").call("read_result", read)).ok


async def test_snapshots_are_short_and_readable_elsewhere(open_shop, reach, session, shop):
    results = [await session.call(name, {"order_no": "O-1"}) for name in ("order.get", "order.history")]
    await session.call("order.get", {"order_no": "missing"})
    await reach.runtime.recorder.flush()
    other = await open_shop()
    first, second = await shop.customer(other).snapshots()
    assert [first.step, second.step] == [result.id for result in results] and first.at <= second.at
    assert first.values == {"order_no": "O-1", "status": "paid"}
    assert second.values["parcel_id"] == "P-O-1-4471" and count_tokens(dumps(second.values)) <= 150
    assert await shop.customer(other, user="u2").snapshots() == []


async def test_a_tool_that_was_missed_is_added_by_a_search(reach, session, shop, provider):
    shop.crowd(reach)
    provider.script(call("find_tools", {"query": "weather forecast"}), call("weather__today"), "Sunny.")
    await session.run("audit the order ledger")
    before, after, _ = provider.requests
    assert "weather__today" not in before.tools and "weather__today" in after.tools
    assert "weather__today" in after.results[0] and "input_schema" not in after.results[0]


async def test_a_follow_up_keeps_the_tools_of_the_turn_before(reach, session, shop, provider):
    shop.crowd(reach)
    for utterance in ("the weather forecast", "yes, branch 7", "yes, branch 7"):
        await session.run(utterance)
    _, second, third = provider.requests
    assert "weather__today" in second.tools and second.body["tools"] == third.body["tools"]


async def test_the_tools_that_a_tenant_uses_most_come_first(reach, session, provider):
    for _ in range(2):
        await session.call("order.history", {"order_no": "O-1"})
    await session.run("cancel an order")
    await reach.session("u1", "other", "customer").run("cancel an order")
    assert [request.tools[0] for request in provider.requests] == ["order__history", "order__cancel"]


async def test_confusable_tools_carry_reviewed_examples_and_never_learned_ones(reach, session, provider):
    for name, examples in {
        "shipping": ["send it to my office", "b", "third"],
        "billing": ["fix my invoice"],
    }.items():
        description = f"Change the {name} address of a customer's pending order"
        reach.register({"name": f"address.{name}", "description": description, "examples": examples}, dict)
    reach.register(
        {"name": "menu", "description": "Lunch dishes", "examples": ["what address has soup"]}, dict
    )
    reach.runtime.offers.selector.teach("default", {"address.shipping": ["another user's address"]})
    await session.run("change the address")
    shown = json.dumps(provider.requests[0].body["tools"])
    assert "send it to my office" in shown and "fix my invoice" in shown
    assert not any(words in shown for words in ("third", "another user", "soup"))
