import pytest

from agent.models import Event, Result, Turn
from governance.models import User
from governance.runtime.db import select
from tests.support.asking import ask


@pytest.mark.parametrize("model", [Turn, Event, Result, User])
def test_instances_read_by_hand_hold_what_the_orms_do(shop, model):
    ask(shop.mina, "sales by region")

    def held(rows):
        return [[repr(getattr(row, field.attname)) for field in model._meta.concrete_fields] for row in rows]

    assert held(select(model, "ORDER BY id")) == held(model.objects.order_by("id")) != []
