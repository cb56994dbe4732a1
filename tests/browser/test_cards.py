import json
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.driving import Wire
from tests.support.model_server import Say, call
from tests.support.programs import wait_until


def terms(chat):
    return [term["name"] for term in chat.page.request.get("/api/v1/glossary").json()["results"]]


def propose(chat, scripted, name, definition="A word."):
    scripted.script(call("create_glossary_term", name=name, definition=definition), "That is settled.")
    chat.ask(f"please define {name}", "waiting")


def assert_closed(chat, name, words):
    expect(chat.turns.first).to_contain_text(words)
    expect(chat.card).to_have_count(0)
    expect(chat.turns.first.locator(".badge, .confidence")).to_have_count(0)
    assert name not in terms(chat)


@pytest.fixture
def admin(new_chat):
    return new_chat("admin").open()


def test_a_card_shows_its_arguments_as_text_outlives_a_reload_and_runs_on_confirm(admin, scripted):
    propose(admin, scripted, "churn", "<b>Left</b> us\n  **twice**\u202e")
    admin.box.press("Enter")
    admin.page.reload()
    expect(admin.card.get_by_role("heading")).to_have_text("Add a glossary term")
    assert admin.card.locator("dd").all_text_contents() == ["churn", "<b>Left</b> us\n  **twice**U+202E"]
    expect(admin.last.locator(".badge, .confidence")).to_have_count(0)
    assert "churn" not in terms(admin)

    admin.box.press("Shift+Tab")
    expect(admin.button("Confirm")).to_be_focused()
    admin.page.keyboard.press("Enter")
    expect(admin.text).to_contain_text("That is settled.")
    admin.wait()
    expect(admin.card).to_have_count(0)
    assert "churn" in terms(admin)


def test_a_declined_card_changes_nothing(admin, scripted):
    propose(admin, scripted, "declined")
    admin.button("Cancel").click()
    assert_closed(admin, "declined", "Cancelled. This was not done.")


def test_a_new_message_cancels_the_card(admin, scripted):
    propose(admin, scripted, "overtaken")
    admin.ask("member count")
    assert_closed(admin, "overtaken", "Cancelled. This was not done.")


def test_an_expired_card_says_so(admin, scripted, demo):
    propose(admin, scripted, "late")
    with closing(sqlite3.connect(demo.home / "steward.sqlite3", timeout=30)) as database, database:
        database.execute("UPDATE agent_action SET expires_at = '2020-01-01 00:00:00'")
    admin.button("Confirm").click()
    assert_closed(admin, "late", "The card expired")


def test_a_decision_whose_receipt_was_lost_runs_once_and_the_next_card_follows(new_chat, scripted):
    chat = new_chat("admin", own_tab=True)
    wire = Wire(chat.page)
    calls = [("create_glossary_term", {"name": name, "definition": "A word."}) for name in ("first", "second")]
    scripted.script(Say(calls=calls))
    chat.open().ask("please define two words", "waiting")
    wire.deaf = True
    chat.button("Confirm").click()
    expect(chat.button("Confirm")).to_be_disabled()
    expect(chat.button("Cancel")).to_be_disabled()
    wait_until(lambda: chat.page.title() and any(json.loads(frame)["type"] == "done" for frame in wire.lost))
    wire.cut()
    wire.mend()
    expect(chat.card.locator("dd").first).to_have_text("second")
    expect(chat.button("Confirm")).to_be_enabled()
    expect(chat.text.locator("p")).to_have_count(1)
    assert {"first", "second"} & set(terms(chat)) == {"first"}
