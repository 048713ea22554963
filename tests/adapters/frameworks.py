"""Each framework behind the same three verbs, used as its own documentation shows."""

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from agent_reach.adapters.langchain import ReachMiddleware
from agent_reach.adapters.openai_agents import ReachAgent
from agent_reach.adapters.pydantic_ai import ReachTools

PAUSED = object()


class PydanticAI:
    def __init__(self, client, sessions):
        self.agent = pydantic_ai.Agent(
            OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client)),
            capabilities=[ReachTools(lambda _: sessions())],
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )
        self.forget()

    def forget(self):
        self._history = b"[]"

    async def say(self, text, **more):
        history = ModelMessagesTypeAdapter.validate_json(self._history)
        self._result = await self.agent.run(text, message_history=history, **more)
        self._history = self._result.all_messages_json()
        return self._result.output if isinstance(self._result.output, str) else PAUSED

    async def resume(self, approve):
        approvals = {each.tool_call_id: approve for each in self._result.output.approvals}
        return await self.say(
            None, deferred_tool_results=pydantic_ai.DeferredToolResults(approvals=approvals)
        )


class OpenAIAgents:
    def __init__(self, client, sessions):
        model = agents.OpenAIChatCompletionsModel("scripted", client)
        self.agent = ReachAgent(name="desk", model=model, session=lambda _: sessions()).clone()
        self.forget()

    def forget(self):
        self._history = []

    async def say(self, text):
        return await self._run([*self._history, {"role": "user", "content": text}])

    async def resume(self, approve):
        state = await agents.RunState.from_string(self.agent, self._result.to_state().to_string())
        for interruption in state.get_interruptions():
            (state.approve if approve else state.reject)(interruption)
        return await self._run(state)

    async def _run(self, given):
        config = agents.RunConfig(tracing_disabled=True)
        self._result = await agents.Runner.run(self.agent, given, max_turns=30, run_config=config)
        self._history = self._result.to_input_list()
        return PAUSED if self._result.interruptions else self._result.final_output


class LangChain:
    def __init__(self, client, sessions, *, checkpoints=True):
        model = ChatOpenAI(model="scripted", base_url=str(client.base_url), api_key=client.api_key)
        middleware = [ReachMiddleware(lambda _: sessions())]
        self.agent = create_agent(
            model, middleware=middleware, checkpointer=InMemorySaver() if checkpoints else None
        )
        self._thread = 0

    def forget(self):
        self._thread += 1

    async def say(self, text):
        return await self._run({"messages": [{"role": "user", "content": text}]})

    async def resume(self, approve):
        return await self._run(Command(resume={"decisions": [{"type": "approve" if approve else "reject"}]}))

    async def _run(self, given):
        state = await self.agent.ainvoke(given, {"configurable": {"thread_id": self._thread}})
        return PAUSED if "__interrupt__" in state else state["messages"][-1].text
