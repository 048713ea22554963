"""These share one Chromium, and so one event loop."""

import shutil

import pytest
import pytest_asyncio
from aiohttp import web

from agent_reach import Reach
from agent_reach.testing.http import serving
from tests.console.office import CONFIG, LONG_ID, MARKUP, Office, press
from tests.support import gateway
from tests.support.backend import add
from tests.support.needs import need

pytestmark = pytest.mark.asyncio(loop_scope="module")

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "no chromium on PATH")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(executable_path=chromium, args=_QUIET.split())
        yield launched
        await launched.close()


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """With cookies of its own. The test fails if anything on it breaks the content security policy."""
    opened, messages = await browser.new_page(locale="en-GB"), []
    opened.set_default_timeout(15_000)
    opened.on("console", lambda message: messages.append(message.text))
    yield opened
    await opened.close()
    assert not [each for each in messages if "Content Security Policy" in each]


@pytest_asyncio.fixture(loop_scope="module")
async def office(tmp_path):
    async with Reach(root=tmp_path, embedder="lexical", **CONFIG) as reach, gateway.serving(reach) as served:
        yield Office(served)


async def shown(page, selector="main"):
    return await page.locator(selector).inner_text()


async def test_logging_in_changing_language_and_logging_out(office, page):
    await page.goto(f"{office.url}/console")
    await page.get_by_label("API key or token").fill("not a key")
    await press(page, "Log in")
    assert "unknown, revoked or expired" in await page.get_by_role("alert").inner_text()

    await office.enter(page, "catalogue?q=parcel")
    assert page.url == f"{office.url}/console/catalogue?q=parcel"
    assert await page.evaluate("document.cookie") == ""

    await page.get_by_role("link", name="中文").click()
    await page.get_by_role("heading", name="能力目录").wait_for()
    assert page.url.endswith("?q=parcel")
    await press(page, "退出")
    await page.goto(f"{office.url}/console/inbox")
    assert await shown(page, "h1") == "登录控制台"


async def test_approving_on_a_phone_from_a_notices_link(office, page):
    pending = await office.customer().call("refund.create", {"order_id": LONG_ID, "lines": [{"id": LONG_ID}]})
    await page.set_viewport_size({"width": 375, "height": 700})
    await office.enter(page, f"inbox/{pending.id}")
    await page.reload()

    assert (await shown(page, "#arguments")).count(str(LONG_ID)) == 2
    assert "23 h left" in await shown(page)
    assert await page.evaluate("document.documentElement.scrollWidth") == 375
    assert office.refunds.calls == []

    await press(page, "Approve")
    assert office.refunds.calls == [{"order_id": LONG_ID, "lines": [{"id": LONG_ID}]}]
    assert "Success" in await shown(page, "h1")
    assert await page.get_by_role("button", name="Approve").count() == 0


async def test_settling_an_unknown_outcome_lets_the_write_be_sent_again(office, page):
    customer = office.customer()
    assert (await customer.call("order.cancel", {"order_id": LONG_ID})).status == "outcome_unknown"
    await office.enter(page, "inbox")
    await page.get_by_role("link", name=str(LONG_ID)).click()
    await press(page, "It never happened")

    assert await page.get_by_role("status").inner_text() == "Settled."
    assert (await customer.call("order.cancel", {"order_id": LONG_ID})).ok
    assert len(office.cancels.calls) == 2


async def test_publishing_and_rolling_back(office, page):
    await office.enter(page, "catalogue/capability?name=order.track", admin=True)
    await page.get_by_role("link", name="Edit").click()
    editor = page.get_by_label("Manifest")
    written = await editor.input_value()

    await editor.fill(written + "ownr: parcels\n")
    await press(page, "Check")
    assert "owner" in await page.get_by_role("alert").inner_text()

    await editor.fill(written + "owner: 物流组\n")
    await press(page, "Check")
    assert "+owner: 物流组" in await shown(page, "#changes")
    assert office.reach.capabilities["order.track"].owner is None

    await page.get_by_label("Note").fill("Name the team")
    await press(page, "Publish")
    assert office.reach.capabilities["order.track"].owner == "物流组"
    assert "Name the team" in await shown(page)

    await press(page, "Roll back to 0")
    assert office.reach.capabilities["order.track"].owner is None


async def test_the_playground_shows_what_another_role_would_get(office, page):
    await office.enter(page, "playground", admin=True)
    await page.get_by_label("Request").fill("where is my parcel")
    await page.get_by_label("Role").select_option("guest")
    await press(page, "Try it")

    tools = await office.reach.session(user="g1", role="guest").select("where is my parcel")
    assert await page.locator("#tools tbody a").all_inner_texts() == tools.names == ["order.track"]
    assert await shown(page, "#tokens b") == str(tools.tokens)
    assert "order.track" in await shown(page, "#scores")
    assert "address" in await shown(page, "#hidden")
    assert office.parcels.calls == []


async def test_markup_shows_as_text(office, page):
    add(office.reach, "order.odd", description=MARKUP, examples=[MARKUP], owner=MARKUP)
    customer = office.customer()
    await customer.select(MARKUP)
    pending = await customer.call("refund.create", {MARKUP: MARKUP})
    await office.enter(page, admin=True)

    pages = ("traces", f"traces/{pending.trace_id}", "inbox", f"inbox/{pending.id}", "catalogue")
    for path in (*pages, "catalogue/capability?name=order.odd"):
        await page.goto(f"{office.url}/console/{path}")
        assert MARKUP in await shown(page), path
        assert await page.locator("#injected, main img").count() == 0, path


async def test_another_sites_form_approves_nothing(office, page):
    pending = await office.customer().call("refund.create", {"order_id": 1})
    await office.enter(page, f"inbox/{pending.id}")
    token = await page.locator("[name=form_token]").first.input_value()
    form = (
        f'<form method="post" action="{office.url}/console/inbox/{pending.id}/approve">'
        f'<input name="form_token" value="{token}"><button>Win</button></form>'
    )

    async def lure(_):
        return web.Response(text=form, content_type="text/html")

    site = web.Application()
    site.router.add_get("/", lure)
    # Another port is the same site, so the browser does send the cookie.
    async with serving(site) as url:
        await page.goto(url)
        async with page.expect_response(lambda response: response.request.method == "POST") as posted:
            await press(page, "Win")
    assert (await posted.value).status == 403
    assert office.refunds.calls == []
