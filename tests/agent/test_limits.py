import asyncio
from itertools import count, cycle

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach import ReachError
from agent_reach.formats.dialects import DIALECTS, steps_in
from agent_reach.formats.messages import Answer
from tests.support.provider import Reply, call, calls

ORDER = {"order_no": "O-1"}


def each_new(**more):
    numbers = count()
    return lambda _: call("order__get", {"order_no": f"O-{next(numbers)}"}, **more)


def in_turn(*replies):
    replies = cycle(replies)
    return lambda _: next(replies)


MODELS = {
    "loops": (lambda: call("order__get", ORDER), "repeats", 3),
    "repeats a write": (lambda: call("order__cancel", ORDER), "repeats", 3),
    "wanders": (each_new, "rounds", 5),
    "alternates": (
        lambda: in_turn(call("order__get", {"order_no": "missing"}), call("order__get")),
        "failures",
        3,
    ),
    "searches between failures": (
        lambda: in_turn(call("order__get"), call("find_tools", {"query": "order"})),
        "failures",
        5,
    ),
    "writes garbage": (
        lambda: in_turn(
            calls(("order__get", '{"order_no": "O', ""), ("", "\x00", ""), ("查 询!" * 99, "[]", "")),
            Reply(" "),
            Reply('<tool_call>{"name": "order__get"}'),
        ),
        "failures",
        3,
    ),
    "sends no message": (
        lambda: lambda _: web.json_response({"choices": [{"message": 7}], "content": [3], "usage": "x"}),
        "failures",
        3,
    ),
    "floods": (lambda: calls(*[("order__get", {"order_no": f"O-{n}"}) for n in range(200)]), "calls", 1),
    "is wordy": (lambda: each_new(tokens=150_000), "tokens", 2),
}


@pytest.mark.parametrize("api", ["openai", "anthropic"])
@pytest.mark.parametrize("model", MODELS)
async def test_a_wayward_model_stops_with_a_report_and_a_handoff(open_shop, shop, provider, model, api):
    script, cause, rounds = MODELS[model]
    reach = await open_shop(model=provider.config(api))
    session = shop.customer(reach)
    provider.script(script())
    outcome = await session.run("order O-1")

    report = outcome.report
    assert (outcome.status, report.cause, len(provider.requests)) == ("unfinished", cause, rounds)
    assert len(shop.calls) <= 20 and shop.calls.count(("cancel", "O-1")) <= 1
    assert outcome.text == report.text and report.handoff in report.text
    (case,) = await reach.runtime.inbox.open_handoffs(shop.supervisor(reach).caller)
    assert (case.id, case.context["report"]["cause"]) == (report.handoff, cause)

    provider.script("Sorry.")
    assert (await session.run("never mind")).status == "answered"


async def test_a_report_says_what_was_done_and_where_to_resume(session, provider):
    provider.script(call("order__cancel", ORDER), call("order__get", {"order_no": "missing"}))
    report = (await session.run("取消订单 cancel", handoff=False)).report
    assert [(step.capability, step.arguments) for step in report.steps] == [("order.cancel", ORDER)]
    assert report.text == "任务未能完成：连续失败 3 次。已完成：order.cancel。如需继续，请从 order.get 开始。"
    assert (report.session, report.handoff, len(report.failed)) == ("c1", None, 3)


async def test_the_failures_of_one_round_count_once(session, provider):
    provider.script(calls(*[("order__get", {"order_no": f"missing-{n}"}) for n in range(4)]), "None exists.")
    assert (await session.run("four orders")).status == "answered"


async def test_a_model_that_hangs_is_given_up_on_at_the_time_limit(open_shop, shop, provider, clock):
    reach = await open_shop(clock=clock)
    asked = asyncio.Event()

    async def hang(_):
        asked.set()
        await asyncio.Event().wait()

    provider.script(hang)
    running = asyncio.create_task(shop.customer(reach).run("hello", timeout_ms=2000))
    await asked.wait()
    await clock.advance(2)
    assert (await running).report.cause == "time"


