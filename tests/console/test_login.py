import pytest

from agent_reach.console.logins import LOGIN_S
from agent_reach.stores.keys import KeyStore
from tests.console.office import CONFIG, Office, Visitor, log_in
from tests.gateway.test_authentication import AUDIENCE, Provider
from tests.support.gateway import serving
from tests.support.upstream import running_upstream

PAGES = (
    *("", "inbox", "inbox/1", "traces", "traces/1", "playground", "missed", "catalogue"),
    *(f"catalogue/{tab}" for tab in ("routes", "checks", "revisions", "publish", "upstream")),
)


async def test_every_page_needs_a_login(office):
    for path in PAGES:
        reply = await Visitor(office.gateway, "reach_login=guess").get(path)
        assert (reply.status, reply.headers["location"].partition("?")[0]) == (303, "/console/login"), path


async def test_every_page_has_an_empty_state_in_both_languages(office):
    admin = await office.visitor(admin=True)
    for language, word in (("en", "Log out"), ("zh", "退出")):
        reader = Visitor(office.gateway, f"{admin.cookie}; reach_language={language}")
        for path in PAGES:
            reply = await reader.get(path)
            assert reply.status == (404 if path.endswith("/1") else 200), path
            assert word in reply.text
            assert reply.headers["content-security-policy"].startswith("default-src 'none'")


async def test_a_login_works_on_another_gateway_until_it_logs_out(office, make_reach):
    visitor = await office.visitor()
    async with serving(await make_reach(**CONFIG)) as other:
        there = Visitor(other, visitor.cookie)
        assert (await there.get("inbox")).status == 200
        await visitor.post("logout")
        assert (await there.get("inbox")).status == 303


@pytest.mark.parametrize("ending", ["revoked", "expired", "stale"])
async def test_a_login_ends_with_its_key_or_its_time(make_reach, clock, monkeypatch, ending):
    reach = await make_reach(clock=clock)
    async with serving(reach) as gateway:
        visitor = await log_in(gateway, await gateway.key(ttl_s=1 if ending == "expired" else None))
        assert (await visitor.get("inbox")).status == 200
        if ending == "revoked":
            keys = KeyStore(reach.runtime.database, clock)
            await keys.revoke((await keys.all())[0].id)
        if ending == "stale":
            later = clock.now() + LOGIN_S
            monkeypatch.setattr(clock, "now", lambda: later)
        await clock.advance(2)
        assert (await visitor.get("inbox")).status == 303


async def test_a_token_too_long_for_a_cookie_logs_in(make_reach):
    async with running_upstream() as upstream:
        provider = Provider(upstream)
        reach = await make_reach(gateway={"jwt": {"issuer": provider.url, "audience": AUDIENCE}})
        async with serving(reach) as gateway:
            visitor = await log_in(gateway, provider.token(sub="张三", groups=["team"] * 1000))
            assert len(visitor.cookie) < 100
            assert "张三" in await visitor.read("inbox")


async def test_neither_the_cookie_nor_the_state_holds_the_key(make_reach):
    async with serving(await make_reach(gateway={"public_url": "https://reach.example.com"})) as gateway:
        key = await gateway.key()
        reply = await gateway.request("POST", "/console/login", data={"credential": f" {key}\n"})
        cookie, stored = (
            reply.headers["set-cookie"],
            await gateway.reach.runtime.values.items("console.login"),
        )
        assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
        assert len(stored) == 1
        assert key[-20:] not in f"{cookie}{stored}"
        token = cookie.partition(";")[0].partition("=")[2]
        assert (await gateway.get(f"/console/enter/{token}")).status == 401


@pytest.mark.parametrize(
    "next", ["https://example.com/", "//example.com", "/console/../v1/call", "\\example.com"]
)
async def test_logging_in_leads_only_into_the_console(office, next):
    form = {"credential": await office.gateway.key(), "next": next}
    reply = await office.gateway.request("POST", "/console/login", data=form)
    assert reply.headers["location"] == "/console/"


@pytest.mark.parametrize(
    "forgery",
    [
        {"form_token": ""},
        {"form_token": "令牌"},
        {"headers": {"Origin": "https://partner.example.com"}},
        {"headers": {"Sec-Fetch-Site": "same-site"}},
    ],
)
async def test_a_foreign_form_is_refused_even_from_an_origin_that_may_call_the_api(make_reach, forgery):
    reach = await make_reach(**CONFIG, gateway={"allowed_origins": ["https://partner.example.com"]})
    async with serving(reach) as gateway:
        office = Office(gateway)
        pending = await office.customer().call("refund.create", {})
        reply = await (await office.visitor()).post(f"inbox/{pending.id}/approve", **forgery)
        assert (reply.status, office.refunds.calls) == (403, [])


async def test_with_authentication_off_a_visitor_is_the_local_user_and_no_admin(make_reach):
    async with serving(await make_reach(gateway={"authentication": False})) as gateway:
        assert (await gateway.get("/console/inbox")).status == 200
        assert (await gateway.get("/console/catalogue/publish")).status == 403
