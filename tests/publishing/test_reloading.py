import pytest
import yaml

from agent_reach import Reach
from tests.support.backend import add, until


@pytest.fixture
def write(tmp_path):
    def write(**changes):
        usual = {"embedder": "lexical", "manifests": ["manifests"], "roles": {"clerk": {"allow": "*"}}}
        (tmp_path / "reach.yaml").write_text(yaml.safe_dump(usual | changes))

    return write


@pytest.fixture
async def reach(tmp_path, write, look):
    (tmp_path / "manifests").mkdir()
    (tmp_path / "manifests/look.yaml").write_text(yaml.safe_dump(look()))
    write()
    async with Reach.load(tmp_path / "reach.yaml") as reach:
        reach.runtime.publisher.watch()
        yield reach


async def errors(reach, *names):
    return [(await reach.session("u1", role="clerk").call(name)).error for name in names]


async def test_roles_quotas_and_refinements_follow_the_file(reach, write, look):
    add(reach, "coded")
    await reach.runtime.publisher.publish(look(name="published"), author="ann")
    assert await errors(reach, "shop.look", "coded", "published") == [None] * 3
    roles, refined = {"clerk": {"allow": "*", "deny": "shop.*"}}, {"*": {"owner": "desk"}}
    write(roles=roles, quotas={"user": "2/minute"}, capabilities=refined)
    await until(lambda: reach.config.quotas.user)
    assert await errors(reach, "shop.look", "coded", "published", "coded") == [
        "auth_denied",
        None,
        None,
        "rate_limited",
    ]
    assert {each.owner for each in reach.capabilities.values()} == {"desk"}


async def test_manifests_come_and_go_and_a_broken_one_changes_nothing(reach, tmp_path, look):
    heard, new = [], tmp_path / "manifests/new.yaml"
    reach.runtime.publisher.listeners.append(heard.append)
    new.write_text("name: [")
    (tmp_path / "manifests/look.yaml").unlink()
    await until(lambda: reach.runtime.publisher.problems)
    assert ("new.yaml" in str(reach.problems()[0]), await errors(reach, "shop.look")) == (True, [None])
    new.write_text(yaml.safe_dump(look(name="shop.new")))
    await until(lambda: heard)
    assert (await errors(reach, "shop.look", "shop.new"), reach.problems()) == (["unknown_tool", None], [])


async def test_a_key_that_needs_a_restart_is_named_and_keeps_its_value(reach, write):
    write(state="other.db", quotas={"user": "5/minute", "models": {"qwen": "5/minute"}})
    await until(lambda: reach.config.quotas.user)
    assert [str(each).split("`")[1] for each in reach.runtime.publisher.problems] == [
        "state",
        "quotas.models",
    ]
    assert (reach.config.state, reach.config.quotas.models) == (".reach/state.db", {})
