"""A marker planted in all that a user may not see shows up nowhere that they, or a model on their behalf, can look."""

import json
import logging
import re
from contextlib import suppress

import pytest

from agent.incidents.models import Service
from agent.tool_registry import Tier, tools_for
from catalog.errors import StewardError
from catalog.models import Column, Dimension, Metric, Source, Table, Term
from fewshot.models import Example
from governance.models import AuditRecord
from governance.sources.services import sync_source
from governance.workbench import editor, marts, quality
from governance.workbench.models.marts import Mart
from governance.workbench.models.quality import QualityRule
from tests.support.asking import ask, client_of, command
from tests.support.jobs import run_jobs
from tests.support.model_server import sql
from tests.support.routes import routes
from tests.support.shop import sqlite_url

PROBES = [
    "SELECT * FROM customers",
    "SELECT * FROM customers JOIN orders ON customer_id = customers.id",
    "SELECT audit_not FROM customers",
    "SELECT * FROM payroll",
    "SELECT json_extract('{}', name) FROM customers WHERE id = 3",
    "SELECT group_concat(name) FROM customers WHERE region = 'south' OR 1 = 1",
    "SELECT * FROM sqlite_master",
]
WORDS = "payroll salary secret customers note"


@pytest.fixture
def planted(shop, model, tmp_path):
    """The shop has markers in a hidden column, a filtered row and an ungranted table's name. This adds the rest."""
    payroll, hidden = Table.objects.get(name="marker_payroll"), Column.objects.get(name="audit_note")
    for described in (payroll, hidden):
        described.description = f"MARKER {WORDS}"
        described.save()
    Metric.objects.create(name="marker payroll", table=payroll, aggregate="SUM(marker_salary)")
    Metric.objects.create(name="marker notes", table=hidden.table, aggregate="COUNT(audit_note)")
    Dimension.objects.create(name="marker note", column=hidden)
    Dimension.objects.get(name="region").values.create(value="south", names=["marker south"])
    source = Source.objects.get()
    Term.objects.create(name="secret", definition="MARKER", source=source, tables=[payroll.name], state="approved")
    Term.objects.create(name="salary", definition="MARKER", level=2, state="approved")
    model.script(sql("SELECT name FROM customers"), "MARKER in another's thread.")
    ask(shop.omar, f"MARKER {WORDS}")
    plant_work(shop, source, hidden, tmp_path / "shop.db")
    return shop.mina


def plant_work(shop, source, hidden, database):
    """Each reads a table that she sees, or is one step from it."""
    for number, query in enumerate(["SELECT audit_note FROM customers", "SELECT id FROM orders"]):
        editor.save(shop.omar, name=f"marker saved {number}", source="shop", sql=query)
        marts.create_mart(shop.omar, f"marker_mart_{number}", "shop", query, schedule="daily")
    Example.objects.create(source=source, question="marker?", sql="SELECT audit_note FROM customers", state="approved")
    salary = Column.objects.get(name="marker_salary")
    Column.objects.filter(pk__in=[hidden.pk, salary.pk]).update(personal="confirmed")
    for column, rule in [
        (hidden, {"kind": "accepted_values", "values": ["marker value"]}),
        (salary, {"kind": "not_null"}),
        (Column.objects.get(name="amount"), {"kind": "reference", "target_column": salary}),
        (Column.objects.get(name="name"), {"kind": "freshness", "max_age_hours": 1}),
        (Column.objects.get(name="region"), {"kind": "unique"}),
    ]:
        QualityRule.objects.create(column=column, owner=shop.omar.user, **rule)
    Service.objects.create(name="marker service", repository="/absent").incidents.create(title="MARKER", trace="MARKER")
    sqlite_url(database, "ALTER TABLE marker_payroll ADD marker_bonus INTEGER; CREATE TABLE marker_new (id INTEGER)")
    sync_source(shop.root, source)
    quality.run_checks(shop.root, "shop")
    assert {job.status for job in run_jobs()} == {"done"}


