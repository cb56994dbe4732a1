"""Metrics and threads that 0.2.0 itself has stored."""

import json

import pytest

from tests.catalog.engines import databases
from tests.support.installation import Installation, second_release

pytestmark = pytest.mark.slow
SCRIPT = """
CREATE TABLE stores (code INTEGER, city TEXT);
INSERT INTO stores VALUES (1, 'Seoul'), (1, 'Seoul');
CREATE TABLE sales (store INTEGER, region TEXT, amount INTEGER, sold TEXT);
INSERT INTO sales VALUES
    (1, 'north', 100, '2024-01-31'), (1, 'North ', 20, '2024-02-01'), (1, 'south', 3, '2023-02-01');
CREATE TABLE web_visits (guest INTEGER, day TEXT);
INSERT INTO web_visits VALUES (1, '20240101'), (2, '20240101'), (1, '20240201');
CREATE TABLE app_visits (guest INTEGER, day TEXT);
INSERT INTO app_visits VALUES (1, '20240101')
"""
SECTIONS = {
    "grants": [{"user": "ann", "table": "*", "reveal": "*"}],
    "joins": [{"table": "sales", "columns": ["store"], "target": "stores", "target_columns": ["code"]}],
    "metrics": [{"name": "revenue", "table": "sales", "aggregate": "SUM(amount)", "date_column": "sold"}],
    "dimensions": [
        {"name": "region", "table": "sales", "column": "region"},
        {"name": "city", "table": "stores", "column": "city"},
    ],
    "entity_kinds": [{"name": "channel"}],
    "entities": [
        {"kind": "channel", "key": key, "name": key, "tables": {"visits": f"{key}_visits"}} for key in ("web", "app")
    ],
    "role_metrics": [
        {"name": "guests", "kind": "channel", "role": "visits", "aggregate": "COUNT(DISTINCT guest)"}
        | {"date_column": "day", "date_format": "YYYYMMDD"}
    ],
}
# Each release's own test helpers know where its services are.
ASK = """
import json
from governance import actors
from governance.models import User
from tests.support.asking import ask, client_of
door = (getattr(actors, "Door", None) or actors.EntryPoint).REST
ann = actors.Actor(User.objects.get(username="ann"), door)
"""
BEFORE = """
threads = [ask(ann, "in 2024", ask(ann, "revenue by region")), ask(ann, "guests for web in 2024")]
print(json.dumps([[str(turn["thread_id"]), turn["results"][0]["rows"]] for turn in threads]))
"""
AFTER = """
from governance.workbench import jobs
job = jobs.Job.objects.get(kind="definition_check")
jobs.run_job(str(job.pk), job.attempt)
answers = [ask(ann, "by month", {{"thread_id": thread}}) for thread in {threads}]
def post(**body):
    found = client_of(ann).post("/api/v1/metrics/query", body, format="json", HTTP_HOST="localhost").json()
    return found.get("rows", found.get("message"))
queries = [post(metric="guests", group_by="channel"), post(metric="revenue", group_by="city")]
print(json.dumps([turn["results"][0]["rows"] for turn in answers] + queries))
"""


@pytest.mark.parametrize("database", ["embedded", "postgresql"])
def test_metrics_and_threads_carry_over_and_are_checked(request, tmp_path, database):
    variables = {} if database == "embedded" else {"DATABASE_URL": request.getfixturevalue("postgres").create()}
    old, url = second_release(tmp_path, **variables), databases.create(request, "sqlite", SCRIPT)
    sections = {name: [each | {"source": "s"} for each in entries] for name, entries in SECTIONS.items()}
    old.apply({"sources": [{"name": "s", "url": url}], "users": [{"name": "ann"}], **sections})
    threads, rows = zip(*json.loads(old.run("shell", "-v0", "-c", ASK + BEFORE).stdout), strict=True)
    assert rows[0] == [["north", 100], ["North ", 20]]

    new = Installation(old.home, **variables)
    new.token("ann")  # any command upgrades
    revenue, guests, by_channel, by_city = json.loads(
        new.run("shell", "-v0", "-c", ASK + AFTER.format(threads=threads)).stdout
    )
    assert [(month, region.lower(), sum_) for month, region, sum_ in revenue if sum_] == [
        ("2024-01-01", "north", 100),
        ("2024-02-01", "north", 20),
    ]
    assert [row[-2:] for row in guests if row[-1]] == [["2024-01-01", 2], ["2024-02-01", 1]]
    assert by_channel == [["web", 2], ["app", 1]]
    assert "twice" in by_city
