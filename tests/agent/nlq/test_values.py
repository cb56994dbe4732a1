from unittest.mock import Mock

from agent.nlq import certify, values
from governance.access import access_of
from governance.metrics.queries import MetricRunner
from tests.agent.nlq.catalogs import EVERYTHING, SHOP, TODAY, summary


def test_a_large_table_is_scanned_only_for_a_value_that_is_spelled_unusually(asker, monkeypatch):
    actor = asker()
    runner = MetricRunner(actor, access_of(actor))
    monkeypatch.setattr(values, "run_query", spy := Mock(wraps=values.run_query))
    for question, first_rows, queries in [
        ("orders in la-os", 100, 1),
        ("orders in laos", 0, 2),
        ("orders in la-os", 0, 3),
    ]:
        spy.reset_mock()
        monkeypatch.setattr(values, "FIRST_ROWS", first_rows)
        (found,) = certify(runner.access, question, today=TODAY, runner=runner).query.filters
        assert ([each.upper() for each in found.values], spy.call_count) == (["LAOS"], queries)


def test_a_value_that_is_made_of_the_languages_own_words_is_looked_up(monkeypatch):
    (city,) = (each for each in SHOP.dimensions if each.name == "city")
    monkeypatch.setattr(values, "unseen", Mock(return_value=set()))
    stored = [values.Stored(city, name, 1) for name in ("대전", "Growth")]
    monkeypatch.setattr(values, "look_up", Mock(return_value=stored))

    def reading(question):
        certified = certify(EVERYTHING, question, today=TODAY, runner=Mock())
        return certified and summary(certified.query)

    assert reading("대전 매출") == "order total, city=대전"
    assert reading("sales in the city growth") == "order total, city=Growth"
    assert reading("sales for Growth in 2024") is None