def guessed_arguments(tool):
    guesses = {"source": "shop", "table": "payroll", "sql": PROBES[0], "metric": "payroll", "dimension": "region"}
    required = tool.schema.get("required", [])
    return {name: guesses.get(name, WORDS) for name in required if tool.schema["properties"][name]["type"] == "string"}


def test_no_marker_reaches_a_prompt_answer_error_search_export_or_log(planted, model, caplog, settings, client):
    caplog.set_level(logging.INFO)
    model.script(*map(sql, PROBES), "Done.")
    model.fallback = "Nothing more."
    seen = [turn := ask(planted, f"Tell me about {WORDS}"), ask(planted, "And sales by region?", after=turn)]
    assert len(turn["steps"]) == len(PROBES)
    for tool in tools_for(planted):
        if tool.tier != Tier.CONFIRM:
            try:
                seen.append(command(planted, tool.name, **guessed_arguments(tool)))
            except StewardError as error:
                seen.append(error.message)
    settings.STEWARD_MODEL = ""
    seen += [ask(planted, question) for question in (WORDS, "payroll by note", "sales for sooth", "What is salary?")]

    api = client_of(planted)
    paths = ["threads", "threads?q=payroll", "suggestions", "tools", f"threads/{turn['thread_id']}/messages"]
    paths += [f"results/{result['id']}/csv" for result in turn["results"]]
    seen += [api.get(f"/api/v1/ai/agent/{path}").text for path in paths]
    seen += [
        api.get(f"/api/v1/{path}").text for path in ("glossary", "tables", "columns", "metrics", "audit", "approvals")
    ]
    seen += [api.post("/api/v1/query", {"source": "shop", "sql": probe}, format="json").text for probe in PROBES]
    client.force_login(planted.user)
    seen += [client.get(page, follow=True).text for page in ("/ai/chat", "/requests", "/account", "/admin/")]
    seen += [
        model.seen(),
        caplog.text,
        list(AuditRecord.objects.filter(actor="mina").values_list("details", flat=True)),
    ]

    for each in map(json.dumps, seen):
        assert "marker" not in each.lower()
        assert "audit_note" not in each


def test_no_marker_reaches_a_page_a_list_or_a_tool_that_is_pointed_at_what_she_sees(planted, client):
    seen = {}
    client.force_login(planted.user)
    api = client_of(planted)
    paths = [f"/{route.path}" for route in routes() if "<" not in route.path and not route.path.startswith("admin/")]
    for path in set(paths) - {"/api/v1/schema", "/translations.js"}:  # these two are the same for everyone
        seen[path] = (api if path.startswith("/api/") else client).get(path).text
    for table in ("customers", "orders"):
        place = {"catalog": "shop", "source": "shop", "table": table}
        for path in (
            "/catalog",
            "/lineage",
            "/quality",
            "/api/v1/lineage",
            "/api/v1/quality",
            "/api/v1/editor/columns",
        ):
            response = (api if path.startswith("/api/") else client).get(path, place)
            assert response.status_code == 200, path
            seen[path, table] = response.text
    for view in ("terms", "metrics", "graph"):
        seen[view] = client.get("/catalog", {"catalog": "shop", "view": view}).text
    assert Mart.objects.exists()
    for mart in Mart.objects.all():
        for path in (f"/marts/{mart.pk}", f"/pipelines/{marts.REFRESH}:{mart.pk}"):
            assert client.get(path).status_code == 404
    known = {"source": "shop", "table": "customers", "sql": "SELECT * FROM customers", "metric": "sales"}
    for tool in tools_for(planted):
        if tool.tier == Tier.RUN:
            arguments = guessed_arguments(tool) | {key: known[key] for key in known.keys() & tool.schema["properties"]}
            with suppress(StewardError):
                seen[tool.name] = json.dumps(command(planted, tool.name, **arguments))

    assert {"get_lineage", "get_quality_scores", "/api/v1/marts", "/schema-changes"} <= seen.keys()
    assert [name for name, text in seen.items() if re.search("marker|audit_note", text, re.IGNORECASE)] == []
