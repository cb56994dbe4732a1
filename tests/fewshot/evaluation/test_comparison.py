import random
from zoneinfo import ZoneInfo

import pytest

from fewshot.evaluation.comparison import Table, compare


def table(rows, kind="other", **options):
    return Table([kind] * (len(rows[0]) if rows else 1), rows, **options)


@pytest.mark.parametrize(
    ("key", "answer", "expected"),
    [
        ([[1, "a"], [2, "b"]], [["b", 2], ["a", 1]], "same"),
        ([[1, "a"], [2, "b"]], [[1, "b"], [2, "a"]], "values"),
        ([[1, 2], [2, 3], [3, 1]], [[2, 1], [3, 2], [1, 3]], "same"),
        ([[1, 2], [2, 1], [3, 3]], [[1, 2], [2, 3], [3, 1]], "values"),
        ([["a"], ["a"], ["b"]], [["a"], ["b"], ["b"]], "values"),
        ([["a"], ["a"]], [["a"]], "row_count"),
        ([["a"]], [[7, "a"]], "extra_columns"),
        ([[7]], [[5, 6, 7, 8]], "too_wide"),
        ([["a"]], [[1, "a"], [2, "a"]], "row_count"),
        ([[7, "a"]], [["a"]], "missing_columns"),
        ([[7, 7]], [[7, 8]], "values"),
        ([[None], [1], ["a"]], [["a"], [None], [1.0]], "same"),
        ([["a", 0.3], ["b", 0.1 + 0.2]], [["a", 0.1 + 0.2], ["b", 0.3]], "same"),
        ([], [], "same"),
    ],
)
def test_rows_stay_whole_in_any_order_of_rows_and_columns(key, answer, expected):
    assert compare([table(key)], table(answer)) == expected


@pytest.mark.parametrize(
    ("one", "other", "kind", "right"),
    [
        (3, "3.000", "decimal", True),
        (10 / 3, "3.3333333333333333", "decimal", True),
        (10 / 3, "3.33", "decimal", True),
        (1 / 6, 0.17, "float", True),
        (123456.78, 123456.79, "float", True),
        (0, 1e-17, "float", True),
        ("NaN", "NaN", "float", True),
        (10 / 3, 3, "float", False),
        (10 / 3, 3.3, "float", False),
        (0.004, "0.00", "decimal", False),
        (0.25, 25, "float", False),
        ("1234567.25", "1234567.26", "decimal", False),
        (10**9, 10**9 + 1, "integer", False),
        (10**9, 10**9 + 1.0, "float", False),
        (10**30, 10**30 + 1, "integer", False),
        (None, 0, "integer", False),
        (None, "", "text", False),
        (True, 1, "boolean", True),
        ("2024", 2024, "text", True),
        ("007", 7, "text", False),
        ("1.10", "1.1", "text", False),
        ("Ada", "ada", "text", False),
        ("2024-01-01", "2024-01-01 00:00:00", "text", True),
        ("2024-01-01", "2023-12-31T15:00:00+00:00", "timestamptz", True),
        ("2024-01-01", "2024-01-01T00:00:01", "timestamp", False),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "json", True),
    ],
)
def test_values_may_differ_in_form_only(one, other, kind, right):
    for key, answer in ((one, other), (other, one)):
        assert compare([table([[key]], kind)], table([[answer]], kind), ZoneInfo("Asia/Seoul")).right is right


@pytest.mark.parametrize(("order", "expected"), [("abcd", "same"), ("acbd", "same"), ("bacd", "order")])
def test_only_rows_that_tie_may_change_places(order, expected):
    key = table([[name] for name in "abcd"], sorted_by=[[1], [2], [2], [3]])
    assert compare([key], table([[name] for name in order])) == expected


def test_any_alternative_will_do_but_no_truncated_result():
    assert compare([table([[1]]), table([[2]])], table([[2]])).right
    assert compare([table([[1]])], table([[1]], truncated=True)) == "truncated"
    assert compare([table([[1]], truncated=True)], table([[1]])) == "truncated"


def test_wide_results_whose_columns_all_hold_the_same_values_are_told_apart(monkeypatch):
    monkeypatch.setattr("fewshot.evaluation.comparison.SPARE_CELLS", 200_000)
    chance = random.Random(1)
    rows = [list(row) for row in zip(*(chance.sample([0, 1] * 15, 30) for _ in range(24)), strict=True)]
    places = chance.sample(range(24), 24)
    shuffled = chance.sample([[row[place] for place in places] for row in rows], 30)
    assert compare([table(rows)], table(shuffled)) == "same"
    other = next(row for row in shuffled if row[0] != shuffled[0][0])
    shuffled[0][0], other[0] = other[0], shuffled[0][0]
    assert compare([table(rows)], table(shuffled)) == "values"


def test_a_search_among_interchangeable_columns_ends(monkeypatch):
    monkeypatch.setattr("fewshot.evaluation.comparison.SPARE_CELLS", 0)
    rows = [[int(row == place) for place in range(20)] for row in range(20)]
    clash = [[*row[:-1], int(number == 0)] for number, row in enumerate(rows)]
    assert compare([table(rows)], table(rows[::-1])) == "same"
    assert compare([table(rows)], table(clash)) == "values"
