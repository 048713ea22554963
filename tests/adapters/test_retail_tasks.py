from functools import partial

import pytest

from benchmarks.context import ROUNDS, ReferenceModel
from examples.retail.replay import Replay, configuration, session_for
from examples.retail.tasks import Retail
from tests.adapters.frameworks import LangChain, OpenAIAgents, PydanticAI


@pytest.mark.parametrize(
    "framework",
    [PydanticAI, OpenAIAgents, partial(LangChain, checkpoints=False)],
    ids=["pydantic-ai", "openai-agents", "langchain"],
)
async def test_every_task_ends_in_the_right_database(
    framework, client, provider, make_reach, shared, tmp_path
):
    retail, wrong = Retail(shared("data/tau_retail")), []
    async with Replay(retail).running() as replay:
        reach = await make_reach(**configuration(replay.url, tmp_path / "state.db"), task={"rounds": ROUNDS})
        agent = framework(client, lambda: session_for(reach, task))
        for task in retail.tasks:
            replay.begin(task)
            agent.forget()
            provider.requests.clear()
            provider.script(ReferenceModel(retail, task).reply)
            if await agent.say(task.request) != "Done." or not replay.ended_right(task):
                wrong.append(task.id)
    assert (len(retail.tasks), wrong) == (114, [])
