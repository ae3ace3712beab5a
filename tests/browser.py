"""A headless Chromium for tests. In a test module: `from browser import chromium, page  # noqa: F401`."""

import os
import shutil

import pytest

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def chromium():
    """Playwright runs an event loop on this thread, so a module that uses it cannot call asyncio.run."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver, driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """A Playwright page in a new context. The test fails if one of the page's scripts throws."""
    errors = []
    with chromium.new_context() as context:
        new_page = context.new_page()
        new_page.on("pageerror", lambda error: errors.append(error.message))
        yield new_page
    assert not errors
