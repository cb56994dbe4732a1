import re

import httpx
from playwright.sync_api import expect

from tests.browser.driving import Chat, clipboard, log_in
from tests.support import shop
from tests.support.installation import Installation

PASSWORD = "correct horse battery"


def choose_password(page):
    for field in page.locator("input[type=password]").all():
        field.fill(PASSWORD)
    page.keyboard.press("Enter")


def test_from_the_setup_link_to_an_invited_user_with_a_token(new_page, tmp_path):
    with Installation(tmp_path) as steward:
        invitation = re.search(r"/invitation/\S+", steward.apply({"users": [{"name": "mina"}]}).stdout)[0]
        steward.serve()
        setup = re.search(r"http\S+/setup/\S+", steward.output())[0]

        page = new_page(steward.url)
        page.goto(setup)
        page.get_by_label("Username").fill("boss")
        choose_password(page)
        page.wait_for_url("**/admin/")
        assert page.goto(setup).status == 410

        page.context.clear_cookies()
        page.goto(invitation)
        choose_password(page)
        expect(page.get_by_text("No data has been shared with you yet.")).to_be_visible()
        page.get_by_role("button", name="Log out").click()
        page.wait_for_url("**/login")
        page.goto(invitation)
        expect(page.get_by_text("This link no longer works")).to_be_visible()

        log_in(page, "mina", PASSWORD)
        chat = Chat(page)  # this installation has no model
        chat.choose("/whoami")
        assert chat.rows()[0][:2] == ["mina", "user"]

        page.get_by_role("link", name="Account").click()
        page.get_by_label("Token name").fill("laptop")
        page.get_by_role("button", name="Create token").click()
        page.wait_for_load_state()
        page.get_by_role("button", name="Copy token").click()
        expect(page.get_by_text("Copied")).to_be_visible()
        call = {
            "url": f"{steward.url}/api/v1/ai/agent/threads",
            "headers": {"Authorization": f"Bearer {clipboard(page)}"},
        }
        assert httpx.get(**call).status_code == 200
        page.reload()
        expect(page.locator("#secret")).to_have_count(0)
        page.get_by_role("button", name="Revoke").click()
        page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
        expect(page.get_by_text("The token was revoked.")).to_be_visible()
        assert httpx.get(**call).status_code == 401


def test_with_no_model_a_typo_is_marked_and_one_click_answers(new_page, tmp_path):
    with Installation(tmp_path).migrated() as steward:
        applied = steward.apply(shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))).stdout
        steward.serve()
        page = new_page(steward.url)
        page.goto(re.search(r"omar .*?(/invitation/\S+)", applied)[1])
        choose_password(page)
        page.wait_for_url("**/ai/chat")
        chat = Chat(page)
        chat.ask("salse by region")
        expect(chat.text.locator("strong")).to_have_text("salse")
        chat.button("sales by region").dblclick()
        expect(chat.last.locator(".badge")).to_have_text("Certified")
        expect(chat.turns).to_have_count(2)
