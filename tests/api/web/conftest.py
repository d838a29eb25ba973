"""Headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.fixtures import needed
from tests.support.waiting import PATIENCE

QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), "")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=needed("chromium", program), args=QUIET_FLAGS)


@pytest.fixture
def page(browser):
    """Any script error, and anything that the content security policy blocks, fails the test.

    Figures are refused, since drawing them would be most of the work, unless a test calls `allow_figure`.
    """
    page, faults = browser.new_page(), []
    page.set_default_timeout(PATIENCE * 1000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message))
    page.route(
        "**/figures/*.svg?at=*", lambda request: request.fulfill(status=503, json={"detail": "Not drawn."})
    )
    yield page
    page.close()
    assert faults == []