async def test_an_approval_neither_renews_the_limits_nor_uses_up_the_time(open_shop, shop, provider, clock):
    reach = await open_shop(clock=clock, task={"timeout_ms": 1000})
    provider.script(call("order__get", ORDER), call("order__refund", ORDER), each_new())
    waiting = await shop.customer(reach).run("refund O-1")
    await clock.advance(2)
    await shop.supervisor(reach).approve(*waiting.pending)
    report = (await shop.customer(reach).resume()).report
    assert (report.cause, len(provider.requests)) == ("rounds", 5)
    assert [step.capability for step in report.steps][:2] == ["order.get", "order.refund"]


async def test_a_tool_that_keeps_faulting_is_withdrawn_and_its_alternatives_are_named(reach, session):
    attempts = []

    @reach.read("stock.live", retries=0, fallback=["stock.mirror", "staff.salaries"])
    async def live(sku: str):
        attempts.append(sku)
        raise ValueError

    @reach.read("stock.mirror", retries=0)
    async def mirror(sku: str):
        raise ValueError

    async with session.task(failures=10) as task:
        results = [await session.call("stock.live", {"sku": str(number)}) for number in range(4)]
        refusals = [await session.call("order.get", {"order_no": f"missing-{n}"}) for n in range(5)]
    assert attempts == ["0", "1", "2"] and not task.stopped
    assert ["Use stock__mirror instead." in each.text for each in results] == [False, False, True, True]
    assert {each.error for each in refusals} == {"handler_error"}
    assert "stock__mirror" in [tool["name"] for tool in task.export("anthropic")]
    await session.call("stock.live", {"sku": "later"})
    assert attempts[-1] == "later"


async def test_only_calls_inside_a_task_are_limited(reach, session, shop):
    async with session.task() as task:
        errors = [(await session.call("order.get", {"order_no": str(n)})).error for n in range(22)]
        assert (await shop.customer(reach, user="u2").call("order.get", ORDER)).ok
    assert errors == [None] * 20 + ["limit_reached"] * 2
    assert (task.report.cause, len(task.report.steps), task.report.failed) == ("calls", 20, ())
    assert (await session.result(task.report.handoff)).status == "handed_off"
    assert all([(await session.call("order.get", ORDER)).ok for _ in range(25)])


async def test_polling_for_a_result_that_changes_is_no_loop(reach, session):
    ticks = count()
    reach.register({"name": "job.progress", "access_level": "read"}, lambda: next(ticks) + 1)
    with session.task() as task:
        assert all([(await session.call("job.progress")).ok for _ in range(6)])
    assert task.report is None


async def test_a_limit_that_does_not_exist_is_refused(session):
    with pytest.raises(ReachError, match=r"rounds, calls.*max_rounds"):
        session.task(max_rounds=3)


KEYS = st.sampled_from(
    [
        *("choices", "message", "tool_calls", "function", "name", "arguments", "id", "content", "type"),
        *("output", "candidates", "parts", "functionCall", "usage", "text", "input", "call_id"),
    ]
)
LEAVES = st.sampled_from([None, 1, "", "x", "tool_use", "function_call", "text", True])
JUNK = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5)
)


@settings(max_examples=40)
@given(st.lists(JUNK, max_size=3), JUNK, JUNK)
def test_every_call_in_any_reply_gets_its_result(junk, name, call_id):
    written = {"name": name, "id": call_id, "call_id": call_id, "arguments": junk, "input": junk}
    responses = {
        "openai": {"choices": [{"message": {"tool_calls": [*junk, written | {"function": written}]}}]},
        "anthropic": {"content": [*junk, written | {"type": "tool_use"}]},
        "openai-responses": {"output": [*junk, written | {"type": "function_call"}]},
        "gemini": {"candidates": [{"content": {"parts": [*junk, {"functionCall": written}]}}]},
    }
    for format, response in responses.items():
        reply = DIALECTS[format].read(response)
        answers = DIALECTS[format].answers([Answer(each, "ok") for each in reply.calls])
        assert len(steps_in([*reply.messages, *answers])) == len(reply.calls) > 0
