"""Every page, for each role and language, empty and with data. admin/test_permissions.py has the models' own."""

import re
from decimal import Decimal
from uuid import UUID

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import resolve
from django.utils import translation

from agent.incidents.models import Service
from agent.models import ModelPrice, ModelUse
from catalog.models import Column, Document, Metric, Source, Table, Term
from catalog.semantic.requests import MetricRequest
from fewshot.models import Example
from governance import curation
from governance.actors import Actor, EntryPoint
from governance.approvals.access_requests import request_access
from governance.gateway import run_query
from governance.identity.api_tokens import create_token
from governance.models import Grant, User
from governance.sources.services import sync_source
from governance.workbench import editor, marts, pipelines, quality
from governance.workbench.boards import services as boards
from governance.workbench.delivery import alerts, inbox, subscriptions
from governance.workbench.models.marts import Mart
from governance.workbench.models.quality import QualityRule
from tests.support.asking import ask
from tests.support.jobs import run_jobs
from tests.support.routes import routes
from tests.support.shop import sqlite_url

ROLES = ["user", "steward", "admin"]
# By the lowest role that opens them. A name in braces is one of `things`, which an empty installation lacks.
PAGES = {
    "user": """
        ai/chat ai/panel explore account requests docs docs/tasks examples/{example} api/v1/docs sql-editor
        catalog catalog?catalog={source}&table=orders catalog?catalog={source}&view=graph
        lineage lineage?catalog={source}&table=orders quality quality?catalog={source}&table=orders schema-changes
        marts marts/new marts/upload marts/cdc marts/{mart} marts/{mart}/edit pipelines pipelines/mart_refresh:{mart}
        boards boards/{subscribed} incidents incidents/{incident} traces/{turn}
        notifications notifications/{notification} notifications/alerts notifications/alerts/new
        notifications/alerts/{alert} notifications/subscriptions notifications/subscriptions/boards/{subscribed}
    """,
    "steward": """
        admin/ admin/diagnostics/ admin/compliance/ admin/inbox/ admin/quick-start/{source_id}/
        admin/quick-start/{source_id}/personal-data/ admin/held/
        admin/quick-start/{source_id}/dbt/ admin/fewshot/example/import/ admin/catalog/term/import/
        admin/catalog/column/import/ admin/catalog/analyticpath/import/ admin/catalog/metric/import/
        admin/catalog/dimension/import/
    """,
    "admin": "admin/cost/ admin/retention/ admin/mcp/ admin/status/ admin/governance/user/{user}/access/",
}
NOT_HERE = re.compile(
    r"""(admin/)?(login|logout|password_change).* | invitation/.* | setup/.* | unsubscribe/.*  # for visitors
    | api/v1/(?!docs).* | language | translations.js  # these and the next give no HTML
    | docs/images/.* | .*/(export|patch|columns)\b.*
    | admin/(search|autocomplete|jsi18n|r)/.* | admin/\(.* | admin/\w+/\w+/(add/|<path:object_id>.*)?  # Django's own
    | fixes/<int:fix_id>  # it takes a model's analysis: tests/incidents
    """,
    re.VERBOSE,
)


@pytest.fixture
def people(db):
    return {role: Actor(User.objects.create_user(role, role=role), EntryPoint.PAGE) for role in ROLES}


