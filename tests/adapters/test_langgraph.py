import asyncio
from typing import TypedDict

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from agent_reach import Reach, SyncReach
from agent_reach.adapters import langgraph
from agent_reach.adapters.langchain import ReachMiddleware
from tests.support.provider import KEY, call, calls

ORDER = {"order_no": "O-1"}
THREAD = {"configurable": {"thread_id": "t1"}}


class State(TypedDict, total=False):
    said: list


def graph_of(node):
    return StateGraph(State).add_node("work", node).add_edge(START, "work").compile(InMemorySaver())


async def test_a_node_that_is_run_again_does_not_repeat_its_write(open_shop, shop, clock):
    runs, sent = [], []

    async def node(state):
        # Each run is as if in a new process, where nothing but the call's id tells a repeat.
        reach = await open_shop(clock=clock)
        reach.register({"name": "tip", "access_level": "write", "repeatable": True}, lambda: sent.append(1))
        session = reach.session(user="u1", role="customer")
        runs.append(await langgraph.call(session, "order.cancel", ORDER))
        for key in ("first", "second"):
            await langgraph.call(session, "tip", key=key)
        return {"said": [interrupt("Anything else?")]}

    graph = graph_of(node)
    assert "__interrupt__" in await graph.ainvoke({}, THREAD)
    await clock.advance(61)
    assert await graph.ainvoke(Command(resume="no"), THREAD) == {"said": ["no"]}
    assert [result.data for result in runs] == [{"cancelled": "O-1"}] * 2
    assert (shop.calls, len(sent)) == ([("cancel", "O-1")], 2)

    await graph.ainvoke({}, THREAD)
    assert len(sent) == 4


async def test_an_approvals_answers_never_reach_the_nodes_own_interrupt(reach, session, shop):
    async def node(state):
        refund = await langgraph.call(session, "order.refund", ORDER)
        return {"said": [refund.status, interrupt("Anything else?")]}

    graph = graph_of(node)
    (asked,) = (await graph.ainvoke({}, THREAD))["__interrupt__"]
    (again,) = (await graph.ainvoke(Command(resume=True), THREAD))["__interrupt__"]
    assert again.value == asked.value and shop.calls == []
    await shop.supervisor(reach).approve(asked.value["approval"])
    (own,) = (await graph.ainvoke(Command(resume=True), THREAD))["__interrupt__"]
    assert own.value == "Anything else?"
    assert await graph.ainvoke(Command(resume="no"), THREAD) == {"said": ["success", "no"]}
    assert shop.calls == [("refund", "O-1")]


async def test_a_synchronous_agent_keeps_its_own_tools_and_needs_no_checkpointer(shop, provider, tmp_path):
    def own_tool() -> str:
        """The agent's own."""
        return "own"

    def program():
        with SyncReach(shop.stock(Reach(root=tmp_path, embedder="lexical", roles=shop.ROLES))) as reach:
            session = shop.customer(reach)
            node = lambda _: {"said": [langgraph.call_sync(session, "weather.today").text]}  # noqa: E731
            assert graph_of(node).invoke({}, THREAD) == {"said": ["sunny"]}
            model = ChatOpenAI(model="scripted", base_url=f"{provider.url}/v1", api_key=KEY)
            agent = create_agent(model, [own_tool], middleware=[ReachMiddleware(session)])
            return agent.invoke({"messages": ["refund order O-1"]})["messages"][-1].text

    provider.script(calls(("own_tool", {}), ("order__get", ORDER)), call("order__refund", ORDER), "It waits.")
    assert await asyncio.to_thread(program) == "It waits."
    own, order, refund = provider.requests[-1].results
    assert own == "own" and "paid" in order and "waiting for approval" in refund
