from catalog.engines import ENGINES
from governance.gateway import run_query


def test_text_is_read_as_a_day_in_either_form(store, asker):
    day, actor = ENGINES[store.engine].dates.from_text.format("written"), asker()
    for written in ("20240229", "2024-02-29", "2024-02-29 23:59:59", "20240229235959"):
        sql = f"SELECT {day} FROM (SELECT TRIM('{written}') AS written) AS t"
        assert run_query(actor, "store", sql).rows == [["2024-02-29"]], written
