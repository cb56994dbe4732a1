import json
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import Chat, log_in
from tests.support.installation import Installation
from tests.support.model_server import ModelServer
from tests.support.programs import need

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)  # ends a hang; no measure of speed


# For this package only: while Playwright runs, its event loop makes Django refuse to query.
@pytest.fixture(scope="package")
def browser():
    chromium = need("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="package")
def scripted():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="package")
def demo(browser, scripted, tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("demo"), **scripted.variables) as installation:
        installation.serve("demo")
        yield installation


@pytest.fixture(scope="package")
def login_of(browser, demo):
    """The cookies of a demo user, who logs in once."""
    passwords = json.loads((demo.home / "demo/logins.json").read_text())

    @cache
    def cookies(user):
        with browser.new_context(base_url=demo.url) as context:
            log_in(context.new_page(), user, passwords[user])
            return context.storage_state()

    return cookies


@pytest.fixture
def new_page(browser):
    """Opens pages, each with cookies of its own. An uncaught error in any of them fails the test."""
    pages, errors = [], []

    def open_page(url, **options):
        page = browser.new_page(base_url=url, permissions=["clipboard-read", "clipboard-write"], **options)
        page.on("pageerror", lambda error: errors.append(error.stack))
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture
def new_chat(new_page, demo, login_of):
    def open_chat(user="analyst", **options):
        return Chat(new_page(demo.url, storage_state=login_of(user), **options))

    return open_chat


@pytest.fixture
def chat(new_chat):
    return new_chat().open()
