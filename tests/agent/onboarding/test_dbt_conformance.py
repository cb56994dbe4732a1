import pytest

from tests.support import metricflow

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not metricflow.DATA.exists(), reason="MetricFlow's cases are not beside the checkout"),
]


@pytest.mark.parametrize("engine", metricflow.AIMS)
def test_an_imported_project_gives_metricflows_rows(db, tmp_path, request, engine):
    server = {"postgresql": "postgres", "mysql": "mysql"}.get(engine)
    url = metricflow.create_database(engine, tmp_path, server and request.getfixturevalue(server))
    actor, _printed = metricflow.import_project(engine, url, tmp_path)
    score = metricflow.score(actor, engine, metricflow.cases())
    assert score.matched >= metricflow.AIMS[engine] * score.cases, score.differences
