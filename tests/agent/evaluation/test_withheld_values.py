"""The values in someone else's answer key are data, and so is the question that names them."""

import json
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from agent.evaluation import runs
from agent.models.evaluation import EvaluationRun
from catalog.errors import Invalid
from catalog.models import Source
from fewshot.evaluation import cases
from fewshot.models import EvaluationCase, EvaluationSet
from governance import curation
from governance.models import Grant
from portal.admin.base import admin_url
from tests.agent.evaluation.conftest import JSONL
from tests.support.asking import client_of
from tests.support.jobs import run_jobs
from tests.support.model_server import decline

KEY = "SELECT id FROM customers WHERE name = 'Dana Park'"
LINE = json.dumps({"id": "her", "db": "shop", "question": "Is Dana Park among the customers?", "gold_sql": KEY})


def imported(shop, writer):
    curation.save(shop.root, shop.tess.user, relations={"stewarded_sources": Source.objects.all()})
    made = curation.save(writer, EvaluationSet(name="Main"))
    cases.import_cases(writer, made, f"{JSONL}\n{LINE}")
    return made


@pytest.mark.parametrize(("writer", "granted"), [("sam", False), ("sam", True), ("root", False)])
def test_they_are_shown_only_to_their_writer_or_with_the_data(shop, client, model, writer, granted):
    made = imported(shop, getattr(shop, writer))
    if granted:
        Grant.objects.create(user=shop.root.user, source=Source.objects.get())
    model.script(*[decline()] * 4)
    run = runs.start_run(shop.root, made, user=shop.omar.user)
    run_jobs()
    assert runs.progress(run) == (4, 4)
    client.force_login(shop.root.user)
    shown = granted or writer == "root"
    for path in (admin_url(EvaluationCase), "/api/v1/evaluation-cases", f"/api/v1/evaluation-runs/{run.pk}/results"):
        text = client.get(path).text
        assert ("Dana" in text, "Largest order" in text) == (shown, True), path
    assert ("Dana" in client.get(admin_url(EvaluationRun, "change", run.pk)).text) == shown
    assert ("(1 with values" in client.get(admin_url(EvaluationSet)).text) != shown


def test_a_steward_without_a_grant_neither_finds_nor_replaces_them(shop):
    made = imported(shop, shop.sam)
    assert client_of(shop.tess).get("/api/v1/evaluation-cases", {"search": "Dana"}).json()["count"] == 0
    with pytest.raises(Invalid, match="someone else's case"):
        cases.import_cases(shop.tess, made, LINE)


def test_an_upgrade_leaves_each_case_with_its_writer(shop):
    imported(shop, shop.tess)
    EvaluationCase.objects.update(written_by=None)
    assert cases.visible_cases(shop.tess).count() == 3
    import_module("fewshot.migrations.0004_case_writers").find_writers(apps, SimpleNamespace(connection=connection))
    assert cases.visible_cases(shop.tess).count() == 4
