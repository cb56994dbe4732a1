"""`watch` fails every browser test on a violation. These reach the pages that the others do not."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

NO_PAGE = re.compile(r"logout|/export|/download|/patch|/api/v1/(?!docs)|/static/|/docs/.|/delete/")


def test_the_browser_blocks_and_reports_an_inline_script(browser, demo):
    with browser.new_page() as page:
        page.goto(f"{demo.url}/login")
        with page.expect_console_message(lambda message: re.search("Content.Security.Policy", message.text)):
            page.evaluate("document.head.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
        assert page.evaluate("window.ran") is None


def test_the_api_docs_make_a_call(new_chat):
    page = new_chat("admin").page
    page.goto("/api/v1/docs")
    page.locator(".opblock-get .opblock-summary").first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")


def test_no_page_that_an_admin_can_reach_by_links_breaks_the_policy(new_chat, demo):
    page, seen, waiting = new_chat("admin").page, set(), ["/admin/", "/ai/chat", "/ai/panel", "/nowhere"]
    while waiting:
        path = waiting.pop()
        shape = re.sub(r"[\da-f-]{36}|\d+", "N", urlsplit(path).path)
        if shape not in seen and not NO_PAGE.search(path):
            seen.add(shape)
            assert "default-src 'self'" in page.goto(path).headers["content-security-policy"], path
            links = page.evaluate("[...document.links].map(link => link.href)")
            waiting += [link.removeprefix(demo.url) for link in links if link.startswith(demo.url)]
    assert {"/admin/status/", "/admin/governance/grant/add/", "/lineage", "/sql-editor"} <= seen
