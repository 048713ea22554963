import json
from pathlib import Path

import pytest

from agent_reach import Reach
from agent_reach.model.errors import ReachError
from agent_reach.model.expressions import holds
from agent_reach.onboarding.summary import summary
from tests.openapi.building import INTEGER, TEXT, api, operation, parameter, record
from tests.support.upstream import running_upstream

PATHS = {
    "/orders": {"get": operation("list_orders"), "post": operation("create_order")},
    "/cache/clear": {"get": operation("clear_cache")},
}
NOWHERE = "http://127.0.0.1:1"


def saved(paths=PATHS, file="shop.json", url=NOWHERE, **rest):
    Path(file).write_text(json.dumps(api(paths, servers=[{"url": url}]) | rest), encoding="utf-8")
    return file


def secured(scheme, *requirements):
    return {"components": {"securitySchemes": {"s": scheme}}, "security": [{"s": []}, *requirements]}


async def called(project, name):
    async with Reach.load(project.path, embedder="lexical") as reach:
        return await reach.session("local", role="local").call(name, {})


async def test_init_grants_reads_and_says_how_to_grant_more(project):
    report = await project.init(openapi=saved())
    assert (report.granted, report.withheld) == (
        ["shop.list_orders", "shop.clear_cache"],
        ["shop.create_order"],
    )
    assert report.review == ["shop.clear_cache"]
    assert not report.problems
    assert "--allow shop.create_order" in summary(report)
    assert project.data["roles"] == {"local": {"allow": [{"read": "shop.*"}]}}
    assert len(project.text.splitlines()) < 25
    assert (await called(project, "shop.create_order")).error == "auth_denied"


@pytest.mark.parametrize("options", [{"allow_writes": True}, {"allow": ["shop.create_*"]}])
@pytest.mark.parametrize("later", [False, True])
async def test_a_flag_grants_more(project, options, later):
    report = await project.init(openapi=saved(), **({} if later else options))
    if later:
        report = await project.import_(**options)
    assert (report.granted_writes, report.withheld) == (["shop.create_order"], [])


async def test_init_never_overwrites(project):
    project.path.write_text("# mine\n")
    with pytest.raises(ReachError, match="reach import"):
        await project.init(openapi=saved())
    assert project.text == "# mine\n"


@pytest.mark.parametrize(
    "options", [{"openapi": "gone.json"}, {"openapi": "shop.json", "base_url": "shop:80"}]
)
async def test_a_failed_init_writes_nothing(project, options):
    saved()
    with pytest.raises(ReachError):
        await project.init(**options)
    assert not project.path.exists()


async def test_an_empty_start_can_be_added_to(project):
    assert not (await project.init()).problems
    assert (await project.import_(openapi=saved())).granted


async def test_importing_again_keeps_edits_and_a_narrowed_role(project):
    await project.init(openapi=saved())
    project.edit('{read: "shop.*"}', "shop.list_orders  # 只要这个")
    project.edit("    base_url:", "    timeout_ms: 500  # mine\n    base_url:")
    edited = project.text
    report = await project.import_(openapi="./" + saved(PATHS | {"/new": {"get": operation("new")}}))
    assert project.text == edited
    assert report.granted == ["shop.list_orders"]
    assert "shop.new" in report.withheld

    await project.import_(openapi=saved(file="other.json"), name="other")
    remaining = iter(project.text.splitlines())
    assert all(line in remaining for line in edited.splitlines())
    assert project.data["roles"]["local"]["allow"] == ["shop.list_orders", {"read": "other.*"}]


async def test_a_role_that_real_users_have_is_not_widened(project):
    project.path.write_text("local: {role: customer}\nroles: {customer: {allow: []}}\n")
    assert not (await project.import_(openapi=saved())).granted


async def test_another_description_takes_a_sources_place_only_by_name(project):
    await project.init(openapi=saved())
    with pytest.raises(ReachError, match="--name"):
        await project.import_(openapi=saved(file="v2.json"))
    await project.import_(openapi="v2.json", name="shop", base_url="http://127.0.0.1:2")
    assert project.data["sources"] == {"shop": {"openapi": "v2.json", "base_url": "http://127.0.0.1:2"}}


