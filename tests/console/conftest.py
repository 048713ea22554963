import shutil

import pytest

from tests.console.office import CONFIG, Office
from tests.support.gateway import serving
from tests.support.needs import need

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture
async def office(make_reach):
    async with serving(await make_reach(**CONFIG)) as gateway:
        yield Office(gateway)


@pytest.fixture
async def page():
    """A page in Chromium. The test fails if anything on it breaks the content security policy."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "no chromium on PATH")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_QUIET.split())
        opened, messages = await browser.new_page(locale="en-GB"), []
        opened.set_default_timeout(15_000)
        opened.on("console", lambda message: messages.append(message.text))
        yield opened
        await browser.close()
    assert not [each for each in messages if "Content Security Policy" in each]
