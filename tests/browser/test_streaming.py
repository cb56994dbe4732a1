import threading

import pytest
from playwright.sync_api import expect

from tests.browser.driving import Wire
from tests.support.model_server import Say, sql
from tests.support.programs import wait_until

BEGINNING = "I counted them."
WHOLE = "I counted them. It took me only a moment to find that there are 25 nations."


@pytest.fixture
def release(scripted):
    """Scripts a query and an answer that pauses before its last words, until this event is set."""
    event = threading.Event()
    answer = Say(WHOLE.removesuffix(" 25 nations."), hold=event, rest=" 25 nations.")
    scripted.script(sql("SELECT COUNT(*) AS nations FROM nation", source="tpch"), answer)
    yield event
    event.set()


def begin(chat):
    chat.send("count the countries on the map")
    expect(chat.text).to_contain_text(BEGINNING)


def assert_whole_and_once(chat):
    expect(chat.text).to_have_text(WHOLE)
    chat.wait()
    expect(chat.turns).to_have_count(1)
    assert chat.rows() == [["25"]]


def test_the_table_and_the_first_words_come_before_the_end(chat, release):
    begin(chat)
    assert chat.rows() == [["25"]]
    expect(chat.last.get_by_text("run_select_query")).to_be_hidden()
    chat.last.get_by_text("1 step").click()
    release.set()
    assert_whole_and_once(chat)
    expect(chat.last.get_by_text("run_select_query")).to_be_visible()
    expect(chat.last.locator(".badge")).to_have_text("Model")


def test_stop_ends_the_turn_and_frees_the_thread(chat, release):
    begin(chat)
    chat.button("Stop").click()
    chat.wait("cancelled")
    expect(chat.last).to_contain_text("Stopped")
    chat.ask("top 3 nations by order total")


def test_a_dropped_connection_loses_nothing(new_chat, release):
    chat = new_chat(own_tab=True)
    wire = Wire(chat.page)
    begin(chat.open())
    wire.cut()
    expect(chat.page.get_by_text("Reconnecting")).to_be_visible()
    release.set()
    wire.mend()
    assert_whole_and_once(chat)
    expect(chat.page.get_by_text("Reconnecting")).to_be_hidden()


def test_a_reload_in_the_middle_loses_nothing(chat, release):
    begin(chat)
    chat.box.fill("half a thought")
    chat.page.reload()
    expect(chat.text).to_contain_text(BEGINNING)
    expect(chat.button("Stop")).to_be_visible()
    release.set()
    assert_whole_and_once(chat)
    expect(chat.box).to_have_value("half a thought")


@pytest.mark.parametrize("reload", [False, True])
def test_a_message_whose_receipt_was_lost_runs_once(new_chat, release, scripted, reload):
    chat = new_chat(own_tab=True)
    wire = Wire(chat.page)
    chat.open()
    wire.deaf = True
    release.set()
    chat.send("count the countries on the map")
    wait_until(lambda: chat.page.title() and wire.lost)  # Playwright delivers frames only during its own calls
    wire.cut()
    if reload:
        chat.page.reload()
    wire.mend()
    assert_whole_and_once(chat)
    assert len(scripted.requests) == 2


def test_a_refused_message_returns_to_the_composer(chat, new_chat, release):
    chat.ask("top 3 nations by order total")
    other_tab = new_chat(own_tab=True)
    other_tab.page.goto(chat.page.url)
    other_tab.wait()
    begin(chat)
    other_tab.send("and one more thing")
    expect(other_tab.page.get_by_role("alert")).not_to_be_empty()
    expect(other_tab.box).to_have_value("and one more thing")
    expect(other_tab.turns).to_have_count(1)


def test_a_login_that_ended_while_offline_asks_for_another(new_chat):
    chat = new_chat(own_tab=True)
    wire = Wire(chat.page)
    chat.open().ask("top 3 nations by order total")
    chat.page.context.clear_cookies()
    wire.cut()
    expect(chat.page.get_by_role("link", name="Log in again")).to_be_visible()
