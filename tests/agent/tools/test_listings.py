import pytest

from agent.tools.listings import listing


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, None], "integer"),
        ([None, True], "boolean"),
        ([0.5, 1], "float"),
        ([1, 0.5], "float"),
        ([1, "all"], "text"),
        (["b", ["a"]], "json"),
        ([None], "text"),
    ],
)
def test_a_column_is_typed_by_all_of_its_values(values, kind):
    table = listing(None, ["value"], [[value] for value in values], fingerprint={})
    assert [column.type for column in table.columns] == [kind]
