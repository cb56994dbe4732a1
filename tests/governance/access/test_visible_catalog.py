from dataclasses import dataclass, replace

from catalog.info import ColumnInfo, EntityInfo, SourceInfo, TableInfo
from catalog.sql.types import OwnType
from governance.access.visible_catalog import visible_source
from governance.guard.policy import Policy, Rule, TablePolicy

ORDERS = TableInfo(1, "main", "orders", (ColumnInfo("id"), ColumnInfo("cost")), description="One row an order")
SHOP = SourceInfo(1, "shop", "sqlite", "main", {1: ORDERS}, description="The shop")


def seen(source, **limits):
    return visible_source(Policy(source, {1: TablePolicy(source.tables[1], (Rule(**limits),))}, {}))


def with_new_field(kind):
    @dataclass(frozen=True, eq=False)
    class Extended(kind):
        added: tuple[str, ...] = ("secret",)

    return Extended


def test_a_new_field_or_collection_is_hidden_until_it_is_listed():
    table = with_new_field(TableInfo)(1, "main", "orders", ORDERS.columns)
    entity = with_new_field(EntityInfo)("eu", "Europe", tables={"orders": 1})
    source = with_new_field(SourceInfo)(1, "shop", "sqlite", "main", {1: table}, entities=(entity,))
    assert repr(source).count("secret") == 3
    assert seen(source).entities[0].tables == {"orders": 1}
    assert "secret" not in repr(seen(source))


def test_it_keeps_descriptions_and_drops_hidden_columns():
    shop = seen(SHOP, hidden=frozenset({"cost"}))
    assert (shop.description, shop.tables[1].description) == ("The shop", "One row an order")
    assert list(shop.tables[1].column_named) == ["id"]


def test_it_leaves_out_the_url_and_the_types_which_name_hidden_columns():
    money = OwnType("main.money", "main", "money", bare=True, columns=[["main", "orders", "cost"]])
    shop = seen(replace(SHOP, url="sqlite:///shop.db", types=(money,)), hidden=frozenset({"cost"}))
    assert (shop.url, shop.types) == ("", ())