def add_rows(people, folder, n):
    """One more of all that pages list: in a new source, and on the first source's `orders`."""
    root, path = people["admin"], folder / f"s{n}.db"
    url = sqlite_url(
        path, "CREATE TABLE orders (id INTEGER PRIMARY KEY, day DATE); INSERT INTO orders VALUES (1, '2025-01-02')"
    )
    source = curation.save(root, Source(name=f"s{n}", url=url), relations={"stewards": [people["steward"].user]})
    sync_source(root, source)
    first = Source.objects.get(name="s0")
    sqlite_url(
        folder / "s0.db",
        f"ALTER TABLE orders ADD email{n} TEXT; CREATE TABLE t{n} (id INTEGER, order_id INTEGER REFERENCES orders)",
    )
    sync_source(root, first)
    orders = Table.objects.get(source=first, name="orders")
    Metric.objects.create(name=f"m{n}", table=orders, aggregate="COUNT(*)")
    Term.objects.create(name=f"w{n}", definition="d", source=first, tables=["orders"], state="approved")
    Example.objects.create(source=first, question=f"q{n}", sql="SELECT id FROM orders", state="approved")
    Document.objects.create(title=f"d{n}", text="d")
    for column in Column.objects.filter(name=f"email{n}") | Column.objects.filter(table__source=source, name="day"):
        QualityRule.objects.create(column=column, kind="not_null", owner=root.user)
    ModelUse.objects.create(user=root.user, model=f"openai:m{n}", input_tokens=1, output_tokens=1)
    ModelPrice.objects.create(model=f"openai:m{n}", since="2025-01-01", input_price=1, output_price=1)
    everyone = [actor.user for actor in people.values()]
    service = curation.save(
        root, Service(name=f"v{n}", repository="https://git.invalid/v"), relations={"viewers": everyone}
    )
    service.incidents.create(title="KeyError", trace="KeyError")
    for role, actor in people.items():
        Grant.objects.create(user=actor.user, source=source, reveal=["*"])
        run_query(actor, "s0", "SELECT * FROM orders")
        editor.save(actor, name=f"q{n}", source="s0", sql="SELECT id FROM orders")
        marts.create_mart(
            actor, f"{role}{n}", "s0", "SELECT id, day FROM orders", key_columns=["id"], change_column="day"
        )
        request_access(actor, "s0", f"other{n}", "To count them.")
        create_token(actor, actor.user, f"t{n}")
        alerts.save(actor, query=MetricRequest(metric=[f"m{n}"]), condition="above", threshold=Decimal(0))
        subscriptions.subscribe(actor, (boards.owned(actor).first() or boards.create(actor, name="weekly")).pk)
    turn = ask(people["user"], f"Why is the sky {n} blue?", source="s0")
    pipelines.set_schedule(root, f"sync:{source.pk}", "daily")
    for name in {"s0", source.name}:
        quality.run_checks(root, name)
    assert {job.status for job in run_jobs()} == {"done"}
    return {
        "source": "s0",
        "source_id": first.pk,
        "example": Example.objects.earliest("pk").pk,
        "incident": service.incidents.get().pk,
        "turn": turn["turn_id"],
        "user": root.user.pk,
    }


def visit(client, actor, language, things=None):
    """Assert each page's status, and return how many queries each took."""
    counts = {}
    client.force_login(actor.user)
    if things:
        client.get("/lineage")  # reads the changed catalog, grants and examples, once for all pages
        things = things | {"mart": Mart.objects.filter(owner=actor.user).earliest("pk").pk}
        things["alert"], things["notification"] = alerts.visible(actor)[0].pk, inbox.own(actor).last().pk
        things["subscribed"] = subscriptions.visible(actor)[0].board_id
    for lowest, pages in PAGES.items():
        for page in pages.split():
            if "{" in page and not things:
                continue
            with (
                CaptureQueriesContext(connection) as queries,
                translation.override("en"),
            ):  # a request leaves its own on
                response = client.get("/" + page.format_map(things or {}), headers={"Accept-Language": language})
            counts[page] = len(queries)
            refusal = 403 if actor.user.is_staff else 302  # to admin's login, which refuses
            expected = 200 if actor.has_role(lowest) else refusal
            assert (response.status_code, response["Content-Language"]) == (expected, language), (actor.user, page)
    return counts


def test_an_address_that_is_not_listed_here_is_no_page(people, client):
    client.force_login(people["admin"].user)
    listed = {re.sub(r"\{\w+\}", "1", page.partition("?")[0]) for pages in PAGES.values() for page in pages.split()}
    listed = {resolve(f"/{path}".replace("traces/1", f"traces/{UUID(int=1)}")).route for path in listed}
    forgotten = []
    for route in routes():
        if route.path not in listed and not NOT_HERE.fullmatch(route.path):
            path = re.sub(r"<[^>]+>", "1", re.sub(r"<uuid:\w+>", str(UUID(int=1)), route.path))
            if client.get(f"/{path}").status_code not in (302, 405):
                forgotten.append(route.path)
    assert forgotten == []


@pytest.mark.slow
def test_every_page_of_an_empty_installation_opens_for_its_roles(people, client):
    for actor in people.values():
        for language in ("en", "ko"):
            visit(client, actor, language)


def test_every_page_opens_with_data_and_more_rows_take_no_more_queries(people, client, tmp_path):
    things = add_rows(people, tmp_path, 0)
    fewer = {role: visit(client, actor, "en", things) for role, actor in people.items()}
    add_rows(people, tmp_path, 1)
    more = {role: visit(client, actor, "ko", things) for role, actor in people.items()}
    grown = {
        (role, page): (fewer[role][page], n)
        for role in ROLES
        for page, n in more[role].items()
        if n > fewer[role][page]
    }
    assert grown == {}
