import json
from importlib import import_module
from io import StringIO
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from agent.evaluation import reports, runs
from catalog.cancellation import Cancellation
from catalog.errors import Invalid
from catalog.models import Source, Table
from fewshot.evaluation import cases
from fewshot.evaluation.cases import read_cases
from fewshot.models import EvaluationCase, EvaluationSet
from governance import curation
from governance.workbench import jobs
from governance.workbench.models import jobs as models_jobs
from tests.agent.evaluation.conftest import COUNT, JSONL
from tests.support.asking import client_of
from tests.support.jobs import run_jobs
from tests.support.model_server import Fail, decline, sql

RUNS = "/api/v1/evaluation-runs"
NO = decline()
MOST = "SELECT max(amount) AS marker FROM orders"


@pytest.fixture
def main(shop):
    made = curation.save(shop.sam, EvaluationSet(name="Main"))
    cases.import_cases(shop.sam, made, JSONL)
    return made


def test_answers_in_another_order_are_counted_apart_and_so_are_those_of_earlier_runs(shop, main):
    run = runs.start_run(shop.sam, main)
    for result, reason in zip(run.results.all(), ["order", "values", "row_count"], strict=True):
        run.results.filter(pk=result.pk).update(verdict="wrong", reason=reason)
    migration = import_module("agent.migrations.0004_declines_and_reordered_answers")
    migration.count_order_apart(apps, SimpleNamespace(connection=connection))
    total = client_of(shop.sam).get(f"{RUNS}/{run.pk}/report").json()["total"]
    assert (total["cases"], total["right"], total["wrong"], total["reordered"]) == (3, 0, 2, 1)


def test_wilson_intervals_match_published_ones():
    assert reports.wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert reports.wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_a_bad_line_is_named(shop):
    for line, fault in {
        "{": "not a JSON object, from column 2",
        '{"db": "SHOP", "question": "Why?"}': "db must name.*shop",
        '{"db": "shop", "question": " "}': "question",
        '{"db": "shop", "question": "Why?", "sql": "SELECT 1"}': "no gold_sql",
        '{"db": "shop", "question": "Why?", "gold_sql": [1]}': "gold_sql",
        '{"db": "shop", "question": "Why?", "gold_sql": {}}': "gold_sql",
        '{"db": "shop", "question": "Why?", "id": "sky"}': "repeats line 3",
    }.items():
        with pytest.raises(Invalid, match=f"Line 5: .*{fault}"):
            read_cases(f"{JSONL}\r\n\r\n{line}", Source.objects.all())
    with pytest.raises(Invalid, match="JSON array"):
        read_cases(f"[{JSONL}]", Source.objects.all())
    (case,) = read_cases('{"DB": "shop", "Question": "Why?", "Gold_SQL": "SELECT 1"}', Source.objects.all()).values()
    assert case.gold_sql == ["SELECT 1"]


def test_a_run_stops_in_an_outage_and_resumes_without_repeating_a_case(shop, main, model, monkeypatch):
    monkeypatch.setattr(runs, "SLICE", 0)
    api = client_of(shop.sam)
    url = f"{RUNS}/{api.post(RUNS, {'set': main.pk}, format='json').json()['id']}"
    assert api.post(f"{url}/cancel").json()["state"] == "unfinished"
    api.post(f"{url}/resume")
    model.script(sql(COUNT), "Done.", Fail(400))
    assert [job.status for job in run_jobs()] == ["done", "failed"]
    stopped = api.get(url).json()
    assert (stopped["state"], stopped["scored"], "400" in stopped["error"]) == ("unfinished", 1, True)

    model.script(NO, sql("SELECT 1"), "Done.")
    api.post(f"{url}/resume")
    run_jobs()
    assert "How many orders came" not in model.seen()
    assert [line["verdict"] for line in api.get(f"{url}/results").json()["results"]] == ["right", "wrong", "right"]
    total = api.get(f"{url}/report").json()["total"]
    assert (total["accuracy"], total["wrong"], total["calls"]) == (2 / 3, 1, 6)  # one call was about unknown words
    assert api.post(f"{url}/resume").status_code == 409


def test_a_dead_workers_run_goes_on_where_it_was(shop, main, model):
    run = runs.start_run(shop.sam, main)
    model.script(sql(COUNT), "Done.", NO, NO)
    runs.advance(shop.sam, run, Cancellation())
    models_jobs.Job.objects.update(status="running", attempt=1, lease_until=timezone.now())
    jobs.sweep()
    run_jobs()
    assert [line.verdict for line in reports.lines(shop.sam, run)] == ["right", "declined", "right"]
    assert len(model.requests) == 4


