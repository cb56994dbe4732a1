"""Marts that 0.2.0 itself has built, in its home and in its backup."""

import json

import pytest

from tests.catalog.engines.databases import change
from tests.support.installation import Installation, second_release

pytestmark = pytest.mark.slow
SALES = """
CREATE TABLE sales (id int, month timestamp, amount numeric(12, 2), fee money, wait interval);
INSERT INTO sales VALUES (1, '1998-01-01', 0.10, 1000.5, '1 day'), (2, '1998-03-01', 0.20, 2, '2 hours');
"""
START = """
import json
from django.apps import apps
from governance import actors
from governance.gateway import run_query
from governance.models import User
SavedQuery = apps.get_model("workbench.SavedQuery")
door = (getattr(actors, "Door", None) or actors.EntryPoint).COMMAND  # both releases run this
ann = actors.Actor(User.objects.get(username="ann"), door, metered=False)
"""
BUILD = """
from governance.workbench import jobs, marts, saved_queries
marts.create_mart(ann, "매출", "data", "SELECT * FROM sales", key_columns=["id"], change_column="month")
job = jobs.Job.objects.get(kind="mart_refresh")
jobs.run_job(str(job.pk), job.attempt)
saved_queries.save(ann, name="q", source="@marts", sql="SELECT strftime('%Y-%m', month), id / 2 FROM 매출 ORDER BY id")
"""
SAVED = 'print(json.dumps(run_query(ann, "@marts", SavedQuery.objects.get().sql).rows))'
TOTALS = "SELECT sum(amount), sum(fee), sum(wait) FROM 매출 WHERE month BETWEEN '1998-01-01' AND '1998-03-01'"


def python(site, code):
    return json.loads(site.run("shell", "-v0", "-c", START + code).stdout)


def test_a_home_and_its_backups_open_whole_without_their_source(tmp_path, postgres):
    old, url = second_release(tmp_path), postgres.create(SALES)
    grants = [{"user": "ann", "source": "data", "table": "*"}]
    old.apply({"sources": [{"name": "data", "url": url}], "users": [{"name": "ann"}], "grants": grants})
    before = python(old, BUILD + SAVED)
    change(url, "DROP TABLE sales")
    old.run("backup", tmp_path / "by_old")
    Installation(old.home).run("backup", tmp_path / "by_new")

    for site in (Installation(tmp_path / name) for name in ("home", "by_old", "by_new")):
        totals = json.loads(site.run("query", "--user=ann", "--source=@marts", "--json", TOTALS).stdout)
        assert totals["rows"] == [["0.3", "1002.50", "1 day 02:00:00"]]
        assert python(site, SAVED) == before == [["1998-01", 0], ["1998-03", 1]]
        assert not list(site.home.glob("marts.sqlite3*"))
