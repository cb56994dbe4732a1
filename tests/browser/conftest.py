import json
import re
import sqlite3
from contextlib import closing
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
    "--process-per-site",  # a new tab starts no new renderer
]
# With no GPU, drawing a spinner keeps a core busy.
CONTEXT = {"permissions": ["clipboard-read", "clipboard-write"], "reduced_motion": "reduce"}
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
    with Installation(tmp_path_factory.mktemp("demo"), **scripted.variables).migrated() as installation:
        installation.serve("demo")
        yield installation


@pytest.fixture(scope="package")
def tab_of(browser, demo):
    """A tab on the demo, kept from test to test: a new one costs more than most tests do."""

    @cache
    def tab(locale):
        return browser.new_context(base_url=demo.url, locale=locale, **CONTEXT).new_page()

    return tab


@pytest.fixture(scope="package")
def login_of(tab_of, demo):
    """The cookies of a demo user, who logs in once."""
    passwords = json.loads((demo.home / "demo/logins.json").read_text())

    @cache
    def cookies(user):
        page = tab_of("en-US")
        page.context.clear_cookies()
        log_in(page, user, passwords[user])
        return page.context.cookies()

    return cookies


@pytest.fixture
def watch():
    """An uncaught error in a watched page fails the test, and so does what the content security policy blocks."""
    pages, errors = set(), []

    def note(error):
        errors.append(error.stack)

    def note_violation(message):
        if re.search("Content.Security.Policy", message.text):
            errors.append(f"{message.location['url']}: {message.text}")

    def watched(page):
        pages.add(page)
        page.on("pageerror", note)
        page.on("console", note_violation)
        return page

    yield watched
    for page in pages:
        page.remove_listener("pageerror", note)
        page.remove_listener("console", note_violation)
    assert errors == []


@pytest.fixture
def new_page(browser, watch):
    """Opens pages, each with cookies of its own."""
    pages = []

    def open_page(url):
        pages.append(watch(browser.new_page(base_url=url, **CONTEXT)))
        return pages[-1]

    yield open_page
    for page in pages:
        page.close()


@pytest.fixture
def new_chat(demo, tab_of, login_of, watch):
    """Logs a user in to the kept tab. `own_tab` opens another beside it, for what cannot be undone, such as a Wire."""
    kept, own = [], []
    with closing(sqlite3.connect(demo.home / "steward.sqlite3", timeout=30)) as database, database:
        database.execute("DELETE FROM fewshot_cachedsql")  # tests ask the same words and script other answers
        database.execute("UPDATE workbench_preferences SET language = 'en'")  # a test may have switched it

    def open_chat(user="analyst", *, locale="en-US", own_tab=False):
        cookies, page = login_of(user), tab_of(locale)
        page.context.clear_cookies()
        page.context.add_cookies(cookies)
        page = page.context.new_page() if own_tab else page
        (own if own_tab else kept).append(page)
        return Chat(watch(page))

    yield open_chat
    for page in own:
        page.close()
    for page in kept:
        page.evaluate("sessionStorage.clear(), localStorage.clear()")


@pytest.fixture
def chat(new_chat):
    return new_chat().open()
