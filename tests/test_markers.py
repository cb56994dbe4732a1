"""A marker planted in all that a user may not see shows up nowhere that they, or a model on their behalf, can look."""

import json
import logging

import pytest

from agent.tools.registry import Tier, tools_for
from catalog.errors import StewardError
from catalog.models import Column, Dimension, Metric, Source, Table, Term
from governance.models import AuditRecord
from tests.support.asking import ask, client_of, command
from tests.support.model_server import sql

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
def planted(shop, model):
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
    return shop.mina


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
