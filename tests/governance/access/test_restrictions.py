import pytest

from catalog.fields import Level
from catalog.info import ColumnInfo, SourceInfo, TableInfo
from governance.access import Access, Clearance
from governance.actors import Actor, EntryPoint
from governance.guard.policy import Policy, Restriction, Rule, TablePolicy
from governance.models import Role, User

ORDERS = TableInfo(1, "main", "orders", (ColumnInfo("id"), ColumnInfo("email")))
SHOP = SourceInfo(1, "shop", "sqlite", "main", {1: ORDERS})
HIDE, MASK, FILTER = Rule(hidden=frozenset({"email"})), Rule(masks={"email": "full"}), Rule(rows="id > 1")


@pytest.mark.parametrize(
    ("rules", "columns", "expected"),
    [
        ([Rule()], None, Restriction.NONE),
        ([Rule()], ["dropped"], Restriction.HIDDEN),
        ([HIDE], None, Restriction.HIDDEN),
        ([HIDE], ["id"], Restriction.NONE),
        ([MASK], None, Restriction.MASKED),
        ([MASK], ["id"], Restriction.NONE),
        ([FILTER], [], Restriction.FILTERED),
        ([MASK, Rule()], None, Restriction.NONE),
        ([HIDE, FILTER], ["email"], Restriction.MASKED),  # it is NULL outside the filter
        ([Rule(masks={"email": "partial"}, rows="id > 1")], None, Restriction.FILTERED | Restriction.MASKED),
    ],
)
def test_what_keeps_columns_from_being_seen_in_full(rules, columns, expected):
    access = Access({"shop": Policy(SHOP, {1: TablePolicy(ORDERS, tuple(rules))}, {})})
    assert access.restriction(1, columns) == expected
    assert access.sees_in_full(1, columns) == (expected == Restriction.NONE)


def test_a_table_without_a_grant_is_hidden():
    assert Access({}).restriction(1, []) == Restriction.HIDDEN


@pytest.mark.parametrize(("role", "manages"), [(Role.STEWARD, False), (Role.ADMIN, True)])
def test_an_admin_manages_every_level_but_reads_only_up_to_their_clearance(role, manages):
    actor = Actor(User(role=role, clearance=Level.INTERNAL), EntryPoint.PAGE)
    assert Clearance.to_read(actor).covers(Level.INTERNAL, None)
    assert not Clearance.to_read(actor).covers(Level.PUBLIC, Level.RESTRICTED)
    assert Clearance.to_manage(actor).covers(Level.RESTRICTED) == manages