def test_nobody_gains_access_by_choosing_a_user(shop, main, model, client):
    sam, tess, root = map(client_of, (shop.sam, shop.tess, shop.root))
    for name in ("mina", "nobody"):
        assert sam.post(RUNS, {"set": main.pk, "user": name}, format="json").status_code == 403
    assert tess.post(RUNS, {"set": main.pk}, format="json").status_code == 400
    assert [tess.get(f"/api/v1/evaluation-{what}").json()["count"] for what in ("sets", "cases")] == [0, 0]
    pk = root.post(RUNS, {"set": main.pk, "user": "omar"}, format="json").json()["id"]
    model.script(NO, sql(MOST), "Done.", NO)
    run_jobs()
    assert sam.get(f"{RUNS}/{pk}/results").status_code == 404
    line = root.get(f"{RUNS}/{pk}/results").json()["results"][1]
    assert (line["verdict"], line["sql"]) == ("right", None)
    client.force_login(shop.root.user)
    page = client.get(f"/admin/agent/evaluationrun/{pk}/change/").text
    assert "is withheld" in page
    assert "66.7%" in page
    assert "AS marker" not in page
    assert "Main: 2 of 3 right" in (home := client.get("/admin/").text)
    assert "<b>66.7%</b>" in home
    client.force_login(shop.sam.user)
    assert "Accuracy has not been measured yet" in client.get("/admin/").text


def test_cases_above_a_stewards_clearance_are_neither_seen_nor_deleted(shop, main):
    orders = Table.objects.get(name="orders")
    orders.level = 3
    curation.save(shop.root, orders)
    assert [case.label for case in cases.visible_cases(shop.sam)] == ["sky"]
    assert client_of(shop.sam).delete(f"/api/v1/evaluation-sets/{main.pk}").status_code == 403


def test_the_form_imports_all_of_a_file_or_nothing_and_starts_a_run(shop, client):
    def upload(url, text):
        return client.post(url, {"name": "Main", "file": SimpleUploadedFile("q.jsonl", text.encode("utf-8-sig"))})

    client.force_login(shop.sam.user)
    sets = "/admin/fewshot/evaluationset"
    assert "Line 2: gold_sql" in upload(f"{sets}/add/", JSONL.replace("(amount) FROM orders", "(x) FROM gone")).text
    assert not EvaluationSet.objects.exists()
    upload(f"{sets}/add/", JSONL)
    pk = EvaluationSet.objects.get().pk
    upload(f"{sets}/{pk}/change/", JSONL.replace("easy", "hard"))
    assert [case.category for case in EvaluationCase.objects.all()] == ["hard", "", "trivia"]

    add = "/admin/fewshot/evaluationcase/add/"
    assert COUNT in client.get(add, {"gold_sql": COUNT}).text
    fields = {"set": pk, "source": Source.objects.get(name="shop").pk, "question": "And?"}
    client.post(add, fields | {"gold_sql": f"{COUNT}\r\n-- or\r\n{MOST}"})
    assert EvaluationCase.objects.last().gold_sql == [COUNT, MOST]
    assert "0 of 4 scored" in client.post(f"{sets}/{pk}/run/", {"user": shop.sam.user.pk}, follow=True).text


def test_the_command_compares_two_models_resumes_and_sets_the_exit_status(shop, model, tmp_path, monkeypatch):
    monkeypatch.setattr("portal.management.server.migrate", lambda: None)
    (tmp_path / "q.jsonl").write_text(JSONL)
    arguments = [tmp_path / "q.jsonl", "--user=omar", "--model=openai:a", "--model=openai:b", "--min-accuracy=0.9"]

    def evaluate(*more):
        out = StringIO()
        with pytest.raises(CommandError) as ended:
            call_command("evaluate", *arguments, *more, stdout=out, stderr=StringIO())
        return ended.value.returncode, out.getvalue()

    model.script(sql(COUNT), "Done.", NO, NO, NO, Fail(400))
    assert evaluate()[0] == 1
    model.script(NO, sql(MOST), "Done.")
    status, printed = evaluate("--resume", "--json")
    assert {request["model"] for request in model.requests} == {"b"}
    first, second = json.loads(printed)["runs"]
    assert (status, first["total"]["right"], second["total"]["declined"]) == (4, 2, 1)
    assert [(line["id"], line["sql"]) for line in second["changes"]["fixed"]] == [("most", MOST)]
    assert [line["id"] for line in second["changes"]["broken"]] == ["count"]
    model.script(*[NO] * 6)
    assert "33.3%" in evaluate("--resume")[1]
