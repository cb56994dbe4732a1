"""What was stored under one policy is not shown under another."""

import json

import pytest

from agent.turns import events, threads
from catalog.errors import Refused
from governance.models import Grant, User
from tests.support.asking import ask
from tests.support.model_server import sql

CHANGES = {
    "grant removed": lambda: Grant.objects.filter(table__name="customers").delete(),
    "column hidden": lambda: Grant.objects.filter(table__name="customers").update(hide=["audit_note", "name"]),
    "column masked": lambda: Grant.objects.filter(table__name="customers").update(mask={"name": "full"}),
    "attribute changed": lambda: User.objects.filter(username="mina").update(attributes={"region": "south"}),
    "group left": lambda: User.objects.get(username="mina").groups.clear(),
}


@pytest.fixture
def answered(shop, model):
    model.script(sql("SELECT name FROM customers WHERE id = 1"), "It is Ada.")
    return ask(shop.mina, "Who is first?")


@pytest.mark.parametrize("change", CHANGES)
def test_a_policy_change_withholds_the_result_and_text_everywhere(shop, model, answered, change):
    model.script("As I said, Ada.", "Hello.")
    echoed = ask(shop.mina, "Say that again", after=answered)
    CHANGES[change]()

    for turn in (answered, echoed):
        shown = events.show_turn(shop.mina, turn["turn_id"])
        replay = events.events_after(shop.mina, turn["turn_id"], 0)
        assert (shown["withheld"], shown["results"]) == (True, [])
        assert "Ada" not in json.dumps([shown, replay])
        assert [event["seq"] for event in replay] == list(range(1, turn["seq"] + 1))
    with pytest.raises(Refused):
        threads.export_result(shop.mina, answered["results"][0]["id"])
    model.script("Hello.")
    ask(shop.mina, "And now?", after=answered)
    assert "Ada" not in model.seen()


def test_a_change_to_another_table_or_an_unused_attribute_withholds_nothing(shop, answered):
    Grant.objects.filter(table__name="orders").delete()
    User.objects.filter(username="mina").update(attributes={"region": "north", "floor": 3})
    assert events.show_turn(shop.mina, answered["turn_id"]) == answered