@pytest.mark.parametrize(
    ("described", "credential"),
    [
        (secured({"type": "http", "scheme": "Bearer"}), {"bearer": "${SHOP_TOKEN}"}),
        (secured({"type": "apiKey", "in": "query", "name": "key"}), {"query": {"key": "${SHOP_KEY}"}}),
        (
            secured({"type": "http", "scheme": "basic"}),
            {"basic": {"username": "${SHOP_USERNAME}", "password": "${SHOP_PASSWORD}"}},
        ),
        (
            secured({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}),
            {
                "oauth2": {
                    "token_url": f"{NOWHERE}/token",
                    "client_id": "${SHOP_CLIENT_ID}",
                    "client_secret": "${SHOP_CLIENT_SECRET}",
                }
            },
        ),
        (
            {"paths": {"/a": {"get": operation("a", parameter("X-API-Key", "header", required=True))}}},
            {"header": {"X-API-Key": "${SHOP_API_KEY}"}},
        ),
    ],
)
async def test_credentials_are_written_as_variables(project, described, credential):
    report = await project.init(openapi=saved(**described))
    assert project.data["credentials"] == {"shop": credential}
    assert report.granted
    assert report.variables[0] in json.dumps(credential)


async def test_optional_security_works_with_and_without_its_variable(project, monkeypatch):
    async with running_upstream() as upstream:
        await project.init(
            openapi=saved(url=upstream.url, **secured({"type": "http", "scheme": "bearer"}, {}))
        )
        assert (await called(project, "shop.list_orders")).status == "success"
        monkeypatch.setenv("SHOP_TOKEN", "T1")
        await called(project, "shop.list_orders")
    assert [seen.headers.get("Authorization") for seen in upstream.seen] == [None, "Bearer T1"]


async def test_init_writes_the_rule_for_an_envelope_and_owns_up_to_its_guess(project):
    returns = record(code=INTEGER, msg=TEXT, data={})
    async with running_upstream() as upstream:
        upstream.on("/a", {"code": 7, "msg": "未登录"})
        paths = {"/a": {"get": operation("a")}, "/b": {"get": operation("b", returns=returns)}}
        report = await project.init(openapi=saved(paths, url=upstream.url))
        assert (await called(project, "shop.a")).error == "handler_error"
    assert "result.code" in project.data["sources"]["shop"]["success_when"]
    assert "ASSUMED" in project.text
    assert "ASSUMED" in summary(report)


async def test_the_rule_is_not_put_on_answers_with_a_code_of_their_own(project):
    paths = {
        "/wrapped": {"get": operation("wrapped", returns=record(code=INTEGER, msg=TEXT))},
        "/area": {"get": operation("area", returns=record(code=INTEGER, name=TEXT))},
    }
    async with running_upstream() as upstream:
        upstream.on("/wrapped", {"code": 7, "msg": "no"})
        upstream.on("/area", {"code": 510, "name": "无锡"})
        await project.init(openapi=saved(paths, url=upstream.url))
        assert (await called(project, "shop.wrapped")).status == "failed"
        assert (await called(project, "shop.area")).status == "success"


async def test_text_from_a_description_stays_text(project, monkeypatch):
    monkeypatch.setenv("PRIVATE", "mine-alone")
    title = "退款\nroles: {local: {allow: ['*']}}\u2028egress: [x]\x1b[2J"
    returns = record(code={"type": "string", "const": '${PRIVATE}"'}, msg=TEXT)
    paths = PATHS | {"/a": {"get": operation("a", returns=returns)}}
    scheme = {"type": "apiKey", "in": "header", "name": "${PRIVATE}"}
    file = saved(paths, info={"title": title}, **secured(scheme))
    report = await project.init(openapi=file, name="shop")
    assert report.withheld == ["shop.create_order"]
    config = Reach.load(project.path).config
    assert not config.egress
    assert not config.credentials
    assert holds(config.sources["shop"].success_when, {"result": {"code": '${PRIVATE}"'}})


async def test_a_key_in_the_descriptions_address_is_not_written(project):
    async with running_upstream() as upstream:
        upstream.on("/api.json", api(PATHS))
        address = f"{upstream.url}/api.json?api_key=hunter22"
        assert (await project.init(openapi=address)).granted
        assert not (await project.import_(openapi=address)).added
    assert "hunter22" not in project.text
